"""params.yaml, checked. Its values come from conf/.

A section that belongs to another package is checked when a stage reads it. That way a stage imports, and
DVC reruns it for, only the code that it uses.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
)

from gcl_sampler.support import defaults
from gcl_sampler.support.documents import first_fault
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text
from gcl_sampler.support.workload_files import truth_beside

if TYPE_CHECKING:
    from gcl_sampler.graphs.collect import GraphSettings
    from gcl_sampler.registry.gate import GateSettings
    from gcl_sampler.sampling.calibration import CalibrationSettings
    from gcl_sampler.teacher.lessons import LabelSettings
    from gcl_sampler.training.settings import ModelSettings, TrainSettings

PARAMS_FILE = Path("params.yaml")
_MAX_PARAMS_BYTES = 1 << 20

Split = Literal["train", "validation", "test"]
# Names become file names and parts of commands.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$", max_length=100)]
MethodName = Annotated[str, StringConstraints(to_lower=True)]
SectionType = TypeVar("SectionType", bound=BaseModel)


class ParamsSection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class WorkloadEntry(ParamsSection):
    """A workload's entry in conf/workloads/. `gpu` is a preset or a config, by default that of the traces."""

    split: Split
    traces: Path
    truth: Path | None = None
    gpu: str | None = None

    def find_truth(self) -> Path | None:
        """The configured file, or NAME.truth.csv beside the traces if it exists."""
        return self.truth or truth_beside(self.traces)

    def elsewhere(self, generations: Iterable[str]) -> dict[str, "WorkloadEntry"]:
        """This program's entries for those other generations that have its traces and their truth.

        They lie in sibling directories: data/ada/lu.tar.xz is the sibling of data/turing/lu.tar.xz.
        """
        siblings = {name: self.traces.parent.parent / name / self.traces.name for name in generations}
        entries = {name: WorkloadEntry(split=self.split, traces=path) for name, path in siblings.items()}
        return {
            name: entry
            for name, entry in entries.items()
            if entry.traces != self.traces and entry.traces.exists() and entry.find_truth()
        }


class ExampleParams(ParamsSection):
    generations: tuple[Name, ...]  # directories beside a workload's own, with its traces and their truth


class SamplingParams(ParamsSection):
    method: MethodName
    target_error_percent: PositiveFloat | None
    seed: NonNegativeInt

    @property
    def target_error(self) -> float:
        return self.target_error_percent or defaults.TARGET_ERROR_PERCENT


class SimulatorParams(ParamsSection):
    name: str
    configs: tuple[Path, ...]
    launch_latency: NonNegativeInt | None


class EvaluationParams(ParamsSection):
    seeds: PositiveInt
    rivals: tuple[MethodName, ...]
    rival_seeds: PositiveInt
    generations: tuple[Name, ...]
    reports: tuple[Split, ...]


class StudyParams(ParamsSection):
    seeds: PositiveInt


class Params(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    workloads: dict[Name, WorkloadEntry]
    examples: ExampleParams
    sampling: SamplingParams
    simulator: SimulatorParams
    evaluation: EvaluationParams
    study: StudyParams
    _source: Path | str = PARAMS_FILE
    _text: str = ""

    def section(self, name: str, settings: type[SectionType]) -> SectionType:
        """A section that has no field here, checked by the class of the package that it belongs to."""
        return _checked(settings, (self.model_extra or {}).get(name), self._source, self._text, name)

    @property
    def label(self) -> "LabelSettings":
        from gcl_sampler.teacher.lessons import LabelSettings

        return self.section("label", LabelSettings)

    @property
    def graph(self) -> "GraphSettings":
        from gcl_sampler.graphs.collect import GraphSettings

        return self.section("graph", GraphSettings)

    @property
    def model(self) -> "ModelSettings":
        from gcl_sampler.training.settings import ModelSettings

        return self.section("model", ModelSettings)

    @property
    def train(self) -> "TrainSettings":
        from gcl_sampler.training.settings import TrainSettings

        return self.section("train", TrainSettings)

    @property
    def calibration(self) -> "CalibrationSettings":
        from gcl_sampler.sampling.calibration import CalibrationSettings

        return self.section("calibration", CalibrationSettings)

    @property
    def validation(self) -> "GateSettings":
        from gcl_sampler.registry.gate import GateSettings

        return self.section("validation", GateSettings)

    def of_split(self, split: Split) -> dict[str, WorkloadEntry]:
        entries = {name: entry for name, entry in self.workloads.items() if entry.split == split}
        if not entries:
            raise InputError(f"no workload has the split `{split}`.", hint="Add one in conf/workloads/.")
        return entries

    def other_generations(self) -> dict[str, WorkloadEntry]:
        """The workloads' traces for `examples.generations`, by names such as `lu.ampere`."""
        return {
            f"{name}.{generation}": other
            for name, entry in self.workloads.items()
            for generation, other in entry.elsewhere(self.examples.generations).items()
        }

    def sections(self, *names: str) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(names))


def check_params(document: object, source: Path | str, text: str = "") -> Params:
    params = _checked(Params, document, source, text)
    params._source, params._text = source, text
    return params


def _checked(
    settings: type[SectionType], document: object, source: Path | str, text: str, *within: str
) -> SectionType:
    """Validate the part of params.yaml that lies under the keys `within`. `text` is the whole file's."""
    try:
        return settings.model_validate(document)
    except ValidationError as error:
        location, cause = first_fault(error)
        keys = (*within, *location)
        place = ".".join(map(str, keys)) or "the file"
        raise InputError(f"{place}: {cause[:1].lower()}{cause[1:]}.", source, _line_of(keys, text)) from None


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
