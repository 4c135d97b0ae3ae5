"""The ratio of a metric between two designs that ran the same samples, with a 95% interval of its own.

Most of the sampling error is common to both designs and cancels. Let sample i hold the share a_i of the
baseline's total and b_i of the design's, with m_i = (a_i + b_i) / 2. Let ρ_i be its relative change, and
ρ̄ = Σ m ρ. Its spread s_i is the relative standard error that the plan expects of its part of a total, and
S_i is that spread as `interval` widens it once the results are in.
The variance of the ratio's logarithm is the sum over the samples of

    mix:       its cluster holds more or less of what responds than it shows   (w S_i)² (b_i − a_i)²
    response:  it responds unlike the rest of its cluster                      α s_i² m_i² size_i(ρ)
    chaos:     its time jumps, as where its accesses crowd one cache set       (κ m_i)² min_j (ρ_i − ρ_j)²

where size_i(x) = √((x_i² + Σ m x²) / 2) blends one sample with all the others. More samples reduce these.

They do not reduce the errors of running a launch alone: the margins of priming and shortening, and noise.
Alone, a launch finds the GPU's arbiters in another state than in the program, so each L2 access queues for
another time. Similar designs share these errors, so they count only as far as the designs are unrelated.

The interval has no width if no sample changes, or if all launches ran in order.
`benchmarks/paired_fit.py` measures the noise and fits the other constants.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gcl_sampler.plans.estimates import HIT_RATES, IPC
from gcl_sampler.plans.interval import Z_95, sample_variances
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.provenance import Provenance
from gcl_sampler.plans.ratios import CounterRatio
from gcl_sampler.plans.results import CYCLES, OCCUPANCY, Results
from gcl_sampler.plans.table import Floats
from gcl_sampler.support.tables import column_key

WIDENING = 7.0  # w
VARIANCE_PER_CHANGE = 1.0  # α
CHAOTIC_SHARE = 0.6  # κ
# The variance of a launch's cycles alone around its cycles in the program, on the built-in model.
NOISE_PER_LAUNCH = 9.0
NOISE_PER_L2_ACCESS = 0.15
# Accel-Sim, which needs primers, keeps more state between launches. Its variance is this many times that.
NOISE_AFTER_PRIMERS = 4.0
# The noise that two designs do not share is at most the larger of these parts of what their samples show.
NOISE_PER_DISAGREEMENT = 1.0
NOISE_PER_CHANGE = 0.2
# Designs whose samples differ by this much no longer share the errors of priming.
UNRELATED_CHANGE = 0.04
# Each design shortens a sample in its own way, so all of the change that it shows may be error.
_SHORTENED_DOUBT = 1.5
_L2_ACCESSES = "l2_accesses"


@dataclass(frozen=True)
class Ratio:
    """A design's figure over the baseline's. The bounds are None where the plan gives no interval."""

    ratio: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def within(cls, ratio: float, log_margin: float | None) -> "Ratio":
        if log_margin is None:
            return cls(ratio)
        factor = math.exp(min(log_margin, 100))
        return cls(ratio, ratio / factor, ratio * factor)

    @property
    def log_margin(self) -> float | None:
        """The half-width of the interval of the ratio's logarithm. If small, it is the relative one."""
        return math.log(self.high / self.ratio) if self.high and self.ratio else None

    def times(self, factor: float) -> "Ratio":
        return Ratio(self.ratio * factor, self.low and self.low * factor, self.high and self.high * factor)


@dataclass(frozen=True, eq=False)
class SampleResults:
    """One design's results. Each array has a value for each of the plan's samples, in their order.

    `margins` are, by counter, the absolute 95% half-widths of results that were primed or shortened.
    """

    plan: Plan
    counters: Mapping[str, Floats]
    margins: Mapping[str, Floats] = field(default_factory=dict)
    shortened: frozenset[int] = frozenset()  # launches
    after_primers: bool = False

    @classmethod
    def of(
        cls,
        plan: Plan,
        results: Results,
        margins: Mapping[int, Mapping[str, float]],
        shortened: Iterable[int] = (),
        *,
        after_primers: bool = False,
    ) -> "SampleResults":
        """`margins` are by launch, and then by counter."""
        rows = [margins.get(launch, {}) for launch in plan.launches]
        names = {name for row in rows for name in row}
        columns = {column_key(name): np.array([row.get(name, 0.0) for row in rows]) for name in names}
        return cls(plan, results.take(plan.launches), columns, frozenset(shortened), after_primers)

    @classmethod
    def recorded(cls, plan: Plan, results: Results, record: Provenance | None) -> "SampleResults":
        """Results without a record are taken to be from Accel-Sim, run by hand on the plan's list."""
        if record is None:
            return cls.of(plan, results, {}, after_primers=True)
        primers = bool(record.primer_cycles)
        return cls.of(plan, results, record.margins, record.shrunk_cycles, after_primers=primers)

    @property
    def ran_in_order(self) -> bool:
        return self.plan.takes_every_launch and not self.margins

    @cached_property
    def weights(self) -> Floats:
        return np.array([sample.weight for sample in self.plan.samples])

    @cached_property
    def squared_spreads(self) -> Floats:
        """The plan's, widened where these results show that launches vary more than it expected."""
        cycles = self.counters[CYCLES]
        parts = np.maximum(self.weights * cycles, 1)
        squared: Floats = sample_variances(self.plan.samples, cycles) / np.square(parts)
        return squared

    @cached_property
    def squared_noise(self) -> Floats:
        """The relative variance of each sample's cycles alone around its cycles in the program."""
        if self.ran_in_order:
            return np.zeros(len(self.weights))
        predicted = [sample.predicted_counts.get(_L2_ACCESSES, 0) for sample in self.plan.samples]
        accesses = np.nan_to_num(self.counters.get(_L2_ACCESSES, np.array(predicted)))
        variances = NOISE_PER_LAUNCH + NOISE_PER_L2_ACCESS * accesses
        squared: Floats = variances / np.square(np.maximum(self.counters[CYCLES], 1))
        return NOISE_AFTER_PRIMERS * squared if self.after_primers else squared


