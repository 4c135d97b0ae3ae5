"""From the samples' results to the whole workload's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gcl_sampler.plans.interval import half_width
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.results import CYCLES, OCCUPANCY, Results
from gcl_sampler.plans.table import Floats

IPC = "ipc"
HIT_RATES = {"l1_hit_rate": ("l1_misses", "l1_accesses"), "l2_hit_rate": ("l2_misses", "l2_accesses")}
FRACTIONS = (*HIT_RATES, OCCUPANCY)
_DERIVED = (IPC, *FRACTIONS)
# The errors of shortening and priming are partly chance, and partly lean one way in all samples.
MARGIN_CORRELATION = 1 / 3


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` bound the 95% interval, and are None where the plan gives none."""

    estimate: float
    low: float | None = None
    high: float | None = None

    @property
    def relative_half_width(self) -> float | None:
        return None if self.high is None or not self.estimate else (self.high - self.estimate) / self.estimate


@dataclass(frozen=True)
class _Quantity:
    value: float
    margin: float

    def over(self, other: "_Quantity") -> "_Quantity":
        # The two errors are mostly in step, so taking them as independent errs on the wide side.
        ratio = self.value / other.value
        return _Quantity(ratio, math.hypot(self.margin, ratio * other.margin) / other.value)


def estimate(
    plan: Plan,
    results: Results,
    result_errors: Mapping[int, float] | None = None,
    *,
    margins: Mapping[int, Mapping[str, float]] | None = None,
) -> dict[str, Estimate]:
    """Cycles, IPC, hit rates, occupancy and every other counter that all the samples have.

    A sample's result may itself be an estimate, through shortening or priming. `margins` gives its 95%
    half-widths by launch and counter, which add to the sampling error in quadrature. `result_errors` is the
    first release's form of them: one relative error for each launch, which widens the intervals in full.
    """
    weights = np.array([sample.weight for sample in plan.samples])
    doubt = weights * [(result_errors or {}).get(launch, 0) for launch in plan.launches]
    has_interval = all(sample.spread is not None for sample in plan.samples)
    totals, counters = {}, results.take(plan.launches)
    for name, values in summable(counters).items():
        sampling = half_width(plan.samples, values, name) + plan.count_errors.get(name, 0)
        own = np.array([(margins or {}).get(launch, {}).get(name, 0.0) for launch in plan.launches])
        own *= counters[CYCLES] if name == OCCUPANCY else 1
        margin = math.hypot(sampling, combined_margin(weights * own)) + float(doubt @ np.abs(values))
        totals[name] = _Quantity(float(weights @ values), margin)
    estimates = {}
    for name, quantity in _metrics(totals).items():
        # A profile's times say how cycles vary, but not how misses or instructions do.
        is_bounded = has_interval and (name == CYCLES or plan.profile is None)
        estimates[name] = _bounded(name, quantity) if is_bounded else Estimate(quantity.value)
    return estimates


def estimate_launch(counters: Mapping[str, float], margins: Mapping[str, float]) -> dict[str, Estimate]:
    """The same metrics for one launch, from its counters and their 95% half-widths."""
    totals = {name: _Quantity(value, margins.get(name, 0)) for name, value in counters.items()}
    totals.pop(OCCUPANCY, None)
    return {name: _bounded(name, quantity) for name, quantity in _metrics(totals).items()}


def _bounded(name: str, quantity: _Quantity) -> Estimate:
    low, high = quantity.value - quantity.margin, quantity.value + quantity.margin
    low = max(low, 0.0) if quantity.value >= 0 else low
    high = min(high, 1.0) if name in FRACTIONS and quantity.value <= 1 else high
    return Estimate(quantity.value, low, high)


def combined_margin(margins: Floats) -> float:
    """The half-width of a sum of results that have these half-widths."""
    common, separate = margins.sum() ** 2, margins @ margins
    return math.sqrt(MARGIN_CORRELATION * common + (1 - MARGIN_CORRELATION) * separate)


def whole_metrics(counters: Mapping[str, Floats]) -> dict[str, float]:
    """The same metrics from every launch's counters: what `estimate` aims at."""
    totals = {name: _Quantity(float(values.sum()), 0) for name, values in summable(counters).items()}
    return {name: quantity.value for name, quantity in _metrics(totals).items()}


def summable(counters: Mapping[str, Floats]) -> dict[str, Floats]:
    """What can be summed. Rates in the results are left out: they come from counts."""
    series = {
        name: values * counters[CYCLES] if name == OCCUPANCY else values
        for name, values in counters.items()
        if name == OCCUPANCY or not (name in _DERIVED or name.endswith(("_rate", "_ratio", "_ipc")))
    }
    return {name: values for name, values in series.items() if np.isfinite(values).all()}


def _metrics(totals: Mapping[str, _Quantity]) -> dict[str, _Quantity]:
    metrics = {CYCLES: totals[CYCLES]}
    ratios = {IPC: ("thread_instructions", CYCLES), **HIT_RATES, OCCUPANCY: (OCCUPANCY, CYCLES)}
    for name, (top, bottom) in ratios.items():
        if top in totals and bottom in totals and totals[bottom].value > 0:
            ratio = totals[top].over(totals[bottom])
            metrics[name] = _Quantity(1 - ratio.value, ratio.margin) if name in HIT_RATES else ratio
    return metrics | {name: total for name, total in totals.items() if name not in _DERIVED}
