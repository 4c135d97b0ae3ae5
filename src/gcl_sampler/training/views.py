"""Folded graphs as the network reads them, and the augmented views that the contrastive loss compares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.inputs import (
    BASE_TOKEN,
    FIRST_SPARE_BASE,
    NO_TOKEN,
    SPARE_BASES,
    Vocabulary,
    node_numbers,
)
from gcl_sampler.graphs import FoldedGraph
from gcl_sampler.graphs.graph import NO_NODE
from gcl_sampler.training.settings import ContrastiveSettings


class View(NamedTuple):
    """One folded graph in the network's terms. Several of them joined are a view too."""

    tokens: NDArray[np.int64]  # [first colours, TOKENS_PER_NODE]
    numbers: NDArray[np.floating]  # [first colours, NUMBERS_PER_NODE]
    rounds: tuple[NDArray[np.int32], ...]  # as in FoldedGraph
    weights: NDArray[np.float32]  # [last colours]: shares in the graph's mean
    owner: NDArray[np.int64]  # [last colours]: which of the joined graphs


def view_of(graph: FoldedGraph, vocabulary: Vocabulary) -> View:
    return View(
        vocabulary.node_tokens(graph.opcodes, graph.features),
        node_numbers(graph.values, graph.features),
        graph.rounds,
        graph.weights.astype(np.float32),
        np.zeros(len(graph), np.int64),
    )


def augmented(view: View, settings: ContrastiveSettings, random: np.random.Generator) -> View:
    """With nodes dropped from the mean, edges dropped, and noise on the features."""
    weights = view.weights * (random.random(len(view.weights)) >= settings.node_drop)
    rounds = tuple(colours.copy() for colours in view.rounds)
    for colours in rounds:
        sources = colours[:, 1:]
        sources[random.random(sources.shape) < settings.edge_drop] = NO_NODE
    noise = settings.feature_noise * random.standard_normal(view.numbers.shape, np.float32)
    return view._replace(
        numbers=view.numbers + noise,
        rounds=rounds,
        weights=weights / weights.sum() if weights.any() else view.weights,
    )


def join(views: Sequence[View]) -> View:
    sizes = np.array([[len(view.tokens), *map(len, view.rounds)] for view in views])
    starts = sizes.cumsum(axis=0) - sizes
    rounds = []
    for depth in range(len(views[0].rounds)):
        colours = np.concatenate([view.rounds[depth] for view in views])
        shifts = np.repeat(starts[:, depth], sizes[:, depth + 1])[:, None]
        rounds.append(np.where(colours == NO_NODE, NO_NODE, colours + shifts).astype(np.int32))
    return View(
        np.concatenate([view.tokens for view in views]),
        np.concatenate([view.numbers for view in views], dtype=np.float32),
        tuple(rounds),
        np.concatenate([view.weights for view in views]),
        np.repeat(np.arange(len(views)), sizes[:, -1]),
    )


def with_tokens_hidden(view: View, hidden: NDArray[np.bool_], random: np.random.Generator) -> View:
    """Treat the `hidden` bases and modifiers as a new generation's unseen ones would be."""
    tokens = view.tokens.copy()
    bases, modifiers = tokens[:, BASE_TOKEN], tokens[:, BASE_TOKEN + 1 :]
    unseen = hidden[bases] & (bases != NO_TOKEN)
    bases[unseen] = FIRST_SPARE_BASE + (bases[unseen] + random.integers(SPARE_BASES)) % SPARE_BASES
    modifiers[hidden[modifiers]] = NO_TOKEN
    return view._replace(tokens=tokens)
