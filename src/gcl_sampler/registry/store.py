"""The store of runs and models: the one that MLFLOW_TRACKING_URI names, or the project's embedded one."""

import logging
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
from gcl_sampler.registry.lease import leased
from gcl_sampler.registry.runs import TrackedRun
from gcl_sampler.support.errors import InputError

EXPERIMENT = "gcl-sampler"
_KEY_TAG = "gcl.key"
_MOVABLE_TAG = "gcl.artifacts_beside_database"
_MAX_RUN_NAME_LENGTH = 200
_MAX_TAG_LENGTH = 5000


@dataclass(frozen=True)
class TrackingStore:
    client: Any  # an MlflowClient
    uri: str
    experiment: str
    experiment_id: str
    database: Path | None  # of an embedded store

    @property
    def public_uri(self) -> str:
        """The URI without the user and password that it may hold."""
        return re.sub(r"(?<=//)[^/]*@", "", self.uri)

    def exclusive(self) -> AbstractContextManager[None]:
        """Hold the store's lock, which keeps other jobs out between a check and a write."""
        return embedded.locked(self.database) if self.database else leased(self.client)

    def find_run(self, key: str) -> str | None:
        """The id of the latest run with this key."""
        query = f"tags.`{_KEY_TAG}` = '{key}'"
        runs = self.client.search_runs([self.experiment_id], query, max_results=1)
        return str(runs[0].info.run_id) if runs else None

    def has_finished(self, run_id: str) -> bool:
        return bool(self.client.get_run(run_id).info.status == "FINISHED")

    @contextmanager
    def run(
        self,
        name: str,
        key: str | None = None,
        tags: Mapping[str, str] | None = None,
        *,
        parent_key: str | None = None,
        reopen: bool = True,
    ) -> Iterator[TrackedRun]:
        """Start a run, or continue the one that has this `key`, a digest of all that determines the run.

        Stages find their run by its key, so that no DVC output has to hold an id that exists only in one
        store. Without `reopen`, a run is continued only if it was interrupted.
        """
        run_id = self.find_run(key) if key else None
        if run_id and (reopen or not self.has_finished(run_id)):
            self.client.update_run(run_id, status="RUNNING")
        else:
            parent = self.find_run(parent_key) if parent_key else None
            wanted = {**(tags or {}), _KEY_TAG: key, "mlflow.parentRunId": parent}
            given = {tag: value[:_MAX_TAG_LENGTH] for tag, value in wanted.items() if value}
            created = self.client.create_run(self.experiment_id, None, given, name[:_MAX_RUN_NAME_LENGTH])
            run_id = created.info.run_id
        status = "FAILED"
        try:
            yield TrackedRun(self.client, str(run_id), self.uri, self.experiment)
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
def open_tracking_store(create: bool = True, experiment: str = EXPERIMENT) -> Iterator[TrackingStore]:
    """Open the store, and repair its paths if it was moved. MLflow's failures become an `InputError`."""
    uri = tracking_uri()
    database = None
    if uri.startswith(embedded.SQLITE_SCHEME):
        database = Path(uri.removeprefix(embedded.SQLITE_SCHEME)).resolve()
        uri = f"{embedded.SQLITE_SCHEME}{database}"
        if not create and not database.exists():
            hint = "Set MLFLOW_TRACKING_URI, or start a store here with `gcl-sampler registry list`."
            raise InputError("there is no MLflow store here.", database, hint=hint)
    # By default, MLflow retries a server that is down for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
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
            client = _connect(uri)
            # The main experiment records where the artifacts were, so it is opened in any case.
            ids = {name: _experiment(client, name, database) for name in (EXPERIMENT, experiment)}
        yield TrackingStore(client, uri, experiment, ids[experiment], database)
    except mlflow.MlflowException as error:
        raise InputError(f"MLflow: {error.message}") from error


def _connect(uri: str) -> Any:
    from mlflow import MlflowClient, MlflowException

    try:
        return MlflowClient(uri)
    except MlflowException:
        raise
    except Exception as error:
        # MLflow passes on whatever a database's library raises for a malformed URI or a missing driver.
        cause = f"cannot open the store that MLFLOW_TRACKING_URI names: {str(error).rstrip('.')}."
        hint = f"A local store is written as {embedded.SQLITE_SCHEME}PATH/mlflow.db."
        raise InputError(cause, hint=hint) from error


def _prepare(database: Path) -> None:
    """Create the embedded store's database if there is none, and refuse a damaged one."""
    from mlflow import MlflowClient

    if not database.exists():
        # Creating the tables takes seconds, and MLflow cannot use a file left half made.
        partial = database.with_name(f".{database.name}.{time.time_ns()}.partial")
        MlflowClient(f"{embedded.SQLITE_SCHEME}{partial}").search_registered_models()
        partial.rename(database)
    embedded.check_database(database)


def _experiment(client: Any, name: str, database: Path | None) -> str:
    """The id of this experiment, which is created, restored or relocated as needed."""
    from mlflow import MlflowException

    root = embedded.artifact_root(database) if database else None
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # Without its kind, MLflow's pages open the experiment on a view of language models' traces.
        tags = {"mlflow.experimentKind": "custom_model_development"} | ({_MOVABLE_TAG: "yes"} if root else {})
        try:
            return str(client.create_experiment(name, root, tags))
        except MlflowException:
            # Another job may have created it meanwhile.
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    if database and _MOVABLE_TAG in experiment.tags and experiment.artifact_location != root:
        embedded.relocate(database, experiment.artifact_location)
    return str(experiment.experiment_id)
