"""manifest.json: how each truth was made, and from which traces."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from gcl_sampler.corpus.manifest import Truth, read_document, write_document
from gcl_sampler.corpus.suite.fingerprint import Fingerprint

MANIFEST_FILE = "manifest.json"


class Record(BaseModel, frozen=True):
    design: str
    program: str
    nvcc: str
    traces: Fingerprint
    truth: Truth
    simulation_cpu_s: int

    @property
    def name(self) -> str:
        return f"{self.design}/{self.program}"


class SuiteManifest(BaseModel, frozen=True):
    format_version: Literal[1]
    workloads: list[Record]


def read_records(root: Path) -> dict[str, Record]:
    """The manifest's records, by the name of their case."""
    manifest = read_document(root / MANIFEST_FILE, SuiteManifest, "a suite manifest")
    return {record.name: record for record in manifest.workloads} if manifest else {}


def write_records(root: Path, records: Iterable[Record]) -> None:
    write_document(root / MANIFEST_FILE, SuiteManifest(format_version=1, workloads=list(records)))
