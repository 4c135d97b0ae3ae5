"""Batches of launches. One depends on the seed and its number alone, so a resumed run repeats none."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.graphs import FoldedGraph, fold
from gcl_sampler.training.examples import Cells, Examples, draw_systematically
from gcl_sampler.training.settings import TrainSettings
from gcl_sampler.training.views import View, augmented, join, view_of, with_tokens_hidden

# A baseline's embedding, which takes the RGCN's place and learns nothing.
FixedEmbedding = Callable[[FoldedGraph], NDArray[np.float32]]
# Fewer designs say too little about whether two launches respond alike.
_LEAST_SHARED_DESIGNS = 3


class Batch(NamedTuple):
    graphs: View | NDArray[np.float32]  # or their fixed embeddings
    graph_of: NDArray[np.int64]  # [the first programs, launches]: a place among the graphs
    cells: Cells  # of those programs, and then of any that are predicted without their embeddings
    positives: NDArray[np.bool_]  # [graphs, graphs]
    negatives: NDArray[np.bool_]


class Batches:
    def __init__(
        self,
        examples: Sequence[Examples],
        vocabulary: Vocabulary,
        layers: int,
        settings: TrainSettings,
        fixed_embedding: FixedEmbedding | None = None,
    ) -> None:
        self.examples = examples
        self._vocabulary = vocabulary
        self._layers = layers
        self._settings = settings
        self._fixed_embedding = fixed_embedding
        self._views: dict[tuple[int, int], View] = {}
        self._embeddings: dict[tuple[int, int], NDArray[np.float32]] = {}
        measured = np.array([one.program.measured for one in examples])
        self._cumulative_chances = [
            _program_chances(measured, share).cumsum() for share in settings.measured_share
        ]

    def __getitem__(self, step: int) -> Batch:
        settings = self._settings
        random = np.random.default_rng([settings.seed, step])
        on_truth = step // settings.steps_per_epoch >= settings.epochs - settings.truth_epochs
        programs, further = (
            draw_systematically(self._cumulative_chances[on_truth], count, random).tolist()
            for count in (settings.programs_per_batch, settings.programs_without_graphs)
        )
        batch = self.of(programs, settings.launches_per_program, random, further)
        graphs = batch.graphs
        if isinstance(graphs, View):
            graphs = with_tokens_hidden(
                graphs, random.random(len(self._vocabulary)) < settings.hide_tokens, random
            )
        return batch._replace(graphs=graphs)

    def of(
        self, programs: Sequence[int], launches: int, random: np.random.Generator, further: Sequence[int] = ()
    ) -> Batch:
        """This many launches of each of these programs, and of the `further` ones without their graphs."""
        places: dict[tuple[int, int], int] = {}
        graph_of, chosen = [], []
        for program in programs:
            examples = self.examples[program]
            rows = examples.draw(launches, random)
            graph_of.append(
                [places.setdefault((program, key), len(places)) for key in examples.keys[rows].tolist()]
            )
            chosen.append(self._on_some_designs(examples, rows, random))
        for examples in (self.examples[program] for program in further):
            chosen.append(self._on_some_designs(examples, examples.draw(launches, random), random))
        cells = Cells(*map(np.stack, zip(*chosen, strict=True)))
        graphs, originals = self._graphs(list(places), random)
        positives, negatives = self._pairs(np.array(graph_of), cells, np.array(list(places))[:, 0], originals)
        return Batch(graphs, np.array(graph_of), cells, positives, negatives)

    def _on_some_designs(
        self, examples: Examples, rows: NDArray[np.int64], random: np.random.Generator
    ) -> Cells:
        """The first design, which has the measured cycles if there are any, and others at random."""
        wanted, count = self._settings.designs_per_launch, examples.cells.known.shape[1]
        designs = np.resize([0, *(1 + random.permutation(count - 1))], wanted)
        cells = Cells._make(array[rows[:, None], designs] for array in examples.cells)
        cells.known[:, count:] = cells.absolute[:, count:] = False
        return cells

    def _graphs(
        self, keys: list[tuple[int, int]], random: np.random.Generator
    ) -> tuple[View | NDArray[np.float32], NDArray[np.int64]]:
        """The graphs, followed by augmented views of some of them, and the original of each."""
        if self._fixed_embedding:
            for key in set(keys) - self._embeddings.keys():
                self._embeddings[key] = self._fixed_embedding(self._folded(key).without_values())
            return np.stack([self._embeddings[key] for key in keys]), np.arange(len(keys))
        contrastive = self._settings.contrastive
        twice = random.permutation(len(keys))[: contrastive.views if contrastive.weight else 0]
        views = [self._view(key) for key in keys]
        # Stock traces have no register values, so only these views show them.
        samples = (
            self._folded(keys[place]).thinned(self._settings.view_nodes, random.random()) for place in twice
        )
        views += [augmented(view_of(sample, self._vocabulary), contrastive, random) for sample in samples]
        return join(views), np.concatenate([np.arange(len(keys)), twice])

    def _folded(self, key: tuple[int, int]) -> FoldedGraph:
        return fold(self.examples[key[0]].program.dataset.graphs[key[1]], self._layers)

    def _view(self, key: tuple[int, int]) -> View:
        if key not in self._views:
            view = view_of(
                self._folded(key).thinned(self._settings.view_nodes).without_values(), self._vocabulary
            )
            self._views[key] = view._replace(numbers=view.numbers.astype(np.float16))
        return self._views[key]

    def _pairs(
        self,
        graph_of: NDArray[np.int64],
        cells: Cells,
        owners: NDArray[np.int64],
        originals: NDArray[np.int64],
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Positives are views of one graph, and launches whose cycles change alike from design to design.

        Only one program's launches have designs in common. Launches of other programs are the negatives.
        """
        known, log_cycles = cells.known[: len(graph_of)], cells.log_cycles[: len(graph_of)]
        both = known[:, :, None] & known[:, None]
        shared = both.sum(axis=3)
        gaps = (log_cycles[:, :, None] - log_cycles[:, None]) * both
        mean_gaps = gaps.sum(axis=3) / shared.clip(1)
        variances = np.square(gaps).sum(axis=3) / shared.clip(1) - np.square(mean_gaps)
        tolerance = self._settings.contrastive.alike_percent / 100
        is_alike = (shared >= _LEAST_SHARED_DESIGNS) & (variances.clip(0) < tolerance**2)
        program, first, second = np.nonzero(is_alike)
        alike = np.eye(len(owners), dtype=bool)
        alike[graph_of[program, first], graph_of[program, second]] = True
        positives = alike[np.ix_(originals, originals)] & ~np.eye(len(originals), dtype=bool)
        return positives, owners[originals][:, None] != owners[originals]


def _program_chances(measured: NDArray[np.bool_], measured_share: float) -> NDArray[np.float64]:
    """The programs with measured cycles divide their share equally, and so do the others."""
    if measured.all() or not measured.any():
        return np.full(len(measured), 1 / len(measured))
    chances = measured_share / measured.sum(), (1 - measured_share) / (~measured).sum()
    return np.asarray(np.where(measured, *chances))
