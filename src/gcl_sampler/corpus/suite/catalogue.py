"""programs.toml, which lists the suite's programs and designs, and where their files lie."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from gcl_sampler.corpus.manifest import MAX_LISTING_BYTES, Split
from gcl_sampler.support.documents import validated
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text

CATALOGUE_FILE = "programs.toml"
SPLITS: tuple[Split, ...] = get_args(Split)


class _ListedProgram(BaseModel, frozen=True, extra="forbid"):
    split: Split
    small: str = ""


class _ListedDesign(BaseModel, frozen=True, extra="forbid"):
    generation: Literal["turing", "ampere", "ada"]
    config: Path | None = None
    programs: list[str] | None = None


class _Catalogue(BaseModel, frozen=True, extra="forbid"):
    programs: dict[str, _ListedProgram]
    designs: dict[str, _ListedDesign]


@dataclass(frozen=True)
class SuiteCase:
    """One program on one design. The designs of a generation share its traces."""

    root: Path
    program: str
    split: Split
    small_arguments: tuple[str, ...]
    design: str
    generation: str
    config: Path | None  # the options in which the design differs from its generation's stock config

    @property
    def name(self) -> str:
        return f"{self.design}/{self.program}"

    @property
    def source(self) -> Path:
        return self.root / "programs" / f"{self.program}.cu"

    @property
    def traces(self) -> Path:
        return self.root / "traces" / self.generation / self.program

    @property
    def truth(self) -> Path:
        return self.root / "truth" / self.design / f"{self.program}.csv"


def read_cases(root: Path, programs: Collection[str] = (), design: str | None = None) -> list[SuiteCase]:
    """The cases of these programs on this design, or of all. They come by design, and then by split."""
    path = root / CATALOGUE_FILE
    catalogue = _read_catalogue(path)
    by_split = sorted(catalogue.programs.items(), key=lambda item: SPLITS.index(item[1].split))
    cases = [
        SuiteCase(
            root,
            name,
            program.split,
            tuple(program.small.split()),
            design_name,
            gpu.generation,
            gpu.config and root / gpu.config,
        )
        for design_name, gpu in catalogue.designs.items()
        for name, program in by_split
        if design in (None, design_name) and (gpu.programs is None or name in gpu.programs)
    ]
    if design is not None:
        _require_known([design], catalogue.designs, "design", path)
    _require_known(programs, {case.program for case in cases}, f"{design or 'such'} program", path)
    return [case for case in cases if not programs or case.program in programs]


def _read_catalogue(path: Path) -> _Catalogue:
    try:
        document = tomllib.loads(read_text(path, MAX_LISTING_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not TOML: {error}.", path) from error
    catalogue = validated(_Catalogue, document, "a list of programs and designs", path)
    for design in catalogue.designs.values():
        _require_known(design.programs or (), catalogue.programs, "such program", path)
    return catalogue


def _require_known(names: Collection[str], known: Collection[str], what: str, path: Path) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"has no {what}: {name}.", path, hint=f"It has {', '.join(sorted(known))}.")
