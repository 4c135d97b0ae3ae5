"""Folding: nodes that look alike for k hops have one output at layer k, so each is computed once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _graphs
from gcl_sampler.graphs.graph import NO_NODE, Graph


@dataclass(frozen=True, eq=False)
class FoldedGraph:
    """A graph's colours after each round of refinement.

    A row of `rounds[k]` is a colour: its own colour in the round before, then that of the source in each
    slot, or NO_NODE. The colours before the first round are the rows of `features`. `weights` gives the
    last round's colours their shares in the pooled mean.
    """

    features: NDArray[np.int32]
    rounds: tuple[NDArray[np.int32], ...]
    weights: NDArray[np.float64]

    def pieces(self, max_colours: int) -> Iterator["FoldedGraph"]:
        """Parts that share out the last round's colours, so that embedding takes bounded memory."""
        if len(self.weights) <= max_colours:
            yield self
            return
        for start in range(0, len(self.weights), max_colours):
            needed = np.arange(start, min(start + max_colours, len(self.weights)))
            weights = self.weights[needed]
            rounds: list[NDArray[np.int32]] = []
            for colours in reversed(self.rounds):
                rows = colours[needed]
                needed = np.unique(rows[rows != NO_NODE])
                rounds.insert(
                    0, np.where(rows == NO_NODE, NO_NODE, needed.searchsorted(rows)).astype(np.int32)
                )
            yield FoldedGraph(self.features[needed], tuple(rounds), weights)


def fold(graph: Graph, rounds: int) -> FoldedGraph:
    """Fold for an encoder of `rounds` layers."""
    features, colours, weights = _graphs.fold(graph.features, graph.sources, graph.node_weights(), rounds)
    return FoldedGraph(features, tuple(colours), weights)