class _Series(NamedTuple):
    """A quantity that can be summed over launches. `counter` is the one that it varies with."""

    values: Floats
    margins: Floats
    counter: str


def paired_ratio(
    design: SampleResults, baseline: SampleResults, metric: str | CounterRatio = CYCLES
) -> Ratio | None:
    """None if either design lacks the metric, or if the baseline's is zero and the design's is not."""
    ours, theirs = _fraction(design, metric), _fraction(baseline, metric)
    if ours is None or theirs is None:
        return None
    totals = [
        [float(side.weights @ one.values) for one in parts]
        for side, parts in ((design, ours), (baseline, theirs))
    ]
    if not all(total > 0 for total in (*totals[0], *totals[1])):
        return _ratio_with_zero(*totals)
    above, *below = (own / other for own, other in zip(*totals, strict=True))
    ratio = above / math.prod(below)
    if not _has_interval(design.plan, metric):
        return Ratio(ratio)
    if design.plan.samples != baseline.plan.samples:
        return Ratio.within(ratio, math.hypot(_own_margin(design, ours), _own_margin(baseline, theirs)))
    sampling = Z_95 * math.sqrt(_variances(design, baseline, ours, theirs).sum())
    results = (_result_margin(design, baseline, *pair) for pair in zip(ours, theirs, strict=True))
    return Ratio.within(ratio, math.hypot(sampling, *results))


def paired_variances(design: SampleResults, baseline: SampleResults) -> Floats:
    """What each sample adds to the variance of the logarithm of the ratio of cycles."""
    return _variances(design, baseline, [_series(design, [CYCLES])], [_series(baseline, [CYCLES])])


def lasting_margin(design: SampleResults, baseline: SampleResults) -> float:
    """The part of the half-width of the ratio of cycles that more samples would not reduce."""
    return _result_margin(design, baseline, _series(design, [CYCLES]), _series(baseline, [CYCLES]))


def geometric_mean(ratios: Sequence[Ratio]) -> Ratio:
    """Each workload is sampled on its own, so their errors are taken as independent."""
    if not all(one.ratio for one in ratios):
        return Ratio(0.0)
    margins = [one.log_margin for one in ratios if one.log_margin is not None]
    mean = math.exp(sum(math.log(one.ratio) for one in ratios) / len(ratios))
    return Ratio.within(mean, math.hypot(*margins) / len(ratios) if len(margins) == len(ratios) else None)


def _has_interval(plan: Plan, metric: str | CounterRatio) -> bool:
    """A profile's times say how cycles vary, but not how misses or instructions do."""
    has_spreads = all(sample.spread is not None for sample in plan.samples)
    return has_spreads and (metric == CYCLES or plan.profile is None)


def _ratio_with_zero(ours: Sequence[float], theirs: Sequence[float]) -> Ratio | None:
    """A count that is zero on both designs has not changed. One that falls to zero has no interval."""
    if ours[0] != 0 or not all(total > 0 for total in (*ours[1:], *theirs[1:])):
        return None
    return Ratio(1.0, 1.0, 1.0) if theirs[0] == 0 else Ratio(0.0)


def _series(results: SampleResults, names: Sequence[str]) -> _Series:
    zeros = np.zeros(len(results.plan.samples))
    values = sum((results.counters[name] for name in names), zeros)
    return _Series(values, sum((results.margins.get(name, zeros) for name in names), zeros), names[0])


def _fraction(results: SampleResults, metric: str | CounterRatio) -> list[_Series] | None:
    """The metric as one total, or as the totals above and below the line."""
    try:
        if isinstance(metric, CounterRatio):
            sides = (metric.above, metric.below)
            parts = [_series(results, list(map(column_key, side))) for side in sides]
        elif metric == IPC:
            parts = [_series(results, ["thread_instructions"]), _series(results, [CYCLES])]
        elif metric in HIT_RATES:
            misses, accesses = (_series(results, [name]) for name in HIT_RATES[metric])
            parts = [_Series(accesses.values - misses.values, misses.margins, accesses.counter), accesses]
        elif metric == OCCUPANCY:
            cycles, occupancy = _series(results, [CYCLES]), results.counters[OCCUPANCY]
            parts = [_Series(occupancy * cycles.values, occupancy * cycles.margins, CYCLES), cycles]
        else:
            parts = [_series(results, [column_key(metric)])]
    except KeyError:
        return None
    return parts if all(np.isfinite(part.values).all() for part in parts) else None


