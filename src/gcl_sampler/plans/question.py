"""The question that a set of results answers, and how two such questions differ."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from gcl_sampler.gpu import Gpu

BASELINE = ""
"""The name of the design that is not a sweep."""

_SHOWN_DIGITS = 8


class Question(BaseModel):
    """What was simulated, on what, and how. The first release recorded none of the optional digests."""

    model_config = ConfigDict(frozen=True)

    traces_digest: str
    samples_digest: str | None = None
    simulator: str
    build_digest: str | None = None  # of the simulator's program
    gpu: Gpu
    gpu_label: str | None = None  # as the user chose it, such as "turing + half-l2.config"
    configs: tuple[str, ...]
    options_digest: str | None = None  # of all that the configs set, but for the launch latency
    launch_latency: int | None
    clock_mhz: float | None = None
    primed: bool
    shrink: bool = False
    full: bool = False  # every launch was simulated whole and in order

    @property
    def gpu_name(self) -> str:
        return self.gpu_label or " + ".join(map(config_label, self.gpu.name.split(", ")))

    @property
    def setup(self) -> str:
        """Such as "accel-sim on turing, launch latency 0, primed"."""
        details = [f"{self.simulator} on {self.gpu_name}"]
        if self.launch_latency is not None:
            details.append(f"launch latency {self.launch_latency:,}")
        details.append("in order" if self.full else "primed" if self.primed else "not primed")
        return ", ".join(details + ["shrunk"] * self.shrink)

    def as_question(self) -> "Question":
        """A plain `Question`, without the fields of a subclass."""
        return Question(**{name: getattr(self, name) for name in Question.model_fields})

    def as_json(self) -> dict[str, object]:
        return self.as_question().model_dump() | {"gpu_label": self.gpu_name}


def config_label(path: Path | str) -> str:
    """A config's file name. Stock configs are all called gpgpusim.config, so they keep their directory."""
    parts = Path(path).parts
    return "/".join(parts[-2:] if parts[-1:] == ("gpgpusim.config",) else parts[-1:])


class Aspect(StrEnum):
    TRACES = "traces"
    SAMPLES = "samples"
    SIMULATOR = "simulator"
    BUILD = "simulator's build"
    GPU = "GPU"
    CLOCK = "clock"
    LAUNCH_LATENCY = "launch latency"
    PRIMING = "priming"
    SHRINKING = "shrinking"


class Difference(NamedTuple):
    aspect: Aspect
    value: str
    reference: str

    def __str__(self) -> str:
        return f"{self.aspect} ({self.value} against {self.reference})"


def listed(found: Sequence[Difference]) -> str:
    *others, last = map(str, found)
    return f"{', '.join(others)} and {last}" if others else last


def differences(question: Question, reference: Question) -> list[Difference]:
    """Every aspect in which the two differ. An aspect that only one of them recorded is left out."""
    return [
        Difference(aspect, value, other)
        for aspect, value, other in _aspects(question, reference)
        if value is not None and other is not None and value != other
    ]


def _aspects(one: Question, other: Question) -> Iterator[tuple[Aspect, str | None, str | None]]:
    yield Aspect.TRACES, _short(one.traces_digest), _short(other.traces_digest)
    if one.traces_digest == other.traces_digest:
        yield Aspect.SAMPLES, _short(one.samples_digest), _short(other.samples_digest)
    yield Aspect.SIMULATOR, one.simulator, other.simulator
    if one.simulator == other.simulator:
        yield Aspect.BUILD, _short(one.build_digest), _short(other.build_digest)
    yield Aspect.GPU, *_gpus(one, other)
    yield Aspect.CLOCK, _amount(one.clock_mhz, "MHz"), _amount(other.clock_mhz, "MHz")
    yield (
        Aspect.LAUNCH_LATENCY,
        _amount(one.launch_latency, "cycles"),
        _amount(other.launch_latency, "cycles"),
    )
    yield Aspect.PRIMING, _switch(one.primed), _switch(other.primed)
    yield Aspect.SHRINKING, _switch(one.shrink), _switch(other.shrink)


def _gpus(one: Question, other: Question) -> tuple[str | None, str | None]:
    """Compare the options where possible, since one GPU may have two names and a file may be edited."""
    if one.simulator != other.simulator or None in (one.options_digest, other.options_digest):
        return one.gpu_name, other.gpu_name
    if one.options_digest == other.options_digest:
        return None, None
    if one.gpu_name == other.gpu_name:
        return f"{one.gpu_name} with other options", other.gpu_name
    return one.gpu_name, other.gpu_name


def _short(digest: str | None) -> str | None:
    return digest and digest[:_SHOWN_DIGITS]


def _amount(value: float | None, unit: str) -> str | None:
    return None if value is None else f"{value:,.10g} {unit}"


def _switch(on: bool) -> str:
    return "on" if on else "off"
