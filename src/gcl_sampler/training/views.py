"""Windows of graphs, and the augmented views of them that the loss compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from gcl_sampler.encoder.inputs import (
    BASE_TOKEN,
    FIRST_SPARE_BASE,
    NO_TOKEN,
    SPARE_BASES,
    Vocabulary,
    node_numbers,
)
from gcl_sampler.graphs.graph import (
    MAX_LANE_LEVEL,
    MAX_SIZE_LEVEL,
    NO_NODE,
    SLOT_RELATIONS,
    Column,
    Graph,
    Kind,
    Pattern,
)
from gcl_sampler.training.settings import AugmentationSettings

# A line holds four sectors: two octaves, of two levels each.
_SECTOR_LEVELS_PER_LINE = 4


class View(NamedTuple):
    """One graph in the network's terms. Several of them joined are a view too."""

    tokens: NDArray[np.int64]  # [nodes, TOKENS_PER_NODE]
    numbers: NDArray[np.float32]  # [nodes, NUMBERS_PER_NODE]
    noise: NDArray[np.float32]  # [nodes]: the deviation of the noise on a node's input
    edges: NDArray[np.int64]  # [3, edges]: source, target, relation
    weights: NDArray[np.float32]  # [nodes]: shares in the graph's mean
    owner: NDArray[np.int64]  # [nodes]: which of the joined graphs


@dataclass(frozen=True, eq=False)
class Window:
    """Consecutive nodes of one warp of `graph`."""

    graph: Graph
    features: NDArray[np.int32]
    sources: NDArray[np.int32]

    def digest(self, vocabulary: Vocabulary) -> int:
        """Equal for twins: windows that differ at most in their values, which a view may hide."""
        tokens = vocabulary.node_tokens(self.graph, self.features)
        levels = self.features[:, Column.POSITION : Column.VALUES]
        return xxhash.xxh3_64_intdigest(tokens.tobytes() + levels.tobytes() + self.sources.tobytes())


def draw_window(graph: Graph, max_nodes: int, random: np.random.Generator) -> Window:
    warp = random.choice(len(graph.warp_counts), p=graph.warp_counts / graph.warp_counts.sum())
    first, end = graph.warp_offsets[warp : warp + 2]
    start = int(random.integers(first, max(first, end - max_nodes) + 1))
    return Window(graph, *graph.window(start, min(start + max_nodes, end)))


def with_other_coalescing(window: Window, random: np.random.Generator) -> Window:
    """Such launches differ in cost, yet in so few nodes that a mean hides it unless training helps."""
    features = window.features.copy()
    accesses = features[:, Column.PATTERN] != Pattern.NONE
    level = int(random.integers(1, MAX_SIZE_LEVEL + 1))
    spread = int(random.integers(_SECTOR_LEVELS_PER_LINE + 1))
    shared = features[:, Column.CONFLICTS] > 0
    features[accesses & shared, Column.CONFLICTS] = level
    features[accesses & ~shared, Column.SECTORS] = level
    features[accesses & ~shared, Column.LINES] = max(1, level - spread)
    return replace(window, features=features)


def with_other_lanes(window: Window, random: np.random.Generator) -> Window:
    """The same code with other lanes active from some point on."""
    features = window.features.copy()
    active = np.flatnonzero((features[:, Column.KIND] == Kind.INSTRUCTION) & (features[:, Column.LANES] > 0))
    changed = active[random.integers(len(active) // 2 + 1) :]
    features[changed, Column.LANES] = random.integers(1, MAX_LANE_LEVEL + 1)
    return replace(window, features=features)


def whole_view(graph: Graph, vocabulary: Vocabulary) -> View:
    """A graph as inference sees it."""
    view = _plain_view(Window(graph, graph.features, graph.sources), vocabulary)
    return view._replace(weights=graph.node_weights().astype(np.float32))


def augmented_view(
    window: Window, vocabulary: Vocabulary, settings: AugmentationSettings, random: np.random.Generator
) -> View:
    drop_nodes, drop_edges, add_noise = random.random(3) < settings.chance
    if random.random() < settings.change_lanes:
        window = with_other_lanes(window, random)
    if drop_nodes:
        window = _drop_nodes(window, settings.node_drop, random)
    if drop_edges:
        dropped = random.random(window.sources.shape) < settings.edge_drop
        window = replace(window, sources=np.where(dropped, NO_NODE, window.sources))
    if random.random() < settings.hide_values:
        features = window.features.copy()
        features[:, Column.VALUES] = 0
        window = replace(window, features=features)
    view = _plain_view(window, vocabulary)
    _hide_tokens(view.tokens, random.random(len(vocabulary)) < settings.hide_tokens, random)
    return view._replace(noise=view.noise + np.float32(add_noise * settings.feature_noise))


def join(views: Sequence[View]) -> View:
    sizes = [len(view.tokens) for view in views]
    starts = np.cumsum([0, *sizes[:-1]])
    return View(
        np.concatenate([view.tokens for view in views]),
        np.concatenate([view.numbers for view in views]),
        np.concatenate([view.noise for view in views]),
        np.hstack([view.edges + np.array([[at], [at], [0]]) for view, at in zip(views, starts, strict=True)]),
        np.concatenate([view.weights for view in views]),
        np.repeat(np.arange(len(views)), sizes),
    )


def _plain_view(window: Window, vocabulary: Vocabulary) -> View:
    count = len(window.features)
    targets, slots = np.nonzero(window.sources != NO_NODE)
    return View(
        vocabulary.node_tokens(window.graph, window.features),
        node_numbers(window.graph, window.features),
        np.zeros(count, np.float32),
        np.stack([window.sources[targets, slots], targets, np.take(SLOT_RELATIONS, slots)]),
        np.full(count, 1 / count, np.float32),
        np.zeros(count, np.int64),
    )


def _drop_nodes(window: Window, share: float, random: np.random.Generator) -> Window:
    count = len(window.features)
    kept = np.sort(random.permutation(count)[int(share * count) :])
    renumbered = np.full(count + 1, NO_NODE, np.int32)  # the extra entry maps NO_NODE to itself
    renumbered[kept] = np.arange(len(kept))
    return replace(window, features=window.features[kept], sources=renumbered[window.sources[kept]])


def _hide_tokens(tokens: NDArray[np.int64], hidden: NDArray[np.bool_], random: np.random.Generator) -> None:
    """Treat the `hidden` bases and modifiers as a new generation's unseen ones would be."""
    bases, modifiers = tokens[:, BASE_TOKEN], tokens[:, BASE_TOKEN + 1 :]
    unseen = hidden[bases] & (bases != NO_TOKEN)
    bases[unseen] = FIRST_SPARE_BASE + (bases[unseen] + random.integers(SPARE_BASES)) % SPARE_BASES
    modifiers[hidden[modifiers]] = NO_TOKEN
