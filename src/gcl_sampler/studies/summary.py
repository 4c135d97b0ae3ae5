"""From each design's results on each workload to the study's result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gcl_sampler.plans import Estimate, LaunchTable
from gcl_sampler.plans.paired import Ratio, SampleResults, geometric_mean, paired_ratio
from gcl_sampler.plans.provenance import Provenance
from gcl_sampler.plans.question import Aspect, differences, listed
from gcl_sampler.plans.ratios import counters_named, parse_ratio, ratios_named
from gcl_sampler.plans.results import CYCLES, TIME
from gcl_sampler.plans.verdicts import Verdict, describe, judge
from gcl_sampler.profiles.labels import distinct_labels
from gcl_sampler.profiles.names import short_name
from gcl_sampler.studies.kernel_changes import KernelTotals, rank_changes
from gcl_sampler.studies.result import (
    DesignOnWorkload,
    DesignSummary,
    KernelChange,
    MetricFigures,
    StudyCost,
    StudyFailure,
    StudyResult,
    WorkloadSummary,
)
from gcl_sampler.support.tables import column_key

# A study varies GPUs, clocks and builds on purpose. These differences move a ratio too, and are easy to miss.
_WARNED_ASPECTS = {Aspect.SIMULATOR, Aspect.LAUNCH_LATENCY}


@dataclass(frozen=True)
class DesignFindings:
    """What one design gave on one workload. `results` is its file, relative to the study's directory."""

    samples: SampleResults
    metrics: Mapping[str, Estimate]
    record: Provenance
    results: str
    notes: Sequence[str]

    @property
    def seconds_per_cycle(self) -> float:
        assert self.record.clock_mhz, "time is reported only where every clock is known"
        return 1e-6 / self.record.clock_mhz


@dataclass(frozen=True)
class WorkloadFindings:
    """`designs` has the baseline first, and lacks those that failed."""

    name: str
    plan: str
    table: LaunchTable
    designs: Mapping[str, DesignFindings]

    @property
    def baseline(self) -> DesignFindings:
        return next(iter(self.designs.values()))

    @cached_property
    def kernel_labels(self) -> list[str]:
        names = self.table.distinct_names
        return distinct_labels(list(map(short_name, names)), names)


def summarise(
    name: str,
    designs: Sequence[str],
    workloads: Sequence[WorkloadFindings],
    counters: Sequence[str],
    cost: StudyCost,
    failures: Sequence[StudyFailure],
) -> StudyResult:
    """`counters` are the user's further counters and ratios, as they wrote them."""
    every = [found for workload in workloads for found in workload.designs.values()]
    time_metric = TIME if all(found.record.clock_mhz for found in every) else CYCLES
    pairs = [
        _pair(workload, design, counters, time_metric)
        for workload in workloads
        for design in workload.designs
    ]
    summaries = [_design(design, designs[0], workloads, pairs, time_metric) for design in designs]
    winner, headline = _winner(summaries, workloads, time_metric)
    return StudyResult(
        name=name,
        time_metric=time_metric,
        winner=winner,
        headline=headline,
        designs=tuple(summaries),
        workloads=tuple(
            WorkloadSummary(
                name=workload.name,
                plan=workload.plan,
                launch_count=workload.table.launch_count,
                sample_count=len(workload.baseline.samples.plan.samples),
            )
            for workload in workloads
        ),
        pairs=tuple(pairs),
        failures=tuple(failures),
        cost=cost,
        notes=tuple(_notes(workloads, time_metric)),
    )


def _quantity(time_metric: str) -> str:
    return "time" if time_metric == TIME else CYCLES


def _time_ratio(found: DesignFindings, other: DesignFindings, time_metric: str) -> Ratio:
    cycles = paired_ratio(found.samples, other.samples) or Ratio(1.0)
    return cycles.times(found.seconds_per_cycle / other.seconds_per_cycle) if time_metric == TIME else cycles


def _pair(
    workload: WorkloadFindings, design: str, counters: Sequence[str], time_metric: str
) -> DesignOnWorkload:
    found, baseline = workload.designs[design], workload.baseline
    time = _time_ratio(found, baseline, time_metric)
    ratios = {ratio.name: ratio for ratio in map(parse_ratio, ratios_named(counters))}
    spellings = {column_key(name): name for name in counters_named(counters)}
    metrics = {}
    for name, estimate in found.metrics.items():
        ratio = paired_ratio(found.samples, baseline.samples, ratios.get(name, name))
        metrics[spellings.get(name, name)] = _figures(estimate, ratio)
        if name == CYCLES and time_metric == TIME:
            metrics[TIME] = _figures(estimate, time, found.seconds_per_cycle)
    is_baseline = found is baseline
    words = "the baseline" if is_baseline else describe(time, _quantity(time_metric))
    return DesignOnWorkload(
        workload=workload.name,
        design=design,
        results=found.results,
        metrics=metrics,
        verdict=Verdict.SAME if is_baseline else judge(time),
        sentence=f"{design} on {workload.name}: {words}.",
        kernels=tuple(_kernels(workload, found, time_metric)),
    )


