"""What training hands to export."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.graphs import Graph
from gcl_sampler.graphs.arrays import load_arrays, save_arrays
from gcl_sampler.graphs.dataset import Dataset, bounded

FORMAT_VERSION = 1
_PROBE_NODES = 2000


@dataclass(frozen=True, eq=False)
class Weights:
    arrays: dict[str, NDArray[np.float32]]  # GraphEncoder's state
    opcodes: Sequence[str]
    probe_embedding: Sequence[float]  # torch's embedding of `probe_graph`, for export to match
    provenance: dict[str, Any]

    def save(self, path: Path) -> None:
        manifest = {name: value for name, value in vars(self).items() if name != "arrays"}
        save_arrays(path, FORMAT_VERSION, manifest, self.arrays)

    @classmethod
    def load(cls, path: Path) -> "Weights":
        manifest, arrays = load_arrays(path, FORMAT_VERSION, "a weights file")
        return cls(arrays, **manifest)


def probe_graph(training: Sequence[Dataset]) -> Graph:
    return bounded(
        max((graph for dataset in training for graph in dataset.graphs.values()), key=len), _PROBE_NODES
    )
