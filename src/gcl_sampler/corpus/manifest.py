"""corpus.json: where each workload's traces and truth came from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from gcl_sampler.support.documents import Model, read_document, validated
from gcl_sampler.support.files import atomic_write

_MANIFEST_FILE = "corpus.json"
MAX_LISTING_BYTES = 1 << 24

Split = Literal["train", "validation", "test"]


class BundledTraces(BaseModel, frozen=True):
    """A workload's archive: the compiler's version, and the SHA-256 before and after compression."""

    nvcc: str
    binary_version: int
    launches: int
    tar_sha256: str
    archive_sha256: str


class TruthOrigin(BaseModel, frozen=True):
    """How a truth file was made, and its SHA-256.

    `simulator` is the version that Accel-Sim printed, and `options` were set on top of the stock `config`.
    `simulated_binary_version` is the SM version that the simulator was told. `simulator_digest` covers the
    binary and all its options, so that a later run can tell whether the truth is still its own.
    """

    simulator: str
    config: str
    options: dict[str, str]
    simulated_binary_version: int
    simulator_digest: str
    sha256: str


class CorpusEntry(BaseModel, frozen=True):
    """One program on one GPU generation."""

    generation: str
    program: str
    split: Split
    traces: BundledTraces
    truth: TruthOrigin

    @property
    def name(self) -> str:
        return f"{self.generation}/{self.program}"


class CorpusManifest(BaseModel, frozen=True):
    """The contents of data/corpus.json."""

    format_version: Literal[1]
    workloads: list[CorpusEntry]


def archive_path(data: Path, generation: str, program: str) -> Path:
    return data / generation / f"{program}.tar.xz"


def truth_path(data: Path, generation: str, program: str) -> Path:
    return data / generation / f"{program}.truth.csv"


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_corpus_manifest(data: Path) -> list[CorpusEntry]:
    manifest = load_manifest(data / _MANIFEST_FILE, CorpusManifest, "a corpus manifest")
    return manifest.workloads if manifest else []


def write_corpus_manifest(data: Path, entries: Iterable[CorpusEntry]) -> None:
    save_manifest(data / _MANIFEST_FILE, CorpusManifest(format_version=1, workloads=list(entries)))


def load_manifest(path: Path, model: type[Model], what: str) -> Model | None:
    """The corpus's or the suite's manifest, or None if there is none yet."""
    if not path.exists():
        return None
    return validated(model, read_document(path, what, 1, MAX_LISTING_BYTES), what, path)


def save_manifest(path: Path, manifest: BaseModel) -> None:
    with atomic_write(path) as file:
        file.write(manifest.model_dump_json(indent=1) + "\n")
