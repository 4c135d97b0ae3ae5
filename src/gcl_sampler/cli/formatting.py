"""Plans, simulations and estimates as the terminal and --json show them."""

from pathlib import Path
from typing import TYPE_CHECKING

from gcl_sampler.support.console import print_table, printable

if TYPE_CHECKING:
    from gcl_sampler.plans import Plan
    from gcl_sampler.workflows.estimate import Estimates
    from gcl_sampler.workflows.simulate import Configuration, Simulation


def times(speedup: float) -> str:
    return f"{speedup:,.0f}×" if speedup >= 20 else f"{speedup:.1f}×".replace(".0×", "×")


def interval_text(low: float | None, high: float | None) -> str:
    """The interval of a ratio, or a dash if it has none."""
    return "-" if low is None or high is None else f"{low:.4f} to {high:.4f}"


def plan_summary(plan: "Plan", directory: Path) -> dict[str, object]:
    return {
        "plan": str(directory),
        "method": plan.method,
        "gpu": None if plan.profile and not plan.profile.gpu_chosen else plan.gpu.name,
        "launch_count": plan.launch_count,
        "skipped_count": len(plan.skipped),
        "cluster_count": plan.cluster_count,
        "sample_count": len(plan.samples),
        "predicted_speedup": plan.predicted_speedup,
        "expected_cycles": plan.outlook and plan.outlook.cycles,
        "expected_share": plan.outlook and plan.outlook.cycles / plan.outlook.full_cycles,
        "expected_error_percent": plan.expected_error,
        "notes": plan.notes,
    }


def print_plan(plan: "Plan", directory: Path) -> None:
    whole = plan.launch_count - len(plan.skipped)
    outlook = f"Predicted speedup: {times(plan.predicted_speedup)}."
    if plan.takes_every_launch:
        outlook = "Sampling would save nothing, so the speedup is 1×."
    counts = f"{len(plan.samples):,} of {whole:,} launches to simulate, from {plan.cluster_count:,} clusters"
    basis = plan.method if plan.profile else f"{plan.method}, {plan.gpu.name}"
    print(printable(f"{counts} ({basis}). {outlook}\nThe plan is in {directory}."))
    for note in plan.notes:
        print(printable(note))
    if plan.profile:
        settings = directory / "tracer.env"
        print(printable(f"Next, trace the program with {settings}, and run `simulate --traces`."))


def simulation_summary(simulation: "Simulation") -> dict[str, object]:
    def describe(one: "Configuration") -> dict[str, object]:
        return {
            "results": str(one.results),
            "gpu": one.provenance.gpu.name,
            "estimated_cycles": one.cycles,
            "speedup": one.speedup,
            "question": one.provenance.as_json(),
        }

    record = simulation.baseline.provenance
    return {
        "simulator": record.simulator,
        **describe(simulation.baseline),
        "primed": record.primed,
        "sample_count": len(simulation.plan.samples),
        "simulated": simulation.simulated,
        "cached": simulation.cached,
        "failures": [{"launch": launch, "cause": cause} for launch, cause in simulation.failures.items()],
        "sweeps": {name: describe(one) | _comparison(one) for name, one in simulation.sweeps.items()},
        "failed_sweeps": simulation.failed_sweeps,
        "notes": simulation_notes(simulation),
    }


def _comparison(sweep: "Configuration") -> dict[str, object]:
    from gcl_sampler.plans.verdicts import judge

    cycles, time = sweep.paired, sweep.paired_time
    return {
        "ratio": sweep.ratio,
        "ratio_low": cycles.low,
        "ratio_high": cycles.high,
        "time_ratio": sweep.time_ratio,
        "time_ratio_low": time and time.low,
        "time_ratio_high": time and time.high,
        "verdict": judge(time or cycles),
        "differences": sweep.differences,
    }


def simulation_notes(simulation: "Simulation") -> list[str]:
    configurations = (simulation.baseline, *simulation.sweeps.values())
    notes = [
        *(sentence for one in configurations for sentence in one.differences),
        *(note for one in configurations for note in one.provenance.notes),
        *simulation.plan.notes,
    ]
    return list(dict.fromkeys(notes))


def print_simulation(simulation: "Simulation") -> None:
    from gcl_sampler.plans.verdicts import describe

    record, plan = simulation.baseline.provenance, simulation.plan
    print(printable(f"Simulated {len(record.cycles):,} of {plan.launch_count:,} launches ({record.setup})."))
    print(printable(f"The results are in {simulation.baseline.results}."))
    if not simulation.sweeps:
        return
    named = [("(baseline)", simulation.baseline), *simulation.sweeps.items()]
    columns = ["sweep", "results", "estimated cycles", "ratio"]
    rows = [[name, one.results.name, f"{one.cycles:,.0f}", f"{one.ratio:.4f}"] for name, one in named]
    if any(one.time_ratio not in (None, one.ratio) for _, one in named):
        columns[-1:] = ["ratio of cycles", "ratio of time"]
        for row, (_, one) in zip(rows, named, strict=True):
            row.append("-" if one.time_ratio is None else f"{one.time_ratio:.4f}")
    print()
    print_table(columns, rows, text_columns=2)
    for name, one in simulation.sweeps.items():
        words = describe(one.paired_time) if one.paired_time else describe(one.paired, "cycles")
        print(printable(f"{name}: {words}."))


def speedup_sentence(speedup: float, counts_primers: bool) -> str:
    figure = f"{speedup:.2f}×" if speedup < 1 else times(speedup)
    if not counts_primers:
        return f"Estimated speedup: {figure}, counting the samples alone and no primers."
    loss = " Simulating every launch would have cost less." if round(speedup, 2) < 1 else ""
    return f"Estimated speedup: {figure}, counting every cycle simulated, primers included.{loss}"


def print_origin(estimates: "Estimates") -> None:
    """Say which simulator and GPU the results came from."""
    record, source = estimates.provenance, estimates.measurements.results.source
    if record:
        print(printable(f"From {source}: {record.setup}."))
    elif estimates.measurements.from_hardware:
        print(printable(f"From {source}, as measured on a GPU."))
    else:
        print(printable(f"From {source}, which has no record of its simulator and GPU."))


def print_estimates(estimates: "Estimates") -> None:
    from gcl_sampler.plans.estimates import FRACTIONS, IPC
    from gcl_sampler.plans.ratios import parse_ratio

    ratios = (
        {parse_ratio(entry).name for entry in estimates.provenance.ratios} if estimates.provenance else ()
    )

    def figure(name: str, value: float | None) -> str:
        if value is None:
            return "-"
        if name in ratios:
            return f"{value:.5g}"
        return f"{value:.2%}" if name in FRACTIONS else f"{value:,.2f}" if name == IPC else f"{value:,.0f}"

    rows = [
        [name, *(figure(name, value) for value in (one.estimate, one.low, one.high))]
        for name, one in estimates.metrics.items()
    ]
    print_table(["metric", "estimate", "low", "high"], rows)
    print(f"\n{speedup_sentence(estimates.speedup, estimates.counts_primers)}")
    if any(one.low is not None for one in estimates.metrics.values()):
        print("Low and high are a 95% interval of the sampling error; it does not cover the simulator's.")
    for note in estimates.notes:
        print(printable(note))