def _figures(estimate: Estimate, ratio: Ratio | None, scale: float = 1.0) -> MetricFigures:
    return MetricFigures(
        estimate=estimate.estimate * scale,
        low=estimate.low and estimate.low * scale,
        high=estimate.high and estimate.high * scale,
        ratio=ratio.ratio if ratio else None,
        ratio_low=ratio.low if ratio else None,
        ratio_high=ratio.high if ratio else None,
    )


def _kernels(workload: WorkloadFindings, found: DesignFindings, time_metric: str) -> Iterator[KernelChange]:
    before, after = (
        KernelTotals(one.samples, workload.table, one.seconds_per_cycle if time_metric == TIME else 1)
        for one in (workload.baseline, found)
    )
    return rank_changes(before, after, workload.table, workload.kernel_labels)


def _design(
    name: str,
    baseline: str,
    workloads: Sequence[WorkloadFindings],
    pairs: Sequence[DesignOnWorkload],
    time_metric: str,
) -> DesignSummary:
    own = [pair for pair in pairs if pair.design == name]
    records = [workload.designs[name].record for workload in workloads if name in workload.designs]
    means = {}
    for metric in own[0].metrics if len(own) == len(workloads) else ():
        figures = [pair.metrics.get(metric) for pair in own]
        ratios = [Ratio(one.ratio, one.ratio_low, one.ratio_high) for one in figures if one and one.ratio]
        if len(ratios) == len(own):
            means[metric] = geometric_mean(ratios)
    if name == baseline:
        verdict, words = Verdict.SAME, "the baseline"
    elif time_metric in means:
        verdict, words = judge(means[time_metric]), describe(means[time_metric], _quantity(time_metric))
    else:
        verdict = Verdict.UNDECIDED
        words = f"undecided: it failed on {len(workloads) - len(own):,} of {len(workloads):,} workloads"
    clocks = {record.clock_mhz for record in records}
    return DesignSummary(
        name=name,
        setup="; ".join(dict.fromkeys(record.setup for record in records)),
        clock_mhz=clocks.pop() if len(clocks) == 1 else None,
        means=means,
        verdict=verdict,
        sentence=f"{name}: {words}.",
    )


def _winner(
    designs: Sequence[DesignSummary], workloads: Sequence[WorkloadFindings], time_metric: str
) -> tuple[str, str]:
    """The design with the lowest mean time, and a sentence on whether its lead is real."""
    baseline = designs[0]
    ranked = sorted(
        (one for one in designs if time_metric in one.means), key=lambda one: one.means[time_metric].ratio
    )
    if len(ranked) < 2:
        return baseline.name, f"There is no design to compare with {baseline.name}."
    best, second = ranked[:2]
    scope = f"on {workloads[0].name}" if len(workloads) == 1 else f"over {len(workloads):,} workloads"
    quantity = _quantity(time_metric)
    if best is baseline:
        nearest = describe(second.means[time_metric], quantity)
        opening = f"No design beats the baseline, {best.name}, {scope}."
        return best.name, f"{opening} The nearest, {second.name}, is {nearest}."
    gain = describe(best.means[time_metric], quantity)
    claim = "is the fastest design" if best.verdict == Verdict.FASTER else "has the lowest estimate"
    headline = f"{best.name} {claim} {scope}. Against {baseline.name} it is {gain}."
    leads = [_time_ratio(one.designs[best.name], one.designs[second.name], time_metric) for one in workloads]
    if second is not baseline and judge(geometric_mean(leads)) != Verdict.FASTER:
        headline += f" It cannot be told apart from {second.name}."
    return best.name, headline


def _notes(workloads: Sequence[WorkloadFindings], time_metric: str) -> Iterator[str]:
    """Each caveat once. One that holds for only some workloads says which."""
    where: dict[str, dict[str, None]] = {}
    for workload in workloads:
        for design, found in workload.designs.items():
            for note in (*found.notes, *_warnings(design, found, workload.baseline)):
                where.setdefault(note, {})[workload.name] = None
    for note, names in where.items():
        yield note if len(names) == len(workloads) else f"{note} ({', '.join(names)})"
    if time_metric != TIME:
        yield "A design's clock is unknown, so designs are compared by cycles and not by time."


def _warnings(design: str, found: DesignFindings, baseline: DesignFindings) -> Iterator[str]:
    if unasked := [
        one for one in differences(found.record, baseline.record) if one.aspect in _WARNED_ASPECTS
    ]:
        yield f"Warning: {design} differs from the baseline in its {listed(unasked)}, which moves the ratio."
    if (
        found.samples.shortened
        and judge(paired_ratio(found.samples, baseline.samples) or Ratio(1)) == Verdict.UNDECIDED
    ):
        yield f"Note: shortened samples widen the interval of {design}. `shrink: false` keeps them whole."
    if found.samples.plan.samples != baseline.samples.plan.samples:
        yield f"Warning: samples failed on {design} and were replaced, so its ratio has a wider interval."
