"""The estimate of every metric, and the ratios between configurations."""

import numpy as np

from gcl_sampler.plans.estimates import FRACTIONS, whole_metrics
from gcl_sampler.plans.results import COUNTS, CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.stalls import PREFIX
from gcl_sampler.report.study import Run, Study
from gcl_sampler.report.wording import metric_label


def _shown_metrics(study: Study) -> list[str]:
    """Stalls have a view of their own."""
    return [name for name in study.runs[0].metrics if not name.startswith(PREFIX)]


def _metric(name: str) -> Json:
    return {"label": metric_label(name), "isShare": name in FRACTIONS, "isCount": name in COUNTS}


def describe_estimates(study: Study) -> list[Json]:
    if not study.runs:
        return []
    truth = whole_metrics(study.truth.take(study.table.launches)) if study.truth else {}
    if truth and study.unit != CYCLES:
        truth = {study.unit: truth[CYCLES]}
    rows = []
    for name in _shown_metrics(study):
        estimate, true = study.runs[0].metrics[name], truth.get(name)
        rows.append(
            {
                **_metric(name),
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


def describe_configs(study: Study) -> Json | None:
    runs = study.runs
    if len(runs) < 2:
        return None

    def values(metric: str) -> list[float | None]:
        return [number(run.metrics[metric].estimate) if metric in run.metrics else None for run in runs]

    def by_place(run: Run) -> Floats:
        own = study.on_samples_of(run)
        return own.by_place(own.sampled(run)[CYCLES])

    metrics = [{**_metric(name), "values": values(name)} for name in _shown_metrics(study)]
    measure, scales = study.cost_name, np.ones(len(runs))
    clocks = [run.provenance.clock_mhz or 0 if run.provenance else 0 for run in runs]
    # Fewer cycles are only faster at the same clock.
    if all(clocks) and len(set(clocks)) > 1:
        measure, scales = "time (ns)", 1000 / np.array(clocks)
    totals = numbers(scales * [run.metrics[study.unit].estimate for run in runs])
    if measure != study.cost_name:
        metrics.insert(0, {**_metric("time_ns"), "values": totals})
    return {
        "labels": [run.label for run in runs],
        "measure": measure,
        "workload": totals,
        "clusters": [numbers(row) for row in np.column_stack([by_place(run) for run in runs]) * scales],
        "metrics": metrics,
    }
