"""The study file: workloads, designs, and options that apply to all of them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcl_sampler.gpu import PRESETS
from gcl_sampler.studies.options import (
    DESIGN_KEYS,
    STUDY_KEYS,
    WORKLOAD_KEYS,
    existing_path,
    keyed,
    read_options,
)
from gcl_sampler.studies.suites import find_workloads
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import text_digest
from gcl_sampler.support.located_yaml import YamlValue, read_yaml

MAX_NAME_LENGTH = 400
MAX_PAIRS = 100_000  # of a workload and a design
_SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}")
_CONFIG_NAME = re.compile(r"\w+(-\w+)*-SASS(-\w+)*")
_EXAMPLES = {
    "workloads": "{bfs: traces/bfs}",
    "designs": "{stock: {gpu: turing}, gto: {configs: [gto.config]}}",
}


@dataclass(frozen=True)
class NamedEntry:
    """A workload or a design. `place` is where the file defines it, for messages."""

    name: str
    options: Mapping[str, Any]
    place: YamlValue

    @property
    def file_name(self) -> str:
        """The name if it is safe in a path, and otherwise a safe one that no other name gets."""
        if _SAFE_NAME.fullmatch(self.name):
            return self.name
        words = re.findall(r"[A-Za-z0-9]+", self.name)
        return f"{'-'.join(words)[:54].strip('-') or 'x'}-{text_digest(self.name)[:8]}"


@dataclass(frozen=True)
class StudyFile:
    """The first design is the baseline. A workload's options include its `traces`."""

    path: Path
    options: Mapping[str, Any]
    workloads: tuple[NamedEntry, ...]
    designs: tuple[NamedEntry, ...]
    gpu_place: YamlValue | None  # of the top level's `gpu`


def read_study_file(path: Path) -> StudyFile:
    """Check all that can be checked without reading a trace or starting a simulator."""
    values = keyed(read_yaml(path), "a study", ("workloads", "designs", *STUDY_KEYS))
    for key, example in _EXAMPLES.items():
        if key not in values or values[key].is_empty:
            line = values[key].line if key in values else None
            raise InputError(f"has no {key}.", path, line, f"Add them, as in `{key}: {example}`.")
    workloads, designs = values.pop("workloads"), values.pop("designs")
    study = StudyFile(
        path,
        read_options(values.items()),
        _distinct(_workloads(workloads), "workload"),
        _distinct(_designs(designs), "design"),
        values.get("gpu"),
    )
    if len(study.workloads) * len(study.designs) > MAX_PAIRS:
        raise InputError(f"has more than {MAX_PAIRS:,} pairs of a workload and a design.", path)
    return study


def _named_values(section: YamlValue, what: str) -> Iterator[tuple[YamlValue | None, YamlValue]]:
    """A section is a mapping, or a list of bare values and small mappings."""
    for item in section.items():
        if item.is_mapping:
            yield from item.entries(what)
        else:
            yield None, item


def _workloads(section: YamlValue) -> Iterator[NamedEntry]:
    for key, value in _named_values(section, "workloads"):
        name = key.text("a workload's name") if key else None
        values = (
            keyed(value, f"the workload {name}", WORKLOAD_KEYS) if value.is_mapping else {"traces": value}
        )
        if "traces" not in values:
            raise value.error(f"the workload {name} has no `traces`.")
        found = find_workloads(existing_path(values.pop("traces"), "the path of the traces"))
        options = read_options(values.items())
        if "profile" in options and len(found) > 1:
            raise value.error(f"{name} holds {len(found):,} workloads, but a profile is of one.")
        for own_name, traces in found.items():
            full_name = own_name if name is None else name if len(found) == 1 else f"{name}/{own_name}"
            yield NamedEntry(full_name, {**options, "traces": traces}, key or value)


def _designs(section: YamlValue) -> Iterator[NamedEntry]:
    for key, value in _named_values(section, "designs"):
        name = (key or value).text("a design's name")
        if name in (*DESIGN_KEYS, "config", "name"):
            hint = "Write each design as `NAME: {gpu: turing}`, or indent its keys below its name."
            raise (key or value).error(f"`{name}` stands where a design's name should.", hint)
        if value.is_mapping and not value.is_empty:
            values = keyed(value, f"the design {name}", DESIGN_KEYS)
        elif not value.is_empty:
            values = {_meaning_of(value, name): value}
        else:
            values = {}
        if key and "gpu" not in values and not values.keys() - {"binary", "simulator"} and _names_a_gpu(name):
            values["gpu"] = key
        yield NamedEntry(name, read_options(values.items()), key or value)


def _meaning_of(value: YamlValue, design: str) -> str:
    """A design written without keys is a GPU's name, or config files."""
    if value.is_list:
        return "configs"
    text = value.text(f"the design {design}")
    return "configs" if "/" in text or text.endswith(".config") else "gpu"


def _names_a_gpu(name: str) -> bool:
    return name.lower() in PRESETS or bool(_CONFIG_NAME.fullmatch(name))


def _distinct(entries: Iterable[NamedEntry], what: str) -> tuple[NamedEntry, ...]:
    """Names that differ only in letter case would share their files on some systems."""
    seen: dict[str, NamedEntry] = {}
    for entry in entries:
        if len(entry.name) > MAX_NAME_LENGTH or not entry.name.isprintable():
            cause = f"the name {entry.name[:60]!r} must be one line of up to {MAX_NAME_LENGTH} characters."
            raise entry.place.error(cause)
        if (first := seen.setdefault(entry.file_name.lower(), entry)) is not entry:
            raise entry.place.error(
                f"the {what} {entry.name} has the same name as the one on line {first.place.line}."
            )
    return tuple(seen.values())
