"""All that a sampler may know of a workload, as arrays with a row for each launch."""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from gcl_sampler.encoder.bounds import Bounds
from gcl_sampler.encoder.demands import demands_of
from gcl_sampler.encoder.onnx_encoder import Encoder, released_encoder
from gcl_sampler.encoder.prediction import Prediction
from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.machine import Machine
from gcl_sampler.gpu.parameters import parameters_of
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, require_version
from gcl_sampler.traces.counts import TRAFFIC as TRAFFIC
from gcl_sampler.traces.counts import LaunchCounts, constant_dram_traffic
from gcl_sampler.traces.facts import upgrade_facts

TABLE_FILE = "launches.npz"
# Version 2 adds tables from a profile, which stay at 2. Version 3 adds the prediction and what it needs.
TABLE_VERSION = 3
_PROFILED_VERSION = 2
# All that a profile tells. An extent is 0 where it is unknown, and the first is the product if it is alone.
PROFILED_FACTS = np.dtype(
    [("kernel_id", "<i8"), ("grid", "<u4", (3,)), ("block", "<u4", (3,)), ("measured", "<f8")]
)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_ARRAYS = ("launches", "facts", "traffic", "name_index", "context_index", "behaviour", "embeddings")
_OPTIONAL_ARRAYS = ("dram_traffic", "predictor_embeddings")
_BY_BEHAVIOUR = ("embeddings", "predictor_embeddings")
_ROWS_PER_BATCH = 1 << 14


@dataclass(frozen=True, eq=False)
class LaunchTable:
    """Rows are the whole launches in order. Skipped ones have none, so `launches` gives each row's number.

    A table from a profile has `PROFILED_FACTS` as its facts, and no traffic, behaviours or embeddings.

    The predictor is the encoder that predicts the cycles. It is the one that made `embeddings`, unless that
    one cannot predict. Then it is the released encoder, whose own embeddings are `predictor_embeddings`.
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
    sampler_constants: Mapping[str, float] = field(default_factory=dict)  # fitted for the predictor
    dram_traffic: NDArray[Any] | None = None  # DRAM_TRAFFIC records, for other sizes of L2
    predictor_digest: str = ""
    predictor_embeddings: NDArray[np.float32] | None = None
    predictor: Encoder | None = None  # it is not stored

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
    def counts(self) -> LaunchCounts:
        dram_traffic = constant_dram_traffic(self.traffic) if self.dram_traffic is None else self.dram_traffic
        return LaunchCounts(self.gpu, self.facts, self.traffic, dram_traffic)

    @cached_property
    def prediction(self) -> Prediction:
        """Each launch's cycles on the table's GPU, how unsure they are, and their response to designs.

        For a version 1 table, the released encoder predicts them from the counts alone.
        """
        return self.stored_prediction or self._predict(self.gpu, with_response=True)

    def cycles_on(self, gpu: Gpu | Machine) -> Floats:
        """Each launch's predicted cycles on any GPU.

        A stored table does not hold its predictor. If that was not the released encoder, the released one
        says from the counts alone by what factor the stored cycles change.
        """
        cycles = self._predict(gpu).cycles
        if self.stored_prediction and (self.predictor or released_encoder()).digest != self.predictor_digest:
            cycles *= self.stored_prediction.cycles / self._predict(self.gpu).cycles
        return cycles

    def _predict(self, gpu: Gpu | Machine, with_response: bool = False) -> Prediction:
        encoder, behaviour = self.predictor or released_encoder(), self.behaviour
        embeddings = self.embeddings if self.predictor_embeddings is None else self.predictor_embeddings
        if encoder.digest != self.predictor_digest:
            embeddings, behaviour = (
                np.zeros((1, encoder.embedding_size), np.float32),
                np.zeros_like(behaviour),
            )
        return encoder.predict(self.counts, embeddings, behaviour, parameters_of(gpu), with_response)

    def bounds(self) -> dict[str, Floats]:
        """The cycles that each resource alone would need, by the names of `encoder.bounds.BOUND_PARTS`."""
        batches = [bounds.by_name for bounds in self._bounds_in_batches()]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def bound_shares(self) -> NDArray[np.float32]:
        """[launches, `encoder.bounds.PARTS`]: each part of those bounds, over `analytic_cycles`."""
        return np.concatenate([bounds.shares for bounds in self._bounds_in_batches()])

    def analytic_cycles(self) -> Floats:
        """What those bounds predict without any learning."""
        return np.concatenate([bounds.cycles for bounds in self._bounds_in_batches()])

    def _bounds_in_batches(self) -> Iterator[Bounds]:
        gpu = parameters_of(self.gpu)
        for start in range(0, max(len(self), 1), _ROWS_PER_BATCH):
            yield Bounds(demands_of(self.counts.take(slice(start, start + _ROWS_PER_BATCH))), gpu)

    def _arrays(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in (*_ARRAYS, *_OPTIONAL_ARRAYS)}
        return {name: array for name, array in arrays.items() if array is not None}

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
        used, behaviour = np.unique(self.behaviour[kept], return_inverse=True)
        changes = {
            name: array[used if name in _BY_BEHAVIOUR else kept] for name, array in self._arrays().items()
        }
        changes["behaviour"] = behaviour
        changes["stored_prediction"] = self.stored_prediction and self.stored_prediction.take(kept)
        return dataclasses.replace(self, skipped=dict(sorted({**self.skipped, **causes}.items())), **changes)

    def save(self, directory: Path) -> None:
        description = {
            "format_version": _PROFILED_VERSION if self.profiled else TABLE_VERSION,
            "gpu": dataclasses.asdict(self.gpu),
            "launch_count": self.launch_count,
            "distinct_names": self.distinct_names,
            "distinct_contexts": self.distinct_contexts,
            "opcodes": dict(self.opcodes),
            "encoder_digest": self.encoder_digest,
            "skipped": list(self.skipped.items()),
            "predictor_digest": self.predictor_digest,
            "sampler_constants": dict(self.sampler_constants),
        }
        arrays = self._arrays() | (self.stored_prediction._asdict() if self.stored_prediction else {})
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
                arrays = {name: stored[name] for name in _ARRAYS}
                arrays |= {name: stored[name] for name in _OPTIONAL_ARRAYS if name in stored}
                if description["format_version"] == 1:
                    arrays["facts"] = upgrade_facts(arrays["facts"])
                if "cycles" in stored:
                    arrays["stored_prediction"] = Prediction(*(stored[name] for name in Prediction._fields))
                return cls(
                    gpu=Gpu(**description["gpu"]),
                    launch_count=description["launch_count"],
                    distinct_names=tuple(description["distinct_names"]),
                    distinct_contexts=tuple(description["distinct_contexts"]),
                    opcodes=description["opcodes"],
                    encoder_digest=description["encoder_digest"],
                    skipped=dict(description["skipped"]),
                    predictor_digest=description.get("predictor_digest", ""),
                    sampler_constants=description.get("sampler_constants", {}),
                    **arrays,
                )
        except OSError as error:
            raise InputError(f"cannot read: {error.strerror or error}.", path, hint=hint) from error
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError("is damaged, or is not a launch table.", path, hint=hint) from error
