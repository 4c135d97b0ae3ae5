"""Design studies as MLflow runs."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from gcl_sampler.registry.runs import source_tags
from gcl_sampler.registry.store import open_tracking_store

STUDIES_EXPERIMENT = "studies"


def log_study(
    name: str,
    params: Mapping[str, str],
    metrics: Mapping[str, float],
    artifacts: Sequence[Path],
    *,
    digest: str,
) -> str | None:
    """Log a study once for each `digest`, and return its run's id. Without MLflow, return None."""
    if find_spec("mlflow") is None:
        return None
    with open_tracking_store(experiment=STUDIES_EXPERIMENT) as store:
        if (known := store.find_run(digest)) and store.has_finished(known):
            return known
        with store.run(name, digest, source_tags("gcl-sampler study")) as run:
            run.log_parameters(params)
            run.log_metrics(metrics)
            for path in artifacts:
                run.attach(path)
        return run.id
