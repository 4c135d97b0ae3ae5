"""params.yaml, checked. Its values come from conf/."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from gcl_sampler.graphs.collect import GraphSettings
from gcl_sampler.sampling import METHODS
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text
from gcl_sampler.training.settings import ModelSettings, Settings, TrainSettings

PARAMS_FILE = Path("params.yaml")
_MAX_PARAMS_BYTES = 1 << 20

Split = Literal["train", "validation", "test"]
# Names become file names and parts of commands.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$", max_length=100)]


def _known_method(name: str) -> str:
    if name.lower() not in METHODS:
        raise ValueError(f"there is no method {name!r}; the methods are {', '.join(METHODS)}")
    return name.lower()


MethodName = Annotated[str, AfterValidator(_known_method)]


class Entry(Settings):
    """One workload."""

    split: Split
    traces: Path
    truth: Path | None = None
    gpu: str | None = None

    def find_truth(self) -> Path | None:
        """The configured file, or NAME.truth.csv beside the traces if it exists."""
        beside = self.traces.with_name(f"{self.traces.name.partition('.tar')[0]}.truth.csv")
        return self.truth or (beside if beside.exists() else None)

    def elsewhere(self, generations: Iterable[str]) -> dict[str, "Entry"]:
        """The same program, with a truth, in sibling directories: data/ada/lu.tar.xz for data/turing's."""
        siblings = {name: self.traces.parent.parent / name / self.traces.name for name in generations}
        entries = {name: Entry(split=self.split, traces=path) for name, path in siblings.items()}
        return {
            name: entry
            for name, entry in entries.items()
            if entry.traces != self.traces and entry.traces.exists() and entry.find_truth()
        }


class SamplingParams(Settings):
    method: MethodName
    target_error_percent: PositiveFloat | None
    seed: NonNegativeInt

    @property
    def target_error(self) -> float:
        return self.target_error_percent or defaults.TARGET_ERROR_PERCENT


class SimulatorParams(Settings):
    name: str
    configs: tuple[Path, ...]
    launch_latency: NonNegativeInt | None


class ValidationParams(Settings):
    seeds: PositiveInt
    error_budget_percent: NonNegativeFloat


class EvaluationParams(Settings):
    seeds: PositiveInt
    rivals: tuple[MethodName, ...]
    rival_seeds: PositiveInt
    generations: tuple[Name, ...]
    reports: tuple[Split, ...]


class StudyParams(Settings):
    seeds: PositiveInt
    seeds_per_target: PositiveInt
    target_errors_percent: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]


class Params(Settings):
    workloads: dict[Name, Entry]
    graph: GraphSettings
    model: ModelSettings
    train: TrainSettings
    sampling: SamplingParams
    simulator: SimulatorParams
    validation: ValidationParams
    evaluation: EvaluationParams
    study: StudyParams

    def of_split(self, split: Split) -> dict[str, Entry]:
        entries = {name: entry for name, entry in self.workloads.items() if entry.split == split}
        if not entries:
            raise InputError(f"no workload has the split `{split}`.", hint="Add one in conf/workloads/.")
        return entries

    def sections(self, *names: str) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(names))


def check_params(document: object, source: Path | str, text: str = "") -> Params:
    try:
        return Params.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(
            f"{key}: {first['msg'].removeprefix('Value error, ').lower()}.",
            source,
            _line_of(first["loc"], text),
        ) from None


def _line_of(keys: tuple[int | str, ...], text: str) -> int | None:
    node, line = yaml.compose(text, yaml.SafeLoader), None
    for key in keys:
        children = node.value if isinstance(node, yaml.MappingNode) else []
        if not (found := [(name, value) for name, value in children if name.value == key]):
            break
        line, node = found[0][0].start_mark.line + 1, found[0][1]
    return line


def load_params(path: Path = PARAMS_FILE) -> Params:
    text = read_text(path, _MAX_PARAMS_BYTES)
    try:
        document = yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"is not valid YAML: {getattr(error, 'problem', error)}."
        raise InputError(cause, path, mark.line + 1 if mark else None) from None
    return check_params(document, path, text)
