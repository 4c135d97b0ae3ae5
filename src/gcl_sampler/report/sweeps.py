"""Each sweep against the baseline: by time, with paired intervals, by cluster, by metric and by kernel."""

import numpy as np

from gcl_sampler.plans.paired import Ratio, SampleResults, paired_ratio
from gcl_sampler.plans.ratios import parse_ratio
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.plans.verdicts import describe
from gcl_sampler.report.changes import clock_note, describe_changes
from gcl_sampler.report.estimates import shown_metrics
from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.subject import SampleRun, Subject
from gcl_sampler.report.wording import describe_metric, ratio_bounds
from gcl_sampler.studies.kernel_changes import KernelTotals, rank_changes

_UNKNOWN_CLOCK = "A clock is unknown, so fewer cycles may not mean less time."


def describe_sweeps(subject: Subject) -> Json:
    """The data of sweeps.js as `configs`, and that of changes.js as `changes`."""
    if len(subject.runs) < 2:
        return {"configs": None, "changes": None}
    runs = subject.runs
    samples = [SampleResults.recorded(run.plan, run.results, run.provenance) for run in runs]
    cycle_ns = _nanoseconds_per_cycle(subject)
    return {
        "configs": _describe_configs(subject, samples, cycle_ns),
        "changes": _describe_kernels(subject, samples, cycle_ns),
    }


def _nanoseconds_per_cycle(subject: Subject) -> Floats | None:
    """Each run's cycle time, or None if the baseline's clock is unknown.

    A sweep whose clock is unknown gets the baseline's.
    """
    if subject.unit != CYCLES:
        return np.ones(len(subject.runs))
    if not (baseline_mhz := subject.runs[0].clock_mhz):
        return None
    return np.array([1000 / (run.clock_mhz or baseline_mhz) for run in subject.runs])


def _knows_time(subject: Subject, run: SampleRun) -> bool:
    return subject.unit != CYCLES or bool(run.clock_mhz and subject.runs[0].clock_mhz)


def _describe_configs(subject: Subject, samples: list[SampleResults], cycle_ns: Floats | None) -> Json:
    runs = subject.runs
    # At one clock, cycles say the same as time, and they are what the rest of the page shows.
    scales = cycle_ns if cycle_ns is not None and np.ptp(cycle_ns) else np.ones(len(runs))
    in_time = bool(np.ptp(scales))
    formulas = runs[0].provenance.ratios if runs[0].provenance else ()
    counter_ratios = {ratio.name: ratio for ratio in map(parse_ratio, formulas)}

    def ratios_of(name: str) -> list[Ratio | None]:
        metric = CYCLES if name == subject.unit else counter_ratios.get(name, name)
        return [paired_ratio(own, samples[0], metric) for own in samples[1:]]

    def by_place(run: SampleRun) -> Floats:
        own = subject.on_samples_of(run)
        return own.by_place(own.sampled(run)[CYCLES])

    def sentence(run: SampleRun, ratio: Ratio | None) -> str:
        if ratio is None:
            return f"{run.label}: there is no ratio, as the baseline's estimate is zero."
        if _knows_time(subject, run):
            return f"{run.label}: {describe(ratio)}."
        return f"{run.label}: {describe(ratio, CYCLES)}. {_UNKNOWN_CLOCK}"

    metrics = [
        {
            **describe_metric(name),
            "values": [number(run.metrics[name].estimate) if name in run.metrics else None for run in runs],
            "ratios": list(map(ratio_bounds, ratios_of(name))),
        }
        for name in shown_metrics(subject)
    ]
    totals = numbers(scales * [run.metrics[subject.unit].estimate for run in runs])
    factors = scales[1:] / scales[0]
    times = [one and one.times(factor) for one, factor in zip(ratios_of(subject.unit), factors, strict=True)]
    ratios = list(map(ratio_bounds, times))
    if in_time:
        metrics.insert(0, {**describe_metric("time_ns"), "values": totals, "ratios": ratios})
    return {
        "labels": [run.label for run in runs],
        "measure": "time (ns)" if in_time else subject.cost_name,
        "knowsTime": all(_knows_time(subject, run) for run in runs),
        "sentences": list(map(sentence, runs[1:], times)),
        "ratios": ratios,
        "workload": totals,
        "clusters": [numbers(row) for row in np.column_stack([by_place(run) for run in runs]) * scales],
        "metrics": metrics,
    }


def _describe_kernels(subject: Subject, samples: list[SampleResults], cycle_ns: Floats | None) -> Json:
    (baseline, *sweeps), table = subject.runs, subject.table
    scales = np.ones(len(samples)) if cycle_ns is None else cycle_ns / 1e9
    before, *after = (KernelTotals(own, table, scale) for own, scale in zip(samples, scales, strict=True))
    changes = {
        run.label: {"": list(rank_changes(before, totals, table, subject.kernel_labels))}
        for run, totals in zip(sweeps, after, strict=True)
    }
    notes = {
        run.label: clock_note(run.clock_mhz, baseline.clock_mhz)
        if _knows_time(subject, run)
        else _UNKNOWN_CLOCK
        for run in sweeps
    }
    return describe_changes(changes, notes, in_seconds=cycle_ns is not None)
