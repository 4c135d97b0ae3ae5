"""The MLflow run of one training, which several stages add to, and its evaluations beneath it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gcl_sampler.pipeline.compose import CONF, composed_params
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.splits import require_disjoint
from gcl_sampler.registry import TrackedRun, TrackingStore, open_tracking_store
from gcl_sampler.registry.runs import OVERRIDES_TAG, RunDataset, flatten, source_tags
from gcl_sampler.support.documents import read_document, validated
from gcl_sampler.support.files import atomic_write, file_digest, text_digest

_TRAINING_SECTIONS = ("label", "graph", "examples", "model", "train")
_EVALUATION_SECTIONS = ("sampling", "simulator", "evaluation")
_PROGRAM = "dvc.yaml"
_RECORD_VERSION = 1
_MAX_RECORD_BYTES = 1 << 24
_OVERRIDES_IN_NAME = 3


class RunRecord(BaseModel):
    """What is needed to create a training's run again, in a store that has not seen it."""

    format_version: int = _RECORD_VERSION
    key: str
    name: str
    tags: dict[str, str]
    parameters: dict[str, Any]
    datasets: list[RunDataset]

    @classmethod
    def load(cls, path: Path) -> "RunRecord":
        what = "a training run's record"
        return validated(cls, read_document(path, what, _RECORD_VERSION, _MAX_RECORD_BYTES), what, path)


@contextmanager
def training_run(params: Params, outputs: Outputs, key: str) -> Iterator[TrackedRun]:
    """Check that the splits are disjoint, and start a run, or resume the interrupted one with this key."""
    digests = require_disjoint(params)
    overrides = overrides_of(params)
    parameters = params.sections(*_TRAINING_SECTIONS)
    record = RunRecord(
        # Jobs of a sweep write to different places, and so never share a run.
        key=text_digest(key, outputs.root.resolve()),
        name=_run_name("fine-tune" if parameters["train"].get("start_from") else "train", overrides),
        tags={**source_tags(_PROGRAM), OVERRIDES_TAG: " ".join(overrides)},
        parameters=parameters,
        datasets=[
            RunDataset(name, digests[name], str(entry.traces), entry.split)
            for name, entry in (params.workloads | params.other_generations()).items()
            if entry.split != "test"
        ],
    )
    with atomic_write(outputs.run_record) as file:
        file.write(record.model_dump_json(indent=2) + "\n")
    with open_tracking_store() as store, recorded_run(store, outputs, reopen=False) as run:
        yield run


@contextmanager
def recorded_run(store: TrackingStore, outputs: Outputs, reopen: bool = True) -> Iterator[TrackedRun]:
    """The run of the training that made these outputs. It is made again if they came from another clone."""
    record = RunRecord.load(outputs.run_record)
    with store.run(record.name, record.key, record.tags, reopen=reopen) as run:
        run.log_parameters(record.parameters)
        run.log_datasets(record.datasets)
        yield run


@contextmanager
def evaluation_run(params: Params, outputs: Outputs) -> Iterator[TrackedRun]:
    overrides = overrides_of(params)
    name = _run_name("evaluate", [one for one in overrides if one.startswith(_EVALUATION_SECTIONS)])
    tags = {**source_tags(_PROGRAM), OVERRIDES_TAG: " ".join(overrides)}
    parent = RunRecord.load(outputs.run_record).key
    with open_tracking_store() as store, store.run(name, tags=tags, parent_key=parent) as run:
        digest = file_digest(outputs.encoder)
        run.log_parameters({**params.sections(*_EVALUATION_SECTIONS), "encoder_digest": digest})
        yield run


def overrides_of(params: Params) -> list[str]:
    """The shortest overrides that lead from conf/ to these parameters.

    A stage is not told what DVC or an edit of params.yaml changed, so this works it out.
    """
    shortest = _differences(params, [])
    for experiment in sorted(CONF.glob("experiment/*.yaml")) if shortest else ():
        overrides = _differences(params, [f"experiment={experiment.stem}"])
        # An experiment that changes one setting is as short as that setting, and says more.
        if len(overrides) <= len(shortest) and overrides[1:] != shortest:
            shortest = overrides
    return shortest


def _differences(params: Params, overrides: list[str]) -> list[str]:
    usual_params = composed_params(overrides)
    own, usual = (dict(flatten(one.model_dump(mode="json"))) for one in (params, usual_params))
    changed = [
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        # Workloads come last, since a run's name has room for only the first few.
        for key, value in sorted(own.items(), key=lambda item: item[0].startswith("workloads."))
        if usual.get(key) != value
    ]
    removed = [f"~workloads.{name}" for name in usual_params.workloads if name not in params.workloads]
    return [*overrides, *changed, *removed]


def _run_name(action: str, overrides: Sequence[str]) -> str:
    shown = [one.removeprefix("train.") for one in overrides[:_OVERRIDES_IN_NAME]]
    more = len(overrides) - len(shown)
    return " ".join([action, *(shown or ["with the defaults"]), *([f"and {more} more"] if more else [])])
