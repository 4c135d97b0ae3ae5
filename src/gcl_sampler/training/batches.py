"""Batches of view pairs. A batch depends on the seed and its number alone, so a resumed run repeats none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.graphs.graph import Column
from gcl_sampler.training.settings import TrainSettings
from gcl_sampler.training.views import (
    View,
    Window,
    augmented_view,
    draw_window,
    join,
    with_other_coalescing,
    with_other_lanes,
)


class Batch(NamedTuple):
    views: View  # each pair's first view, then each pair's second
    twins: NDArray[np.bool_]  # [pairs, pairs]: which pairs share a window, and so are no negatives


class Batches:
    def __init__(self, datasets: Sequence[Dataset], vocabulary: Vocabulary, settings: TrainSettings) -> None:
        # Drawing a kernel first keeps one with many launches from filling the batch.
        self._kernels = [graphs for dataset in datasets for graphs in dataset.by_code()]
        # Launches whose worst accesses differ are what the negatives imitate, so they are no positives.
        self._coalescing = {
            graph: tuple(graph.features[:, [Column.LINES, Column.CONFLICTS]].max(axis=0))
            for graphs in self._kernels
            for graph in graphs
        }
        self._vocabulary = vocabulary
        self._settings = settings

    def __getitem__(self, number: int) -> Batch:
        settings = self._settings
        random = np.random.default_rng([settings.seed, number])
        pairs: list[tuple[Window, Window]] = []
        while len(pairs) < settings.batch_size:
            pairs += self._draw_pairs(random)
        del pairs[settings.batch_size :]
        views = [
            augmented_view(pair[side], self._vocabulary, settings.augmentation, random)
            for side in range(2)
            for pair in pairs
        ]
        digests = np.array(
            [[window.digest(self._vocabulary) for window in pair] for pair in pairs], np.uint64
        )
        twins = np.asarray((digests[:, None, :, None] == digests[None, :, None, :]).any(axis=(2, 3)))
        return Batch(join(views), twins)

    def _draw_pairs(self, random: np.random.Generator) -> list[tuple[Window, Window]]:
        settings = self._settings
        launches = self._kernels[random.integers(len(self._kernels))]
        graph = launches[random.integers(len(launches))]
        first = second = draw_window(graph, settings.window_nodes, random)
        if random.random() < settings.other_launch:
            alike = [other for other in launches if self._coalescing[other] == self._coalescing[graph]]
            second = draw_window(alike[random.integers(len(alike))], settings.window_nodes, random)
        elif random.random() < settings.other_window:
            second = draw_window(graph, settings.window_nodes, random)
        changes = {with_other_coalescing: settings.other_coalescing, with_other_lanes: settings.other_lanes}
        negatives = [change(first, random) for change, chance in changes.items() if random.random() < chance]
        return [(first, second), *((negative, negative) for negative in negatives)]
