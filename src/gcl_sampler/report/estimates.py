"""The estimate of every metric, and the ratios between configurations."""

import numpy as np

from gcl_sampler.plans.estimates import FRACTIONS, whole_metrics
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.stalls import PREFIX
from gcl_sampler.report.subject import SampleRun, Subject
from gcl_sampler.report.wording import describe_metric


def _shown_metrics(subject: Subject) -> list[str]:
    """Stalls have a view of their own."""
    return [name for name in subject.runs[0].metrics if not name.startswith(PREFIX)]


def describe_estimates(subject: Subject) -> list[Json]:
    if not subject.runs:
        return []
    truth = whole_metrics(subject.truth.take(subject.table.launches)) if subject.truth else {}
    if truth and subject.unit != CYCLES:
        truth = {subject.unit: truth[CYCLES]}
    rows = []
    for name in _shown_metrics(subject):
        estimate, true = subject.runs[0].metrics[name], truth.get(name)
        rows.append(
            {
                **describe_metric(name),
                "estimate": number(estimate.estimate),
                "low": number(estimate.low),
                "high": number(estimate.high),
                "truth": number(true),
                "error": _error(name, estimate.estimate, true),
            }
        )
    return rows


def _error(metric: str, estimate: float, truth: float | None) -> float | None:
    if truth is not None and metric in FRACTIONS:
        return number(round(estimate - truth, 6))
    return number(round(estimate / truth - 1, 6)) if truth else None


def describe_configs(subject: Subject) -> Json | None:
    runs = subject.runs
    if len(runs) < 2:
        return None

    def values(metric: str) -> list[float | None]:
        return [number(run.metrics[metric].estimate) if metric in run.metrics else None for run in runs]

    def by_place(run: SampleRun) -> Floats:
        own = subject.on_samples_of(run)
        return own.by_place(own.sampled(run)[CYCLES])

    metrics = [{**describe_metric(name), "values": values(name)} for name in _shown_metrics(subject)]
    measure, scales = subject.cost_name, np.ones(len(runs))
    clocks = [run.provenance.clock_mhz or 0 if run.provenance else 0 for run in runs]
    # Fewer cycles are only faster at the same clock.
    if all(clocks) and len(set(clocks)) > 1:
        measure, scales = "time (ns)", 1000 / np.array(clocks)
    totals = numbers(scales * [run.metrics[subject.unit].estimate for run in runs])
    if measure != subject.cost_name:
        metrics.insert(0, {**describe_metric("time_ns"), "values": totals})
    return {
        "labels": [run.label for run in runs],
        "measure": measure,
        "workload": totals,
        "clusters": [numbers(row) for row in np.column_stack([by_place(run) for run in runs]) * scales],
        "metrics": metrics,
    }
