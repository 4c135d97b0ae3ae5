"""manifest.json: how each truth was made, and from which traces."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from gcl_sampler.corpus.manifest import TruthOrigin, load_manifest, save_manifest
from gcl_sampler.corpus.suite.fingerprint import Fingerprint

_MANIFEST_FILE = "manifest.json"


class SuiteEntry(BaseModel, frozen=True):
    """One program on one design, with its compiler's version and the CPU seconds that its truth took."""

    design: str
    program: str
    nvcc: str
    traces: Fingerprint
    truth: TruthOrigin
    simulation_cpu_s: int

    @property
    def name(self) -> str:
        return f"{self.design}/{self.program}"


class SuiteManifest(BaseModel, frozen=True):
    """The contents of suite/manifest.json."""

    format_version: Literal[1]
    workloads: list[SuiteEntry]


def read_suite_manifest(root: Path) -> dict[str, SuiteEntry]:
    """The manifest's entries, by the name of their case."""
    manifest = load_manifest(root / _MANIFEST_FILE, SuiteManifest, "a suite manifest")
    return {entry.name: entry for entry in manifest.workloads} if manifest else {}


def write_suite_manifest(root: Path, entries: Iterable[SuiteEntry]) -> None:
    save_manifest(root / _MANIFEST_FILE, SuiteManifest(format_version=1, workloads=list(entries)))
