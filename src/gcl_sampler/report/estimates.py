"""The estimate of every metric."""

from gcl_sampler.plans.estimates import FRACTIONS, whole_metrics
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.report.page import Json, number
from gcl_sampler.report.subject import Subject
from gcl_sampler.report.wording import describe_metric
from gcl_sampler.studies.kernel_changes import STALL_PREFIX


def shown_metrics(subject: Subject) -> list[str]:
    """The estimated metrics without the stalls, which have a view of their own."""
    return [name for name in subject.runs[0].metrics if not name.startswith(STALL_PREFIX)]


def describe_estimates(subject: Subject) -> list[Json]:
    if not subject.runs:
        return []
    truth = whole_metrics(subject.truth.take(subject.table.launches)) if subject.truth else {}
    if truth and subject.unit != CYCLES:
        truth = {subject.unit: truth[CYCLES]}
    rows = []
    for name in shown_metrics(subject):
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
    """The estimate's error: a difference for a rate or a share, and relative for anything else."""
    if truth is not None and metric in FRACTIONS:
        return number(round(estimate - truth, 6))
    return number(round(estimate / truth - 1, 6)) if truth else None
