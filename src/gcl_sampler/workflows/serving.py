"""The registered model's `python_function` flavour: trace text in, embeddings and predicted cycles out.

A request is only ever text. Nothing in it is opened as a path, unpacked, or kept in a cache.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.gpu import PRESETS, Gpu, gpu_for_binary_version
from gcl_sampler.registry.packaging import (
    EMBEDDING_COLUMN,
    GPU_PARAMETER,
    NUMBER_COLUMNS,
    TRACE_COLUMN,
    refusal,
)
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import CHUNK_BYTES
from gcl_sampler.traces import Launch, Workload, read_header
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.embed import Embeddings

MAX_ROWS = 10_000
MAX_CHARACTERS = 128 << 20


@dataclass(frozen=True)
class _RequestText:
    """One row's trace, as a `TraceFile`."""

    name: str
    text: str

    def identity(self) -> str:
        return self.name

    def chunks(self) -> Iterator[bytes]:
        for start in range(0, len(self.text), CHUNK_BYTES):
            yield self.text[start : start + CHUNK_BYTES].encode(errors="replace")


@dataclass(frozen=True)
class ServedEncoder:
    encoder: Encoder

    def predict(self, frame: Any, params: Mapping[str, Any] | None = None) -> Any:
        """A row for each of the frame's, which are taken as one program's launches in order.

        The order matters to the cycles alone, since a launch finds in the L2 what earlier ones left there.
        """
        try:
            files = _files(frame[TRACE_COLUMN].tolist())
            rows: dict[int, dict[str, Any]] = {}
            for gpu, places in _by_gpu(files, (params or {}).get(GPU_PARAMETER)).items():
                rows.update(zip(places, self._embed([files[place] for place in places], gpu), strict=True))
        except InputError as error:
            raise refusal(error.located_cause) from None
        ordered = [rows[place] for place in range(len(files))]
        return pandas.DataFrame(ordered, frame.index, [EMBEDDING_COLUMN, *NUMBER_COLUMNS])

    def _embed(self, files: list[_RequestText], gpu: Gpu) -> Iterator[dict[str, Any]]:
        table = analyse(Workload(Path("request"), files), self.encoder, gpu, jobs=1, cache=False)
        found = Embeddings.of(table, self.encoder, neighbours=1)
        for row in range(len(found)):
            numbers = {column: float(getattr(found, column)[row]) for column in NUMBER_COLUMNS}
            yield {EMBEDDING_COLUMN: found.embedding[row].tolist(), **numbers}


def _files(texts: list[object]) -> list[_RequestText]:
    if len(texts) > MAX_ROWS:
        raise InputError(f"the request has {len(texts):,} rows, and the limit is {MAX_ROWS:,}.")
    files = []
    for row, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError("is not a trace's text.", f"row {row}")
        files.append(_RequestText(f"row {row}", text))
    if sum(len(file.text) for file in files) > MAX_CHARACTERS:
        raise InputError(f"the request's traces are larger than the limit of {MAX_CHARACTERS >> 20} MiB.")
    return files


def _by_gpu(files: list[_RequestText], preset: str | None) -> dict[Gpu, list[int]]:
    """The rows for each GPU: the preset that was asked for, or each trace's own generation."""
    if preset and preset.lower() not in PRESETS:
        raise InputError(f"the parameter `{GPU_PARAMETER}` must be one of {', '.join(PRESETS)}.")
    places: dict[Gpu, list[int]] = {}
    for place, file in enumerate(files):
        traced = gpu_for_binary_version(read_header(Launch(place + 1, file)).binary_version)
        places.setdefault(PRESETS[preset.lower()] if preset else traced, []).append(place)
    return places


def _load_pyfunc(path: str) -> ServedEncoder:
    """MLflow calls this by name, with the model's own ONNX file."""
    return ServedEncoder(load_encoder(Path(path)))
