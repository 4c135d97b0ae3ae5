"""One MLflow run: its parameters, metrics, datasets and files, and the commit that it ran on."""

import json
import math
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

COMMIT_TAG = "mlflow.source.git.commit"
OVERRIDES_TAG = "overrides"
_MAX_NAME_LENGTH = 250
_MAX_VALUE_LENGTH = 6000
_MAX_DIGEST_LENGTH = 36


@dataclass(frozen=True)
class RunDataset:
    """Traces that a run read. `context` says what for: "train" or "validation", for example."""

    name: str
    digest: str
    location: str
    context: str


@dataclass(frozen=True)
class TrackedRun:
    """`tracking_uri` and `experiment` let another logger, such as Lightning's, write to the same run."""

    client: Any  # an MlflowClient
    id: str
    tracking_uri: str
    experiment: str

    def log_parameters(self, parameters: Mapping[str, object]) -> None:
        """Nested mappings get dotted names, as in params.yaml."""
        from mlflow.entities import Param

        entries = [Param(name, str(value)[:_MAX_VALUE_LENGTH]) for name, value in _named(parameters)]
        self.client.log_batch(self.id, params=entries)

    def log_metrics(self, metrics: Mapping[str, object], step: int = 0) -> None:
        """Nested mappings get dotted names. What is not a finite number is left out."""
        from mlflow.entities import Metric

        now_ms = int(time.time() * 1000)
        numbers = [
            Metric(name, float(value), now_ms, step)
            for name, value in _named(metrics)
            if isinstance(value, int | float) and math.isfinite(value)
        ]
        self.client.log_batch(self.id, metrics=numbers)

    def log_datasets(self, datasets: Iterable[RunDataset]) -> None:
        """Record the run's inputs, which MLflow lists on its page and can search by."""
        from mlflow.entities import Dataset, DatasetInput, InputTag

        inputs = [
            DatasetInput(
                Dataset(
                    one.name, one.digest[:_MAX_DIGEST_LENGTH], "local", json.dumps({"uri": one.location})
                ),
                [InputTag("mlflow.data.context", one.context)],
            )
            for one in datasets
        ]
        if inputs:
            self.client.log_inputs(self.id, inputs)

    def logged_metrics(self) -> set[str]:
        return set(self.client.get_run(self.id).data.metrics)

    def attach(self, path: Path, folder: str | None = None) -> None:
        """Store a file, or a directory's contents, with the run."""
        log = self.client.log_artifacts if path.is_dir() else self.client.log_artifact
        log(self.id, str(path), folder)


def flatten(tree: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The leaves of nested mappings, with dotted names."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _named(tree: Mapping[str, object]) -> Iterable[tuple[str, object]]:
    """The leaves under names that MLflow accepts. Names that would then be equal are numbered."""
    named: dict[str, object] = {}
    for raw, value in flatten(tree):
        # MLflow also refuses a name that reads as a path with an empty, `.` or `..` part.
        parts = (re.sub(r"[^\w.-]|^\.", "_", part) or "_" for part in raw.split("/"))
        stem = name = "/".join(parts)[: _MAX_NAME_LENGTH - 10].rstrip("/")
        while name in named:
            name = f"{stem}_{len(named)}" if name == stem else f"{name}_"
        named[name] = value
    return named.items()


def source_tags(program: str, file: Path | None = None) -> dict[str, str]:
    """Tags for the program and the git commit: the working directory's, or the last that changed `file`."""
    tags = {"mlflow.source.name": program, "mlflow.source.type": "LOCAL"}
    if file is not None:
        commit = _git(file.parent, "log", "-1", "--format=%H", "--", file.name)
    else:
        # `dvc exp run` may work in a temporary copy, on a commit of its own.
        commit = os.environ.get("DVC_EXP_BASELINE_REV") or _git(Path.cwd(), "rev-parse", "HEAD")
    return tags | ({COMMIT_TAG: commit} if commit else {})


def _git(directory: Path, *arguments: str) -> str:
    """What git prints, or nothing where there is no git or no repository."""
    try:
        finished = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)
    except OSError:
        return ""
    return finished.stdout.strip() if finished.returncode == 0 else ""
