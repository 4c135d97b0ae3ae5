"""Log a study as an MLflow run, where the registry extra is installed."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from gcl_sampler.registry import log_study
from gcl_sampler.studies.result import StudyResult
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import text_digest

# Importing MLflow and logging one run take about this long.
_LOGGING_CPU_S = 4.0


def tracking_seconds() -> float:
    """What `track` will take from a budget of CPU time."""
    return _LOGGING_CPU_S if find_spec("mlflow") else 0.0


def track(result: StudyResult, files: Sequence[Path]) -> None:
    """The same findings make one run, however often the study is repeated. Trouble is only a warning."""
    parameters = {f"design/{design.name}": design.setup for design in result.designs}
    parameters |= {"baseline": result.baseline.name, "winner": result.winner}
    parameters |= {"workloads": ", ".join(workload.name for workload in result.workloads)}
    digest = text_digest(result.model_dump(exclude={"cost"}))
    try:
        if run := log_study(result.name, parameters, dict(_metrics(result)), files, digest=digest):
            notice(f"The study is the MLflow run {run}.")
    except (InputError, OSError) as error:
        notice(f"warning: the study is not logged to MLflow: {error}")


def _metrics(result: StudyResult) -> Iterator[tuple[str, float]]:
    """The ratios of time. The attached study.csv has every other figure."""
    metric = result.time_metric
    for design in result.designs[1:]:
        if mean := design.means.get(metric):
            bounds = {"ratio": mean.ratio, "ratio_low": mean.low, "ratio_high": mean.high}
            yield from ((f"{name}/{design.name}", value) for name, value in bounds.items() if value)
    for pair in result.pairs:
        if pair.design != result.baseline.name and (ratio := pair.metrics[metric].ratio):
            yield f"workload_ratio/{pair.design}/{pair.workload}", ratio
