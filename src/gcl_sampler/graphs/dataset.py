"""The HRG dataset: a bounded selection of one workload's launches, with their graphs, in one file."""

import dataclasses
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import Gpu
from gcl_sampler.graphs.arrays import load_arrays, save_arrays
from gcl_sampler.graphs.fold import FoldedGraph, fold
from gcl_sampler.graphs.graph import NO_NODE, Column, Graph
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.counts import LaunchCounts

# Version 1 held whole graphs, without the last three features, and no counts.
FORMAT_VERSION = 2
_WHAT = "an HRG dataset"
_COUNTS = ("facts", "traffic", "dram_traffic")


def _no_launches() -> NDArray[np.int64]:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Dataset:
    """`graphs` and `kernel_names` are keyed by the number of the first launch that has each graph.

    `launches` lists every kept launch in order. `graph_keys` gives each one's graph, and `counts` its counts.
    """

    workload: str
    traces_digest: str
    launch_count: int
    graphs: dict[int, Graph | FoldedGraph]
    kernel_names: dict[int, str] = field(default_factory=dict)
    launches: NDArray[np.int64] = field(default_factory=_no_launches)
    graph_keys: NDArray[np.int64] = field(default_factory=_no_launches)
    counts: LaunchCounts | None = None

    def by_code(self) -> list[list[int]]:
        """The keys of the graphs, grouped by the opcodes they execute: about one group for each kernel."""
        groups: dict[frozenset[str], list[int]] = {}
        for key, graph in self.graphs.items():
            groups.setdefault(graph.executed_opcodes(), []).append(key)
        return list(groups.values())

    def save(self, path: Path, rounds: int = 3) -> None:
        """`rounds` is for those graphs that are not folded yet."""
        graphs = [one if isinstance(one, FoldedGraph) else fold(one, rounds) for one in self.graphs.values()]
        parts: list[list[NDArray[Any]]] = [
            [one.values, one.features, one.weights, *one.rounds] for one in graphs
        ]
        arrays: dict[str, NDArray[Any]] = {
            "launches": self.launches,
            "graph_keys": self.graph_keys,
            "sizes": np.array([[len(part) for part in graph] for graph in parts], np.int64),
            **{f"part_{place}": np.concatenate(kind) for place, kind in enumerate(zip(*parts, strict=True))},
            **({name: getattr(self.counts, name) for name in _COUNTS} if self.counts else {}),
        }
        manifest = {
            "workload": self.workload,
            "traces_digest": self.traces_digest,
            "launch_count": self.launch_count,
            "opcodes": {key: graph.opcodes for key, graph in self.graphs.items()},
            "kernel_names": self.kernel_names,
            "gpu": self.counts and dataclasses.asdict(self.counts.gpu),
        }
        save_arrays(path, FORMAT_VERSION, manifest, arrays)

    @classmethod
    def load(cls, path: Path) -> "Dataset":
        version, manifest, arrays = load_arrays(path, FORMAT_VERSION, _WHAT)
        try:
            identity = manifest["workload"], manifest["traces_digest"], manifest["launch_count"]
            opcodes = {int(key): tuple(names) for key, names in manifest["opcodes"].items()}
            if version == 1:
                return cls(*identity, {key: _version_1_graph(key, opcodes[key], arrays) for key in opcodes})
            gpu = manifest["gpu"]
            return cls(
                *identity,
                dict(zip(opcodes, _folded_graphs(list(opcodes.values()), arrays), strict=True)),
                {int(key): name for key, name in manifest["kernel_names"].items()},
                arrays["launches"],
                arrays["graph_keys"],
                LaunchCounts(Gpu(**gpu), *(arrays[name] for name in _COUNTS)) if gpu else None,
            )
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"is not {_WHAT}, or is damaged.", path) from error


def _folded_graphs(opcodes: list[tuple[str, ...]], arrays: dict[str, NDArray[Any]]) -> list[FoldedGraph]:
    parts = [
        [arrays[f"part_{place}"][start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()])]
        for place, sizes in enumerate(arrays["sizes"].T)
    ]
    return [
        FoldedGraph(names, values, features, tuple(rounds), weights)
        for names, values, features, weights, *rounds in zip(opcodes, *parts, strict=True)
    ]


def _version_1_graph(key: int, opcodes: tuple[str, ...], arrays: dict[str, NDArray[Any]]) -> Graph:
    values, features, distances, offsets, counts = (
        arrays[f"{key}.{part}"] for part in ("values", "features", "distances", "warp_offsets", "warp_counts")
    )
    sources = np.where(distances == 0, NO_NODE, np.arange(len(features), dtype=np.int32)[:, None] - distances)
    padded = np.pad(features, ((0, 0), (0, len(Column) - features.shape[1])))
    return Graph(opcodes, values, padded, sources, offsets, counts)
