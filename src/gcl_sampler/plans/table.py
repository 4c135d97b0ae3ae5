"""All that a sampler may know of a workload, as arrays with a row for each launch."""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from gcl_sampler.encoder.prediction import Prediction
from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Traffic
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, require_version

TABLE_FILE = "launches.npz"
# Version 2 adds tables from a profile. Those from traces stay at 1.
TABLE_VERSION = 2
TRAFFIC = np.dtype([(name, "<i8") for name in Traffic._fields])
# All that a profile tells. An extent is 0 where it is unknown, and the first is the product if it is alone.
PROFILED_FACTS = np.dtype(
    [("kernel_id", "<i8"), ("grid", "<u4", (3,)), ("block", "<u4", (3,)), ("measured", "<f8")]
)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_ARRAYS = ("launches", "facts", "traffic", "name_index", "context_index", "behaviour", "embeddings")


@dataclass(frozen=True, eq=False)
class LaunchTable:
    """Rows are the whole launches in order. Skipped ones have none, so `launches` gives each row's number.

    A table from a profile has `PROFILED_FACTS` as its facts, and no traffic, behaviours or embeddings.
    """

    gpu: Gpu
    launch_count: int
    launches: Integers
    facts: NDArray[Any]  # traces.facts.FACTS records
    traffic: NDArray[Any]  # TRAFFIC records, from the L2 model
    name_index: Integers
    context_index: Integers
    behaviour: Integers  # each row's place in `embeddings`
    embeddings: NDArray[np.float32]  # one for each distinct behaviour
    distinct_names: tuple[str, ...]
    distinct_contexts: tuple[str | None, ...]
    opcodes: Mapping[str, int]  # executed warp instructions, over the workload
    encoder_digest: str
    skipped: Mapping[int, str]  # the cause, by launch
    stored_prediction: Prediction | None = None  # read it through `prediction`
    sampler_constants: Mapping[str, float] = field(default_factory=dict)  # fitted for the encoder

    def __len__(self) -> int:
        return len(self.launches)

    @property
    def names(self) -> list[str]:
        return [self.distinct_names[index] for index in self.name_index.tolist()]

    @property
    def profiled(self) -> bool:
        return self.facts.dtype == PROFILED_FACTS

    @property
    def measured(self) -> Floats:
        """Each launch's time or cycles, in a table from a profile."""
        return np.ascontiguousarray(self.facts["measured"])

    @cached_property
    def prediction(self) -> Prediction:
        """Each launch's cycles on the table's GPU, how unsure they are, and their response to designs."""
        if self.stored_prediction is not None:
            return self.stored_prediction
        cycles = self.cycles_on(self.gpu)
        probes = [
            dataclasses.replace(self.gpu, **{name: max(1, int(getattr(self.gpu, name) * factor))})
            for name, factor in (("sm_count", 0.25), ("sm_count", 2), ("threads_per_sm", 0.5))
        ]
        response = np.log([self.cycles_on(probe) / cycles for probe in probes]).T.astype(np.float32)
        return Prediction(cycles, np.full(len(self), 0.1, np.float32), response)

    def cycles_on(self, gpu: Gpu) -> Floats:
        """Each launch's predicted cycles on any GPU."""
        from gcl_sampler.sampling.cost import predict_cost

        return predict_cost(dataclasses.replace(self, gpu=gpu)).cycles

    def extents(self, size: str) -> Integers:
        """Each launch's `grid` or `block`, with 1 for what a profile did not give."""
        return np.asarray(np.maximum(self.facts[size], 1), np.int64)

    @cached_property
    def traces_digest(self) -> str:
        """Of every whole launch's text, however it is stored, or of all that a profile says of them."""
        if self.profiled:
            digest = xxhash.xxh3_128(json.dumps(self.distinct_names).encode())
            for array in (self.facts, self.name_index.astype("<i8")):
                digest.update(array.tobytes())
            return digest.hexdigest()
        return xxhash.xxh3_128_hexdigest(
            self.facts["digest"].tobytes() + self.launches.astype("<i8").tobytes()
        )

    @property
    def block_counts(self) -> Integers:
        counts: Integers = self.extents("grid").prod(axis=1)
        return counts

    @property
    def block_threads(self) -> Integers:
        threads: Integers = self.extents("block").prod(axis=1)
        return threads

    def rows(self, launches: Any) -> Integers:
        """The rows of these launch numbers, none of them skipped."""
        return np.asarray(np.searchsorted(self.launches, launches), np.int64)

    def without(self, causes: Mapping[int, str]) -> "LaunchTable":
        """The table with these further launches skipped."""
        kept = ~np.isin(self.launches, list(causes))
        per_launch = {name: getattr(self, name)[kept] for name in _ARRAYS if name != "embeddings"}
        used, per_launch["behaviour"] = np.unique(per_launch["behaviour"], return_inverse=True)
        skipped = dict(sorted({**self.skipped, **causes}.items()))
        if self.stored_prediction is not None:
            per_launch["stored_prediction"] = self.stored_prediction.take(kept)
        return dataclasses.replace(self, embeddings=self.embeddings[used], skipped=skipped, **per_launch)

    def save(self, directory: Path) -> None:
        description = {
            "format_version": TABLE_VERSION if self.profiled else 1,
            "gpu": dataclasses.asdict(self.gpu),
            "launch_count": self.launch_count,
            "distinct_names": self.distinct_names,
            "distinct_contexts": self.distinct_contexts,
            "opcodes": dict(self.opcodes),
            "encoder_digest": self.encoder_digest,
            "skipped": list(self.skipped.items()),
        }
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
        # Not np.savez_compressed: its level is several times slower, for little gain here.
        with (
            atomic_write(directory / TABLE_FILE, "wb") as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    @classmethod
    def load(cls, directory: Path) -> "LaunchTable":
        path = directory / TABLE_FILE
        hint = "Run `gcl-sampler sample` again."
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                description = json.loads(stored["description"].tobytes())
                require_version(description.get("format_version"), TABLE_VERSION, "a launch table", path)
                return cls(
                    gpu=Gpu(**description["gpu"]),
                    launch_count=description["launch_count"],
                    distinct_names=tuple(description["distinct_names"]),
                    distinct_contexts=tuple(description["distinct_contexts"]),
                    opcodes=description["opcodes"],
                    encoder_digest=description["encoder_digest"],
                    skipped=dict(description["skipped"]),
                    **{name: stored[name] for name in _ARRAYS},
                )
        except OSError as error:
            raise InputError(f"cannot read: {error.strerror or error}.", path, hint=hint) from error
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError("is damaged, or is not a launch table.", path, hint=hint) from error
