"""Batches of launches. One depends on the seed and its number alone, so a resumed run repeats none."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.bounds import PARTS, RATIO_COUNT, Bounds
from gcl_sampler.encoder.demands import demands_of
from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.graphs import FoldedGraph, fold
from gcl_sampler.training.programs import Program
from gcl_sampler.training.settings import TrainSettings
from gcl_sampler.training.views import View, augmented, join, view_of, with_tokens_hidden

# A baseline's embedding, which takes the RGCN's place and learns nothing.
FixedEmbedding = Callable[[FoldedGraph], NDArray[np.float32]]
# Fewer designs say too little about whether two launches respond alike.
_LEAST_SHARED_DESIGNS = 3
_ROWS_PER_PASS = 1 << 15


class Cells(NamedTuple):
    """Launches on designs. The leading axes are [launches, designs], and in a batch [programs, ...]."""

    shares: NDArray[np.float32]  # as in Bounds
    ratios: NDArray[np.float32]
    target: NDArray[np.float32]  # log(true cycles / the bounds' cycles)
    known: NDArray[np.bool_]  # whether there is a target
    absolute: NDArray[np.bool_]  # whether it is in cycles, and not in an unknown unit
    log_cycles: NDArray[np.float32]  # the true ones


class Batch(NamedTuple):
    graphs: View | NDArray[np.float32]  # or their fixed embeddings
    graph_of: NDArray[np.int64]  # [programs, launches]: a place among the graphs
    hidden: NDArray[np.bool_]  # [programs]: which are predicted without their embeddings
    cells: Cells
    positives: NDArray[np.bool_]  # [graphs, graphs]
    negatives: NDArray[np.bool_]


class Examples:
    """One program's launches, ready to be drawn."""

    def __init__(self, program: Program, cells: Cells) -> None:
        self.program = program
        self.cells = cells
        dataset = program.dataset
        self.keys = dataset.graph_keys if dataset.counts else np.array(list(dataset.graphs))

    @cached_property
    def chances(self) -> NDArray[np.float64]:
        """A kernel's chance grows with the root of its cycles, so that none fills the batches or is lost."""
        known, log_cycles = self.cells.known[:, 0], self.cells.log_cycles[:, 0].astype(float)
        cycles = np.exp(log_cycles) * known if known.any() else np.ones(len(self.keys))
        names = [self.program.dataset.kernel_names.get(key, "") for key in self.keys.tolist()]
        kernel = np.unique(names, return_inverse=True)[1]
        chances = cycles / np.sqrt(np.bincount(kernel, cycles).clip(1e-30))[kernel]
        return np.asarray(chances / chances.sum())

    def draw(self, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        """Rows of launches, drawn systematically so that they are spread over the program."""
        if len(self.keys) <= count:
            return np.resize(random.permutation(len(self.keys)), count)
        places = (np.arange(count) + random.random(count)) / count
        return random.permutation(self.chances.cumsum().searchsorted(places).clip(max=len(self.keys) - 1))


def examples_of(programs: Sequence[Program]) -> list[Examples]:
    """Work out the bounds of every launch on each design that it has a label for."""
    usable = [program for program in programs if program.dataset.graphs]
    labelled = [(one, one.dataset.counts) for one in usable if one.labels and one.dataset.counts]
    cells: dict[Program, Cells] = {}
    if labelled:
        demands = np.concatenate([np.repeat(demands_of(counts), len(one.labels)) for one, counts in labelled])
        designs = np.concatenate(
            [
                np.tile([label.design for label in one.labels], (len(counts.facts), 1))
                for one, counts in labelled
            ]
        )
        passes = (slice(start, start + _ROWS_PER_PASS) for start in range(0, len(demands), _ROWS_PER_PASS))
        bounds = (Bounds(demands[rows], Parameters(*designs[rows].T)) for rows in passes)
        columns = [
            np.concatenate(parts)
            for parts in zip(*((one.shares, one.ratios, one.cycles) for one in bounds), strict=True)
        ]
        ends = np.cumsum([len(counts.facts) * len(one.labels) for one, counts in labelled])
        for (program, _), *own in zip(
            labelled, *(np.split(column, ends[:-1]) for column in columns), strict=True
        ):
            cells[program] = _labelled_cells(program, *own)
    return [Examples(program, cells.get(program) or _blank_cells(program)) for program in usable]


def _labelled_cells(
    program: Program, shares: NDArray[np.float32], ratios: NDArray[np.float32], bound: NDArray[np.float64]
) -> Cells:
    cycles = np.column_stack([label.cycles[program.dataset.launches - 1] for label in program.labels])
    known = np.isfinite(cycles) & (cycles > 0)
    log_cycles = np.log(np.where(known, cycles, 1))
    target = np.where(known, log_cycles - np.log(bound).reshape(cycles.shape), 0)
    absolute = known & ~np.array([label.relative for label in program.labels])
    shares, ratios = (array.reshape(*cycles.shape, -1) for array in (shares, ratios))
    return Cells(shares, ratios, target.astype(np.float32), known, absolute, log_cycles.astype(np.float32))


def _blank_cells(program: Program) -> Cells:
    shape = (len(program.dataset.launches) or len(program.dataset.graphs), 1)
    zeros, unknown = np.zeros(shape, np.float32), np.zeros(shape, bool)
    shares, ratios = (np.zeros((*shape, width), np.float32) for width in (len(PARTS), RATIO_COUNT))
    return Cells(shares, ratios, zeros, unknown, unknown, zeros)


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
        places = (
            np.arange(settings.programs_per_batch) + random.random(settings.programs_per_batch)
        ) / settings.programs_per_batch
        programs = self._cumulative_chances[on_truth].searchsorted(places).clip(max=len(self.examples) - 1)
        batch = self.of(random.permutation(programs).tolist(), settings.launches_per_program, random)
        graphs = batch.graphs
        if isinstance(graphs, View):
            graphs = with_tokens_hidden(
                graphs, random.random(len(self._vocabulary)) < settings.hide_tokens, random
            )
        return batch._replace(graphs=graphs, hidden=random.random(len(programs)) < settings.hide_embeddings)

    def of(self, programs: Sequence[int], launches: int, random: np.random.Generator) -> Batch:
        """This many launches of each of these programs."""
        places: dict[tuple[int, int], int] = {}
        graph_of, chosen = [], []
        for program in programs:
            examples = self.examples[program]
            rows = examples.draw(launches, random)
            graph_of.append(
                [places.setdefault((program, key), len(places)) for key in examples.keys[rows].tolist()]
            )
            chosen.append(self._on_some_designs(examples, rows, random))
        cells = Cells(*map(np.stack, zip(*chosen, strict=True)))
        graphs, originals = self._graphs(list(places), random)
        positives, negatives = self._pairs(np.array(graph_of), cells, np.array(list(places))[:, 0], originals)
        return Batch(graphs, np.array(graph_of), np.zeros(len(programs), bool), cells, positives, negatives)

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
        both = cells.known[:, :, None] & cells.known[:, None]
        shared = both.sum(axis=3)
        gaps = (cells.log_cycles[:, :, None] - cells.log_cycles[:, None]) * both
        variances = np.square(gaps).sum(axis=3) / shared.clip(1) - np.square(
            gaps.sum(axis=3) / shared.clip(1)
        )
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
