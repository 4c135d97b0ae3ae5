"""The estimate of every metric, and the ratios between configurations."""

import numpy as np

from gcl_sampler.plans.estimates import FRACTIONS, whole_metrics
from gcl_sampler.plans.results import COUNTS, CYCLES
from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.stalls import PREFIX
from gcl_sampler.report.study import Study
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

    by_place = np.column_stack([study.by_place(study.sampled(run)[CYCLES]) for run in runs])
    return {
        "labels": [run.label for run in runs],
        "workload": values(study.unit),
        "clusters": [numbers(row) for row in by_place],
        "metrics": [{**_metric(name), "values": values(name)} for name in _shown_metrics(study)],
    }
