"""Tracking: MLFLOW_TRACKING_URI if it is set, otherwise the project's embedded store."""

import logging
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gcl_sampler.registry import embedded
from gcl_sampler.support.errors import InputError

EXPERIMENT = "gcl-sampler"
_KEY_TAG = "gcl.key"
_MOVABLE_TAG = "gcl.artifacts_beside_database"
_MAX_NAME_LENGTH = 250


@dataclass(frozen=True)
class Run:
    client: Any
    id: str

    def log_parameters(self, parameters: Mapping[str, object]) -> None:
        """Nested mappings get dotted names, as in params.yaml."""
        from mlflow.entities import Param

        self.client.log_batch(
            self.id, params=[Param(name, str(value)) for name, value in _flatten(parameters)]
        )

    def log_metrics(self, metrics: Mapping[str, object], step: int = 0) -> None:
        """Likewise. What is not a finite number is left out."""
        from mlflow.entities import Metric

        now_ms = int(time.time() * 1000)
        numbers = [
            Metric(name, float(value), now_ms, step)
            for name, value in _flatten(metrics)
            if isinstance(value, int | float) and math.isfinite(value)
        ]
        self.client.log_batch(self.id, metrics=numbers)

    def attach(self, path: Path, folder: str | None = None) -> None:
        """Store a file, or a directory's contents, with the run."""
        log = self.client.log_artifacts if path.is_dir() else self.client.log_artifact
        log(self.id, str(path), folder)


def _flatten(tree: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in tree.items():
        name = prefix + re.sub(r"[^\w-]", "_", str(key))
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        else:
            yield name[:_MAX_NAME_LENGTH], value


@dataclass(frozen=True)
class Store:
    client: Any  # an MlflowClient
    uri: str
    experiment_id: str
    database: Path | None

    def exclusive(self) -> AbstractContextManager[None]:
        return embedded.locked(self.database) if self.database else nullcontext()

    def find_run(self, key: str) -> str | None:
        runs = self.client.search_runs([self.experiment_id], f"tags.`{_KEY_TAG}` = '{key}'", max_results=1)
        return str(runs[0].info.run_id) if runs else None

    @contextmanager
    def run(self, name: str, key: str | None = None, parent_key: str | None = None) -> Iterator[Run]:
        """Start a run, or go on with the one that has this key: a digest of all that determines it.

        Stages find their run by key, so that no DVC output has to name something outside DVC's sight.
        """
        tags = {_KEY_TAG: key} if key else {}
        if parent := parent_key and self.find_run(parent_key):
            tags["mlflow.parentRunId"] = parent
        if run_id := key and self.find_run(key):
            self.client.update_run(run_id, status="RUNNING")
        else:
            run_id = self.client.create_run(self.experiment_id, tags=tags, run_name=name).info.run_id
        status = "FAILED"
        try:
            yield Run(self.client, str(run_id))
            status = "FINISHED"
        finally:
            self.client.set_terminated(run_id, status)


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{embedded.SQLITE_SCHEME}{embedded.default_database()}"


def has_store() -> bool:
    """Whether a run could be logged without making a store where there was none."""
    wanted = bool(os.environ.get("MLFLOW_TRACKING_URI")) or embedded.default_database().exists()
    return wanted and find_spec("mlflow") is not None


@contextmanager
def open_store(create: bool = True) -> Iterator[Store]:
    """The store, mended if it was moved. MLflow's failures inside the block become an InputError."""
    uri = tracking_uri()
    database = None
    if uri.startswith(embedded.SQLITE_SCHEME):
        database = Path(uri.removeprefix(embedded.SQLITE_SCHEME)).resolve()
        uri = f"{embedded.SQLITE_SCHEME}{database}"
        if not create and not database.exists():
            hint = "Run `make` to train and register an encoder, or set MLFLOW_TRACKING_URI."
            raise InputError("there is no MLflow store here.", database, hint=hint)
    try:
        import mlflow
    except ImportError as error:
        raise InputError(
            "MLflow is not installed.", hint="Run `pip install '.[registry]'` in the checkout."
        ) from error
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    try:
        with embedded.locked(database) if database else nullcontext():
            if database:
                _prepare(database)
            client = mlflow.MlflowClient(uri)
            store = Store(client, uri, _experiment(client, database), database)
        yield store
    except mlflow.MlflowException as error:
        raise InputError(f"MLflow: {error.message}") from error


def _prepare(database: Path) -> None:
    from mlflow import MlflowClient

    if not database.exists():
        # Creating the tables takes seconds, and MLflow cannot use a file left half made.
        partial = database.with_name(f".{database.name}.{time.time_ns()}.partial")
        MlflowClient(f"{embedded.SQLITE_SCHEME}{partial}").search_registered_models()
        partial.rename(database)
    embedded.check_database(database)


def _experiment(client: Any, database: Path | None) -> str:
    root = embedded.artifact_root(database) if database else None
    experiment = client.get_experiment_by_name(EXPERIMENT)
    if experiment is None:
        return str(client.create_experiment(EXPERIMENT, root, {_MOVABLE_TAG: "yes"} if database else None))
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    if database and _MOVABLE_TAG in experiment.tags and experiment.artifact_location != root:
        embedded.relocate(database, experiment.artifact_location)
    return str(experiment.experiment_id)
