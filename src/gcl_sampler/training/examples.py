"""A program's launches as the head's inputs and targets, worked out once before training."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.bounds import PARTS, Bounds
from gcl_sampler.encoder.demands import demands_of
from gcl_sampler.encoder.ratios import RATIO_COUNT, ratios_of
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.training.programs import TrainingProgram

_ROWS_PER_PASS = 1 << 15


class Cells(NamedTuple):
    """Launches on designs. The leading axes are [launches, designs], and in a batch [programs, ...]."""

    shares: NDArray[np.float32]  # as in Bounds
    ratios: NDArray[np.float32]
    target: NDArray[np.float32]  # log(true cycles / the bounds' cycles)
    known: NDArray[np.bool_]  # whether there is a target
    absolute: NDArray[np.bool_]  # whether it is in cycles, and not in an unknown unit
    log_cycles: NDArray[np.float32]  # the true ones


class Examples:
    """One program's launches, ready to be drawn."""

    def __init__(self, program: TrainingProgram, cells: Cells) -> None:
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
        """Rows of launches."""
        if len(self.keys) <= count:
            return np.resize(random.permutation(len(self.keys)), count)
        return draw_systematically(self.chances.cumsum(), count, random)


def draw_systematically(
    cumulative_chances: NDArray[np.float64], count: int, random: np.random.Generator
) -> NDArray[np.int64]:
    """One draw from each of `count` equal parts of the distribution, in a random order."""
    places = (np.arange(count) + random.random(count)) / count
    return random.permutation(cumulative_chances.searchsorted(places).clip(max=len(cumulative_chances) - 1))


def examples_of(programs: Sequence[TrainingProgram]) -> list[Examples]:
    """The examples of each program that has any graph."""
    usable = [program for program in programs if program.dataset.graphs]
    cells = _cells_of_labelled(usable)
    return [Examples(program, cells.get(program) or _blank_cells(program)) for program in usable]


def _cells_of_labelled(programs: Sequence[TrainingProgram]) -> dict[TrainingProgram, Cells]:
    """The bounds of all programs are worked out together, since most programs have only a few launches."""
    demands, designs = {}, []
    for program in programs:
        if program.labels and (counts := program.dataset.counts):
            demands[program] = np.repeat(demands_of(counts), len(program.labels))
            designs.append(np.tile([label.design for label in program.labels], (len(counts.facts), 1)))
    if not demands:
        return {}
    all_demands, all_designs = np.concatenate(list(demands.values())), np.concatenate(designs)
    passes = []
    for start in range(0, len(all_demands), _ROWS_PER_PASS):
        rows = slice(start, start + _ROWS_PER_PASS)
        bounds = Bounds(all_demands[rows], Parameters(*all_designs[rows].T))
        passes.append((bounds.shares, ratios_of(bounds), bounds.cycles))
    ends = np.cumsum([len(rows) for rows in designs])[:-1]
    columns = (np.split(np.concatenate(parts), ends) for parts in zip(*passes, strict=True))
    return {program: _labelled_cells(program, *own) for program, *own in zip(demands, *columns, strict=True)}


def _labelled_cells(
    program: TrainingProgram,
    shares: NDArray[np.float32],
    ratios: NDArray[np.float32],
    bound: NDArray[np.float64],
) -> Cells:
    cycles = np.column_stack([label.cycles[program.dataset.launches - 1] for label in program.labels])
    known = np.isfinite(cycles) & (cycles > 0)
    log_cycles = np.log(np.where(known, cycles, 1))
    target = np.where(known, log_cycles - np.log(bound).reshape(cycles.shape), 0)
    absolute = known & ~np.array([label.relative for label in program.labels])
    shares, ratios = (array.reshape(*cycles.shape, -1) for array in (shares, ratios))
    return Cells(shares, ratios, target.astype(np.float32), known, absolute, log_cycles.astype(np.float32))


def _blank_cells(program: TrainingProgram) -> Cells:
    shape = (len(program.dataset.launches) or len(program.dataset.graphs), 1)
    zeros, unknown = np.zeros(shape, np.float32), np.zeros(shape, bool)
    shares, ratios = (np.zeros((*shape, width), np.float32) for width in (len(PARTS), RATIO_COUNT))
    return Cells(shares, ratios, zeros, unknown, unknown, zeros)
