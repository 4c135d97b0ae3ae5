"""The layout of a graph. The enumerations mirror _native/graphs/graph.hpp."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

NO_NODE = -1
POSITIONS = 32  # steps of the normalised PC
OPERANDS = 4
STATISTICS = 8

Kind = IntEnum("Kind", ["INSTRUCTION", "REFERENCE", "REGISTER", "INPUT", "MEMORY"], start=0)
Pattern = IntEnum("Pattern", ["NONE", "UNIFORM", "CONTIGUOUS", "STRIDED", "IRREGULAR"], start=0)
Relation = IntEnum("Relation", ["CONTROL", "LEFT", "RIGHT", "DESTINATION"], start=0)

# A node has at most one incoming edge in each slot, so a layer is a gather and needs no scatter.
SLOT_RELATIONS = (Relation.CONTROL, Relation.LEFT, *[Relation.RIGHT] * (OPERANDS - 1), Relation.DESTINATION)


class Column(IntEnum):
    """A node's features. All are small integers, and 0 where they do not apply to its kind."""

    KIND = 0
    OPCODE = 1  # 1 + an index into Graph.opcodes
    POSITION = 2  # 0 to POSITIONS
    LANES = 3  # active lanes: 0, 1, 2, 3-4, 5-8, 9-16, 17-31, 32
    WIDTH = 4  # 1 + log2 of the bytes a lane accesses
    SECTORS = 5  # this and the next two are 1 + 2 log2 of the count, rounded
    LINES = 6
    CONFLICTS = 7  # the most words that share a shared-memory bank
    PATTERN = 8
    VALUES = 9  # 1 + a row of Graph.values
    DISTANCE = 10  # instructions back to the latest that wrote an operand: 1, 2, 3-4, 5-8, 9-16, more
    IN_FLIGHT = 11  # loads that are under way when an instruction first needs one of them, likewise
    ALIGNMENT = 12  # 1 + log2 of the greatest power of two that divides all gaps between an access's lines


MAX_LANE_LEVEL = 7
MAX_SIZE_LEVEL = 11
MAX_OCTAVE_LEVEL = 6


@dataclass(frozen=True, eq=False)
class Graph:
    """The distinct warps of a launch's representative SM. Edges stay within a warp and point forward.

    Warp w owns the nodes `warp_offsets[w]:warp_offsets[w + 1]` and stands for `warp_counts[w]` equal warps.
    """

    opcodes: tuple[str, ...]
    values: NDArray[np.int8]  # [distinct statistics, STATISTICS], in signed octaves
    features: NDArray[np.int32]  # [nodes, Column]
    sources: NDArray[np.int32]  # [nodes, slots]: where each incoming edge starts, or NO_NODE
    warp_offsets: NDArray[np.int64]
    warp_counts: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.features)

    @property
    def warp_sizes(self) -> NDArray[np.int64]:
        return np.diff(self.warp_offsets)

    def node_weights(self) -> NDArray[np.float64]:
        """Each node's share in the mean over a warp's nodes and then over warps."""
        sizes = self.warp_sizes
        return np.repeat(self.warp_counts / (sizes * self.warp_counts.sum()), sizes)

    def window(self, start: int, stop: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Copies of the features and sources of these nodes, without the edges from earlier ones."""
        return self.features[start:stop].copy(), np.maximum(self.sources[start:stop] - start, NO_NODE)

    def with_warps(self, warps: Sequence[int], max_nodes: int) -> "Graph":
        """The graph of just these warps, each cut off after `max_nodes` nodes."""
        starts = self.warp_offsets[list(warps)]
        sizes = np.minimum(self.warp_sizes[list(warps)], max_nodes)
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        shifts = np.repeat(starts - offsets[:-1], sizes)
        nodes = np.arange(offsets[-1]) + shifts
        sources = self.sources[nodes]
        return replace(
            self,
            features=self.features[nodes],
            sources=np.where(sources == NO_NODE, NO_NODE, sources - shifts[:, None]).astype(np.int32),
            warp_offsets=offsets,
            warp_counts=self.warp_counts[list(warps)],
        )

    def without_values(self) -> "Graph":
        features = self.features.copy()
        features[:, Column.VALUES] = 0
        return replace(self, features=features, values=self.values[:0])

    def executed_opcodes(self) -> frozenset[str]:
        return executed_opcodes(self.opcodes, self.features)


def executed_opcodes(opcodes: Sequence[str], features: NDArray[np.int32]) -> frozenset[str]:
    used = np.flatnonzero(np.bincount(features[:, Column.OPCODE], minlength=1)[1:])
    return frozenset(opcodes[index] for index in used.tolist())
