"""Each launch's embedding, predicted cycles, novelty and nearest known kernels, as a table."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.plans import LaunchTable
from gcl_sampler.registry import resolve_encoder
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.support.outputs import check_output, output_path, table_starting_with
from gcl_sampler.support.tables import write_table
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import Workload, open_workload
from gcl_sampler.workflows.analyse import GpuChoice, analyse

FORMAT_VERSION = 1
_FIRST_COLUMNS = ("launch", "name", "predicted_cycles", "uncertainty_percent", "novelty")
_BYTES_PER_WRITE = 1 << 24


@dataclass(frozen=True, eq=False)
class Embeddings:
    """What `embed` finds, as arrays with a row for each undamaged launch."""

    launch: NDArray[np.int64]
    """The launch's number."""
    name: NDArray[np.object_]
    """Its kernel's name."""
    embedding: NDArray[np.float32]
    predicted_cycles: NDArray[np.float64]
    uncertainty_percent: NDArray[np.float64]
    """The error that the encoder expects of the predicted cycles."""
    novelty: NDArray[np.float64]
    """The distance from the training data. Above 1 is far."""
    nearest: NDArray[np.object_]
    """The nearest training kernels as `program/kernel`, with the nearest first."""
    distance: NDArray[np.float64]
    """The distance to each of those kernels."""
    encoder_digest: str

    def __len__(self) -> int:
        return len(self.launch)

    @classmethod
    def of(cls, table: LaunchTable, encoder: Encoder, neighbours: int = defaults.NEIGHBOURS) -> "Embeddings":
        names, distances = encoder.nearest(table.embeddings, neighbours)
        return cls(
            launch=table.launches,
            name=np.array(table.distinct_names, object)[table.name_index],
            embedding=table.embeddings[table.behaviour],
            predicted_cycles=table.prediction.cycles,
            uncertainty_percent=100 * table.prediction.deviation.astype(np.float64),
            novelty=encoder.novelty(table.embeddings).astype(np.float64)[table.behaviour],
            nearest=np.array(names, object)[table.behaviour],
            distance=np.asarray(distances, np.float64)[table.behaviour],
            encoder_digest=encoder.digest,
        )


@one_library_thread()
def embed(
    traces: Path | str,
    output: Path | str | None = None,
    *,
    encoder: Path | str | None = None,
    gpu: GpuChoice = None,
    neighbours: int = defaults.NEIGHBOURS,
    skip_damaged: bool = False,
    jobs: int | None = None,
) -> Embeddings:
    """Embed every launch, predict its cycles, and find the training kernels that it resembles.

    `output` is written as NumPy's archive if its name ends in `.npz`, and as CSV otherwise.
    `encoder` is an ONNX file or a `models:/` URI; by default it is the released one.
    """
    if neighbours < 1:
        raise InputError(f"the number of neighbours is {neighbours}, but must be at least 1.")
    path = None if output is None else output_path(output)
    workload = open_workload(traces)
    if path is not None:
        _check_output(path, workload, [choice for choice in (encoder, gpu) if isinstance(choice, Path | str)])
    loaded = load_encoder(None if encoder is None else resolve_encoder(str(encoder)))
    table = analyse(workload, loaded, gpu, skip_damaged=skip_damaged, jobs=jobs)
    embeddings = Embeddings.of(table, loaded, neighbours)
    if path is not None:
        (_write_archive if _is_archive_name(path) else _write_csv)(embeddings, path)
    return embeddings


def _is_archive_name(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _check_output(path: Path, workload: Workload, inputs: list[Path | str]) -> None:
    if path.is_dir():
        raise InputError("is a directory, but embeddings are written to a file.", path)
    is_ours = _is_our_archive if _is_archive_name(path) else table_starting_with(*_FIRST_COLUMNS)
    check_output(path, is_ours, [workload.path, *inputs])
    if path.suffix.lower() not in ("", ".csv", ".npz"):
        raise InputError("names a format that embeddings are not written in.", path, hint="Use .csv or .npz.")


def _is_our_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {f"{name}.npy" for name in (*_FIRST_COLUMNS, "encoder_digest")} <= set(archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def _write_csv(found: Embeddings, path: Path) -> None:
    ranks = range(1, found.nearest.shape[1] + 1)
    columns = [
        *_FIRST_COLUMNS,
        *(f"{column}_{rank}" for rank in ranks for column in ("nearest", "distance")),
        *(f"embedding_{index}" for index in range(found.embedding.shape[1])),
    ]
    write_table(path, columns, _csv_rows(found))


def _csv_rows(found: Embeddings) -> Iterator[list[object]]:
    for row in range(len(found)):
        cells: list[object] = [int(found.launch[row]), found.name[row]]
        cells += [round(float(getattr(found, column)[row]), 4) for column in _FIRST_COLUMNS[2:]]
        for name, distance in zip(found.nearest[row], found.distance[row].tolist(), strict=True):
            cells += [name, round(distance, 4)]
        # NumPy's own numbers print as the shortest text that reads back to the same 32 bits.
        yield [*cells, *found.embedding[row]]


def _write_archive(found: Embeddings, path: Path) -> None:
    arrays = {**vars(found), "format_version": FORMAT_VERSION}
    with (
        atomic_write(path, "wb") as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_array(member, np.asarray(array))


def _write_array(member: Any, array: NDArray[Any]) -> None:
    """Write one array in NumPy's format.

    Text is stored at a fixed width, which needs no pickle. It is padded piece by piece to save memory.
    """
    if array.dtype != object:
        np.lib.format.write_array(member, array, allow_pickle=False)
        return
    texts = array.ravel()
    dtype = np.dtype(f"<U{max([1, *map(len, set(texts))])}")
    header = {"descr": dtype.str, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(member, header)
    step = max(1, _BYTES_PER_WRITE // dtype.itemsize)
    for start in range(0, len(texts), step):
        member.write(texts[start : start + step].astype(dtype).tobytes())
