"""What a plan's page says first, and what it says last: the figures, and where they come from."""

from pathlib import Path

from gcl_sampler.plans.question import config_label
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.report.page import Json
from gcl_sampler.report.study import Run, Study
from gcl_sampler.report.wording import card, counted, duration, times

_DIGEST_LENGTH = 16


def describe_cards(study: Study) -> list[Json]:
    plan = study.plan
    clusters = counted(len(study.ranked_clusters), "cluster")
    samples = card(
        "Samples",
        f"{len(plan.samples):,}",
        f"from {clusters}",
        f"of {counted(len(study.table), 'launch', 'launches')}",
    )
    if not study.runs:
        note = "the target for the cycles' 95% interval"
        aim = (
            [card("Aims at", f"±{plan.target_error:g}%", note)] if plan.samples[0].spread is not None else []
        )
        return [card("Predicted speedup", times(plan.predicted_speedup), "before simulation"), samples, *aim]
    return [_estimate(study), _speedup(study), samples, *_error(study)]


def _amount(study: Study, value: float) -> str:
    return f"{value:,.0f}" if study.unit == CYCLES else duration(value)


def _estimate(study: Study) -> Json:
    total = study.runs[0].metrics[study.unit]
    label = "Estimated cycles" if study.unit == CYCLES else "Estimated time"
    if total.low is None or total.high is None:
        return card(label, _amount(study, total.estimate), f"{study.plan.method} gives no interval")
    bounds = f"{_amount(study, total.low)} to {_amount(study, total.high)}"
    margin = f"±{total.relative_half_width or 0:.2%}"
    return card(label, _amount(study, total.estimate), f"95% sampling interval: {bounds}", margin)


def _speedup(study: Study) -> Json:
    run, truth = study.runs[0], study.true_cycles
    label, total, spent = "Estimated speedup", run.metrics[study.unit].estimate, run.simulated
    if truth is not None:
        # The truth may come from another simulator, so its samples' cycles stand in for ours.
        overhead = spent / (study.sampled(run)[CYCLES].sum() or 1)
        label, total, spent = "Speedup", truth.sum(), truth[study.sample_rows].sum() * overhead
    speedup = total / spent if spent else 1.0
    share = f"{100 / speedup:.3g}%" if speedup else "all"
    if study.unit != CYCLES:
        return card(label, times(speedup), f"the samples take {share} of the time")
    primers = "primers included" if run.counts_primers else "not counting primers"
    return card(label, times(speedup), f"simulates {share} of the cycles, {primers}")


def _error(study: Study) -> list[Json]:
    if study.true_cycles is None or not (truth := study.true_cycles.sum()):
        return []
    error = study.runs[0].metrics[study.unit].estimate / truth - 1
    alone = study.weights @ study.true_cycles[study.sample_rows] / truth - 1
    note = f"truth: {_amount(study, truth)}"
    # The rest of the error is the simulator's, or that of simulating a sample outside the program.
    if _signed(alone) != _signed(error):
        note += f"; sampling alone: {_signed(alone)}"
    return [card("Error", _signed(error), note)]


def _signed(fraction: float) -> str:
    return f"{fraction:+z.2%}".replace("-", "−")


def describe_provenance(study: Study) -> list[tuple[str, str]]:
    """Files are named without their directories: a page is made to be passed on."""
    plan, gpu = study.plan, study.plan.gpu
    source = f"{plan.traces.name}, digest {plan.traces_digest[:_DIGEST_LENGTH]}"
    basis = [
        ("Traces", source),
        ("Encoder", f"digest {plan.encoder_digest[:_DIGEST_LENGTH]}"),
        ("Planned for", f"{plan.gpu_name}: {gpu.sm_count} SMs, {gpu.l2_bytes / 2**20:g} MiB of L2"),
    ]
    facts = [
        *([("Profile", f"{source}, from {plan.profile.tool}")] if plan.profile else basis),
        ("Method", f"{plan.method}, seed {plan.seed}, target error {plan.target_error:g}%"),
        *(
            (f"Results ({run.label})" if len(study.runs) > 1 else "Results", _origin(run))
            for run in study.runs
        ),
    ]
    return [*facts, ("Truth", Path(study.truth.source).name)] if study.truth else facts


def _origin(run: Run) -> str:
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
