"""corpus.json: where each workload's traces and truth came from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, read_text

MANIFEST_FILE = "corpus.json"
MAX_MANIFEST_BYTES = 1 << 24

Split = Literal["train", "validation", "test"]


class Traces(BaseModel, frozen=True):
    nvcc: str
    binary_version: int
    launches: int
    tar_sha256: str
    archive_sha256: str


class Truth(BaseModel, frozen=True):
    simulator: str
    config: str
    options: dict[str, str]  # on top of the config's
    simulated_binary_version: int
    # Of the binary and all its options, so that an interrupted run can tell which truth is its own.
    simulator_digest: str
    sha256: str


class Entry(BaseModel, frozen=True):
    generation: str
    program: str
    split: Split
    traces: Traces
    truth: Truth


class Manifest(BaseModel, frozen=True):
    format_version: Literal[1]
    workloads: list[Entry]


def archive_path(data: Path, generation: str, program: str) -> Path:
    return data / generation / f"{program}.tar.xz"


def truth_path(data: Path, generation: str, program: str) -> Path:
    return data / generation / f"{program}.truth.csv"


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_manifest(data: Path) -> list[Entry]:
    path = data / MANIFEST_FILE
    if not path.exists():
        return []
    try:
        return Manifest.model_validate_json(read_text(path, MAX_MANIFEST_BYTES)).workloads
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{part}: " for part in fault["loc"])
        cause = f"is not a corpus manifest that this release reads: {place}{fault['msg']}."
        raise InputError(cause, path, hint="Delete it to start afresh.") from error


def write_manifest(data: Path, entries: Iterable[Entry]) -> None:
    workloads = sorted(entries, key=lambda entry: (entry.generation, entry.program))
    with atomic_write(data / MANIFEST_FILE) as file:
        file.write(Manifest(format_version=1, workloads=workloads).model_dump_json(indent=1) + "\n")
