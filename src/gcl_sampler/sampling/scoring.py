"""How a plan does against the truth."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from gcl_sampler.plans.estimates import FRACTIONS, IPC, estimate, whole_metrics
from gcl_sampler.plans.plan import NO_CLUSTER, Plan
from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.support.errors import InputError

_ROUNDING = 1e-9
SPEEDUP_NOTE = (
    "Speedup is the field's: the truth's cycles over those of the sampled launches. "
    "It leaves out the primers, which a real run simulates too."
)


@dataclass(frozen=True)
class Score:
    """Means over plans. `metric_errors` are in percent for IPC, and in points for rates and occupancy.

    Speedup is the truth's cycles over those of the sampled launches. `coverage` is the share of plans whose
    interval held the true cycles; it and the half-width are None for a method without intervals.
    `metric_coverage` is that share for each of the other metrics that have an interval.
    All of them speak only of the `scored_launches`, among the workload's `launch_count`.
    """

    error_percent: float
    worst_error_percent: float
    speedup: float
    samples: float
    coverage: float | None
    half_width_percent: float | None
    metric_errors: Mapping[str, float]
    scored_launches: int = 0
    launch_count: int = 0
    metric_coverage: Mapping[str, float] = field(default_factory=dict)

    @property
    def partial(self) -> bool:
        """Whether launches were left out, because the truth lacks them or their traces are damaged."""
        return self.scored_launches < self.launch_count


def partial_warning(scored_launches: int, launch_count: int) -> str:
    return (
        f"Only {scored_launches:,} of {launch_count:,} launches are scored, because the others have no truth "
        "or no whole trace. The figures do not speak of the whole workload."
    )


def score(plan: Plan, truth: Results) -> Score:
    """Score a plan by the cycles that its samples took inside the full run. Skipped launches are left out."""
    true = whole_metrics(truth.take(np.flatnonzero(np.array(plan.clusters) != NO_CLUSTER) + 1))
    simulated = float(truth.take(plan.launches)[CYCLES].sum())
    if not simulated > 0:
        raise InputError("gives the sampled launches no cycles at all.", truth.source)
    estimates = estimate(plan, truth)
    cycles = estimates[CYCLES]
    error = abs(cycles.estimate / true[CYCLES] - 1) * 100
    margin = cycles.relative_half_width
    held = {
        name: float(one.low - _ROUNDING * true[name] <= true[name] <= one.high + _ROUNDING * true[name])
        for name, one in estimates.items()
        if one.low is not None and one.high is not None and name in true
    }
    metric_errors = {
        name: abs(estimates[name].estimate - true[name]) / (true[name] if name == IPC else 1) * 100
        for name in (IPC, *FRACTIONS)
        if name in estimates and name in true and (name != IPC or true[name] > 0)
    }
    return Score(
        error_percent=error,
        worst_error_percent=error,
        speedup=true[CYCLES] / simulated,
        samples=len(plan.samples),
        coverage=held.get(CYCLES),
        half_width_percent=None if margin is None else margin * 100,
        metric_errors=metric_errors,
        scored_launches=plan.launch_count - len(plan.skipped),
        launch_count=plan.launch_count,
        metric_coverage={name: held[name] for name in metric_errors if name in held},
    )


def mean_score(scores: Sequence[Score]) -> Score:
    def mean(name: str) -> float:
        return fmean(math.nan if getattr(one, name) is None else getattr(one, name) for one in scores)

    has_interval = not math.isnan(mean("coverage"))
    metrics = [name for name in scores[0].metric_errors if all(name in one.metric_errors for one in scores)]
    return Score(
        error_percent=mean("error_percent"),
        worst_error_percent=max(one.worst_error_percent for one in scores),
        speedup=mean("speedup"),
        samples=mean("samples"),
        coverage=mean("coverage") if has_interval else None,
        half_width_percent=mean("half_width_percent") if has_interval else None,
        metric_errors={name: fmean(one.metric_errors[name] for one in scores) for name in metrics},
        scored_launches=scores[0].scored_launches,
        launch_count=scores[0].launch_count,
        metric_coverage={
            name: fmean(one.metric_coverage[name] for one in scores)
            for name in metrics
            if all(name in one.metric_coverage for one in scores)
        },
    )
