"""The HRG dataset: a bounded selection of one workload's distinct graphs, in one file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.graphs.arrays import load_arrays, save_arrays
from gcl_sampler.graphs.graph import NO_NODE, Graph
from gcl_sampler.support.errors import InputError

FORMAT_VERSION = 1
_WHAT = "an HRG dataset"


@dataclass(frozen=True)
class Dataset:
    """`graphs` is keyed by launch number."""

    workload: str
    traces_digest: str
    launch_count: int
    graphs: dict[int, Graph]

    def by_code(self) -> list[list[Graph]]:
        """The graphs, grouped by the opcodes they execute: about one group for each kernel."""
        groups: dict[frozenset[str], list[Graph]] = {}
        for graph in self.graphs.values():
            groups.setdefault(graph.executed_opcodes(), []).append(graph)
        return list(groups.values())

    def save(self, path: Path) -> None:
        arrays: dict[str, NDArray[Any]] = {}
        for launch, graph in self.graphs.items():
            # Distances back repeat from trip to trip, so they compress where node numbers do not.
            distances = np.where(graph.sources == NO_NODE, 0, _node_numbers(len(graph)) - graph.sources)
            parts = (graph.values, graph.features, distances, graph.warp_offsets, graph.warp_counts)
            arrays.update(zip(_array_names(launch), parts, strict=True))
        manifest = {
            "workload": self.workload,
            "traces_digest": self.traces_digest,
            "launch_count": self.launch_count,
            "opcodes": {launch: graph.opcodes for launch, graph in self.graphs.items()},
        }
        save_arrays(path, FORMAT_VERSION, manifest, arrays)

    @classmethod
    def load(cls, path: Path) -> "Dataset":
        manifest, arrays = load_arrays(path, FORMAT_VERSION, _WHAT)
        try:
            graphs = {}
            for launch, opcodes in manifest["opcodes"].items():
                values, features, distances, offsets, counts = (arrays[n] for n in _array_names(int(launch)))
                sources = np.where(distances == 0, NO_NODE, _node_numbers(len(features)) - distances)
                graphs[int(launch)] = Graph(tuple(opcodes), values, features, sources, offsets, counts)
            return cls(manifest["workload"], manifest["traces_digest"], manifest["launch_count"], graphs)
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"is not {_WHAT}, or is damaged.", path) from error


def _array_names(launch: int) -> list[str]:
    return [f"{launch}.{part}" for part in ("values", "features", "distances", "warp_offsets", "warp_counts")]


def _node_numbers(count: int) -> np.ndarray[tuple[int, int], np.dtype[np.int32]]:
    return np.arange(count, dtype=np.int32).reshape(count, 1)


def bounded(graph: Graph, max_nodes: int) -> Graph:
    """The graph of as many of the commonest warps as fit in `max_nodes`, and of at least a part of one."""
    if len(graph) <= max_nodes:
        return graph
    commonest = np.argsort(-graph.warp_counts, kind="stable")
    fitting = int(np.cumsum(graph.warp_sizes[commonest]).searchsorted(max_nodes, "right"))
    return graph.with_warps(commonest[: max(1, fitting)].tolist(), max_nodes)
