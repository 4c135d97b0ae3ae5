"""corpus.json: where each workload's traces and truth came from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, read_text

MANIFEST_FILE = "corpus.json"
MAX_MANIFEST_BYTES = 1 << 24

Split = Literal["train", "validation", "test"]
Document = TypeVar("Document", bound=BaseModel)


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

    @property
    def name(self) -> str:
        return f"{self.generation}/{self.program}"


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
    manifest = read_document(data / MANIFEST_FILE, Manifest, "a corpus manifest")
    return manifest.workloads if manifest else []


def write_manifest(data: Path, entries: Iterable[Entry]) -> None:
    write_document(data / MANIFEST_FILE, Manifest(format_version=1, workloads=list(entries)))


def read_document(path: Path, model: type[Document], what: str) -> Document | None:
    """A manifest of either kind, or None if there is none yet."""
    if not path.exists():
        return None
    try:
        return model.model_validate_json(read_text(path, MAX_MANIFEST_BYTES))
    except ValidationError as error:
        cause = f"is not {what} that this release reads: {first_fault(error)}."
        raise InputError(cause, path, hint="Delete it to start afresh.") from error


def write_document(path: Path, document: BaseModel) -> None:
    with atomic_write(path) as file:
        file.write(document.model_dump_json(indent=1) + "\n")


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return "".join(f"{part}: " for part in fault["loc"]) + fault["msg"]