def _shares(weights: Floats, series: _Series) -> Floats:
    parts = weights * series.values
    shares: Floats = parts / (parts.sum() or 1)
    return shares


def _changes(ours: _Series, theirs: _Series) -> Floats:
    """Each sample's relative change. It lies between −2 and 2, even where a count starts from zero."""
    sizes = np.abs(ours.values) + np.abs(theirs.values)
    changes: Floats = 2 * (ours.values - theirs.values) / np.where(sizes > 0, sizes, 1)
    return changes


def _size(changes: Floats, shares: Floats) -> Floats:
    sizes: Floats = np.sqrt((np.square(changes) + np.abs(shares) @ np.square(changes)) / 2)
    return sizes


def _variances(
    design: SampleResults, baseline: SampleResults, ours: Sequence[_Series], theirs: Sequence[_Series]
) -> Floats:
    """Each sample's mix, response and chaos terms."""
    weights = design.weights
    shift, response, chaos = np.zeros((3, len(weights)))
    if design.ran_in_order:
        return chaos
    for sign, own, other in zip((1, -1), ours, theirs, strict=False):
        own_shares, other_shares = _shares(weights, own), _shares(weights, other)
        shares, changes = (own_shares + other_shares) / 2, _changes(own, other)
        shift += sign * (own_shares - other_shares)
        response += VARIANCE_PER_CHANGE * np.square(shares) * _size(changes, shares)
        chaos += np.square(CHAOTIC_SHARE * shares * _lone_parts(changes))
    planned = np.square([sample.spread or 0 for sample in design.plan.samples])
    seen = (design.squared_spreads + baseline.squared_spreads) / 2
    variances: Floats = seen * np.square(WIDENING * shift) + planned * response + chaos
    return variances


def _lone_parts(changes: Floats) -> Floats:
    """How far each sample's change is from the nearest other sample's."""
    distances = np.zeros(len(changes))
    # A change that leaves most samples exactly as they were is aimed at the others, and is no chaos.
    if len(changes) > 1 and np.median(np.abs(changes)) > 0:
        order = np.argsort(changes)
        gaps = np.diff(changes[order], prepend=-np.inf, append=np.inf)
        distances[order] = np.minimum(gaps[:-1], gaps[1:])
    return distances


def _result_margin(design: SampleResults, baseline: SampleResults, ours: _Series, theirs: _Series) -> float:
    """The half-width that priming, shortening and noise leave in the ratio."""
    pair = design, baseline, ours, theirs
    return math.hypot(_leaning_margin(*pair), _noise_margin(*pair))


def _leaning_margin(design: SampleResults, baseline: SampleResults, ours: _Series, theirs: _Series) -> float:
    """The errors of priming and shortening may all lean one way, so they add."""
    weights, changes = design.weights, np.abs(_changes(ours, theirs))
    shares = _shares(weights, theirs)
    margins = [weights * one.margins / (weights @ one.values) for one in (ours, theirs)]
    smaller, larger = np.minimum(*margins), np.maximum(*margins)
    unrelated = np.minimum(1, _size(changes, shares) / UNRELATED_CHANGE)
    primed = larger - smaller + unrelated * smaller
    shortened = np.minimum(larger, _SHORTENED_DOUBT * changes * shares)
    is_shortened = np.isin(design.plan.launches, list(design.shortened | baseline.shortened))
    return float(np.where(is_shortened, np.maximum(primed, shortened), primed).sum())


def _noise_margin(design: SampleResults, baseline: SampleResults, ours: _Series, theirs: _Series) -> float:
    """Like launches have the same noise, so it adds within a cluster and partly cancels between clusters."""
    changes, shares = _changes(ours, theirs), np.abs(_shares(design.weights, theirs))
    # Noise that the designs do not share makes the samples' changes disagree. A plan with few samples cannot
    # show that, so part of the change itself is in doubt too.
    disagreement = _size(changes - shares @ changes, shares)
    most = np.maximum(NOISE_PER_DISAGREEMENT * disagreement, NOISE_PER_CHANGE * _size(changes, shares))
    noise = np.minimum(np.sqrt(design.squared_noise + baseline.squared_noise), most) * (changes != 0)
    by_cluster = np.bincount([sample.cluster for sample in design.plan.samples], shares * noise)
    return Z_95 * float(np.linalg.norm(by_cluster))


def _own_margin(results: SampleResults, parts: Sequence[_Series]) -> float:
    """The relative half-width of one design's figure alone, for designs that ran different samples."""
    margins = []
    for part in parts:
        variance = sample_variances(results.plan.samples, part.values, part.counter).sum()
        margin = math.hypot(Z_95 * math.sqrt(variance), results.weights @ part.margins)
        margins.append(margin / (results.weights @ part.values))
    return math.hypot(*margins)
