"""Folding: nodes that look alike for k hops have one output at layer k, so each is computed once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _graphs
from gcl_sampler.graphs.graph import NO_NODE, Column, Graph, executed_opcodes

# Neighbouring colours share most of their sources, so a sample in runs needs far fewer of them.
_SAMPLED_RUN = 8


@dataclass(frozen=True, eq=False)
class FoldedGraph:
    """A graph's colours after each round of refinement. `opcodes` and `values` are the graph's.

    A row of `rounds[k]` is a colour: its own colour in the round before, then that of the source in each
    slot, or NO_NODE. The colours before the first round are the rows of `features`. `weights` gives the
    last round's colours their shares in the pooled mean.
    """

    opcodes: tuple[str, ...]
    values: NDArray[np.int8]
    features: NDArray[np.int32]
    rounds: tuple[NDArray[np.int32], ...]
    weights: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.weights)

    def pieces(self, max_colours: int) -> Iterator["FoldedGraph"]:
        """Parts that share out the last round's colours, so that embedding takes bounded memory."""
        if len(self) <= max_colours:
            yield self
            return
        for start in range(0, len(self), max_colours):
            colours = np.arange(start, min(start + max_colours, len(self)))
            yield self._part(colours, self.weights[colours])

    def thinned(self, max_colours: int, offset: float = 0.5) -> "FoldedGraph":
        """A sample of the last round's colours, weighted so that its mean estimates the whole graph's.

        The draw is systematic, in proportion to weight. `offset`, from 0 to 1, says where it starts.
        """
        if len(self) <= max_colours:
            return self
        run_of = np.arange(len(self)) // _SAMPLED_RUN
        run_weights = np.bincount(run_of, self.weights).astype(np.float64)
        chances = _inclusion_chances(run_weights, max(1, max_colours // _SAMPLED_RUN))
        drawn = np.diff(np.floor(np.append(0, chances.cumsum()) + offset)) > 0
        colours = np.flatnonzero(drawn[run_of])
        weights = self.weights[colours] / chances[run_of[colours]]
        return self._part(colours, weights / weights.sum())

    def without_values(self) -> "FoldedGraph":
        features = self.features.copy()
        features[:, Column.VALUES] = 0
        return replace(self, features=features, values=self.values[:0])

    def executed_opcodes(self) -> frozenset[str]:
        return executed_opcodes(self.opcodes, self.features)

    def _part(self, needed: NDArray[np.int64], weights: NDArray[np.float64]) -> "FoldedGraph":
        """These colours of the last round, and all that they are computed from."""
        rounds: list[NDArray[np.int32]] = []
        for colours in reversed(self.rounds):
            rows = colours[needed]
            needed = np.unique(rows[rows != NO_NODE]).astype(np.int64)
            rounds.insert(0, np.where(rows == NO_NODE, NO_NODE, needed.searchsorted(rows)).astype(np.int32))
        return replace(self, features=self.features[needed], rounds=tuple(rounds), weights=weights)


def _inclusion_chances(weights: NDArray[np.float64], draws: int) -> NDArray[np.float64]:
    """Chances in proportion to the weights, capped at 1, that add up to the number of draws."""
    ascending = np.sort(weights)
    # If the j heaviest are certain, the rest share the remaining draws. The right j gives the least step.
    steps = ascending.cumsum()[::-1][:draws] / np.arange(draws, 0, -1)
    chances: NDArray[np.float64] = np.minimum(weights / steps.min(), 1)
    return chances


def fold(graph: Graph | FoldedGraph, rounds: int) -> FoldedGraph:
    """Fold for an encoder of `rounds` layers. A folded graph can give up rounds, but cannot gain any."""
    if isinstance(graph, Graph):
        features, colours, weights = _graphs.fold(graph.features, graph.sources, graph.node_weights(), rounds)
        return FoldedGraph(graph.opcodes, graph.values, features, tuple(colours), weights)
    if rounds > len(graph.rounds):
        raise ValueError(f"a graph that is folded for {len(graph.rounds)} layers cannot serve {rounds}")
    while len(graph.rounds) > rounds:
        *earlier, last = graph.rounds
        weights = np.bincount(last[:, 0], graph.weights, len(earlier[-1])).astype(np.float64)
        graph = replace(graph, rounds=tuple(earlier), weights=weights)
    return graph
