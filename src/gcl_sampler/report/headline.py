"""The cards at the top of a plan's page, and the provenance at its end."""

from pathlib import Path

from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.question import config_label
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.report.page import Json
from gcl_sampler.report.subject import SampleRun, Subject
from gcl_sampler.report.wording import card, counted, duration, times

_DIGEST_LENGTH = 16


def describe_cards(subject: Subject) -> list[Json]:
    plan = subject.plan
    clusters = counted(len(subject.ranked_clusters), "cluster")
    samples = card(
        "Samples",
        f"{len(plan.samples):,}",
        f"from {clusters}",
        f"of {counted(len(subject.table), 'launch', 'launches')}",
    )
    if not subject.runs:
        return [_predicted_speedup(plan), samples, *_aim(plan)]
    return [_estimate(subject), _speedup(subject), samples, *_error(subject)]


def _predicted_speedup(plan: Plan) -> Json:
    alone = times(plan.predicted_speedup)
    if plan.outlook is None:
        return card("Predicted speedup", alone, "before simulation, not counting primers")
    note = f"with primers and shortening; {alone} for the whole samples alone"
    return card("Predicted speedup", times(plan.outlook.full_cycles / plan.outlook.cycles), note)


def _aim(plan: Plan) -> list[Json]:
    if plan.expected_error is not None:
        return [
            card("Expected interval", f"±{plan.expected_error:.2f}%", f"of the cycles, for {_goal(plan)}")
        ]
    if plan.samples[0].spread is None:
        return []
    return [card("Aims at", f"±{plan.target_error:g}%", "the target for the cycles' 95% interval")]


def _goal(plan: Plan) -> str:
    if plan.outlook and plan.outlook.budget_cycles is not None:
        return f"a budget of {plan.outlook.budget_cycles:,.0f} cycles"
    return f"a target error of {plan.target_error:g}%"


def _amount(subject: Subject, value: float) -> str:
    return f"{value:,.0f}" if subject.unit == CYCLES else duration(value)


def _estimate(subject: Subject) -> Json:
    total = subject.runs[0].metrics[subject.unit]
    label = "Estimated cycles" if subject.unit == CYCLES else "Estimated time"
    if total.low is None or total.high is None:
        return card(label, _amount(subject, total.estimate), f"{subject.plan.method} gives no interval")
    bounds = f"{_amount(subject, total.low)} to {_amount(subject, total.high)}"
    margin = f"±{total.relative_half_width or 0:.2%}"
    return card(label, _amount(subject, total.estimate), f"95% interval: {bounds}", margin)


def _speedup(subject: Subject) -> Json:
    run, truth = subject.runs[0], subject.true_cycles
    label, total, spent = "Estimated speedup", run.metrics[subject.unit].estimate, run.simulated
    if truth is not None:
        # The truth may come from another simulator, so its samples' cycles stand in for ours.
        overhead = spent / (subject.sampled(run)[CYCLES].sum() or 1)
        label, total, spent = "Speedup", truth.sum(), truth[subject.sample_rows].sum() * overhead
    speedup = total / spent if spent else 1.0
    share = f"{100 / speedup:.3g}%" if speedup else "all"
    if subject.unit != CYCLES:
        return card(label, times(speedup), f"the samples take {share} of the time")
    primers = "primers included" if run.counts_primers else "not counting primers"
    return card(label, times(speedup), f"simulates {share} of the cycles, {primers}")


def _error(subject: Subject) -> list[Json]:
    if subject.true_cycles is None or not (truth := subject.true_cycles.sum()):
        return []
    error = subject.runs[0].metrics[subject.unit].estimate / truth - 1
    alone = subject.weights @ subject.true_cycles[subject.sample_rows] / truth - 1
    note = f"truth: {_amount(subject, truth)}"
    # The rest of the error is the simulator's, or what priming and shortening leave.
    if _signed(alone) != _signed(error):
        note += f"; sampling alone: {_signed(alone)}"
    return [card("Error", _signed(error), note)]


def _signed(fraction: float) -> str:
    return f"{fraction:+z.2%}".replace("-", "−")


def describe_provenance(subject: Subject) -> list[tuple[str, str]]:
    """Where the figures come from. Files are named without their directories, as pages get passed on."""
    plan, gpu = subject.plan, subject.plan.gpu
    source = f"{plan.traces.name}, digest {plan.traces_digest[:_DIGEST_LENGTH]}"
    basis = [
        ("Traces", source),
        ("Encoder", f"digest {plan.encoder_digest[:_DIGEST_LENGTH]}"),
        ("Planned for", f"{plan.gpu_name}: {gpu.sm_count} SMs, {gpu.l2_bytes / 2**20:g} MiB of L2"),
    ]
    facts = [
        *([("Profile", f"{source}, from {plan.profile.tool}")] if plan.profile else basis),
        ("Method", f"{plan.method}, seed {plan.seed}, for {_goal(plan)}"),
        *(
            (f"Results ({run.label})" if len(subject.runs) > 1 else "Results", _origin(run))
            for run in subject.runs
        ),
        *_simulated(subject),
    ]
    return [*facts, ("Truth", Path(subject.truth.source).name)] if subject.truth else facts


def _simulated(subject: Subject) -> list[tuple[str, str]]:
    """A line on how many cycles the baseline simulated, and on how primers and shortening figure in them."""
    record = subject.runs[0].provenance if subject.runs else None
    if record is None or record.primer_cycles is None:
        return []
    launches = subject.plan.launches
    primers = sum(record.primer_cycles.get(launch, 0) for launch in launches)
    shortened = len(record.shrunk_cycles.keys() & launches)
    cost = f"{subject.runs[0].simulated:,.0f} cycles, of which primers took {primers:,.0f}"
    return [("Simulated", f"{cost}; {shortened:,} of {counted(len(launches), 'sample')} shortened")]


def _origin(run: SampleRun) -> str:
    file, record = Path(run.results.source).name, run.provenance
    if record is None:
        return f"{file}: no record of its simulator and GPU"
    details = [
        record.setup,
        ", ".join(map(config_label, record.configs)),
        "" if record.clock_mhz is None else f"{record.clock_mhz:,g} MHz",
        f"digest {record.simulator_digest[:_DIGEST_LENGTH]}",
    ]
    return f"{file}: {'; '.join(filter(None, details))}"
