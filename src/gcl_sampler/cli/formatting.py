"""Plans, estimates and scores as the terminal shows them."""

from pathlib import Path
from typing import TYPE_CHECKING

from gcl_sampler.support.console import print_table, printable

if TYPE_CHECKING:
    from gcl_sampler.plans import Plan
    from gcl_sampler.workflows.estimate import Estimates


def times(speedup: float) -> str:
    return f"{speedup:,.0f}×" if speedup >= 20 else f"{speedup:.1f}×".replace(".0×", "×")


def plan_summary(plan: "Plan", directory: Path) -> dict[str, object]:
    return {
        "plan": str(directory),
        "method": plan.method,
        "gpu": plan.gpu.name,
        "launch_count": plan.launch_count,
        "skipped_count": len(plan.skipped),
        "cluster_count": plan.cluster_count,
        "sample_count": len(plan.samples),
        "predicted_speedup": plan.predicted_speedup,
    }


def print_plan(plan: "Plan", directory: Path) -> None:
    whole = plan.launch_count - len(plan.skipped)
    outlook = f"Predicted speedup: {times(plan.predicted_speedup)}."
    if len(plan.samples) == whole:
        outlook = "Nothing can be merged, so the speedup is 1×."
    counts = f"{len(plan.samples):,} of {whole:,} launches to simulate, from {plan.cluster_count:,} clusters"
    print(printable(f"{counts} ({plan.method}, {plan.gpu.name}). {outlook}\nThe plan is in {directory}."))


def print_estimates(estimates: "Estimates") -> None:
    from gcl_sampler.plans.estimates import FRACTIONS, IPC

    def figure(name: str, value: float | None) -> str:
        if value is None:
            return "-"
        return f"{value:.2%}" if name in FRACTIONS else f"{value:,.2f}" if name == IPC else f"{value:,.0f}"

    rows = [
        [name, *(figure(name, value) for value in (one.estimate, one.low, one.high))]
        for name, one in estimates.metrics.items()
    ]
    print_table(["metric", "estimate", "low", "high"], rows)
    print(f"\nEstimated speedup: {times(estimates.speedup)}.")
    if any(one.low is not None for one in estimates.metrics.values()):
        print("Low and high are a 95% interval of the sampling error; it does not cover the simulator's.")
    for note in estimates.notes:
        print(printable(note))
