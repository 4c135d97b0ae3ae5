"""Sieve (ISPASS 2023): strata by name and instruction count, weighted by instructions.

    cycles = Σ stratum's instructions × representative's cycles / representative's instructions

A kernel's launches are split until the coefficient of variation (CoV) of their instruction counts is below
0.4 in every stratum.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.stats import gaussian_kde

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.method import SamplingSettings, Selection, members_by_group, number_groups

MAX_VARIATION = 0.4
DENSITY_POINTS = 50


def sieve(table: LaunchTable, settings: SamplingSettings) -> Selection:
    instructions = np.maximum(table.facts["warp_instructions"], 1).astype(float)
    threads = table.block_counts * table.block_threads
    clusters = np.zeros(len(table), np.int64)
    rows: list[int] = []
    for named in members_by_group(number_groups(table.name_index)):
        for stratum, representative in _strata(instructions[named], threads[named]):
            clusters[named[stratum]] = len(rows)
            rows.append(int(named[representative]))
    return Selection(clusters, np.array(rows), np.bincount(clusters, instructions) / instructions[rows])


def _strata(instructions: Floats, threads: Integers) -> Iterator[tuple[Integers, int]]:
    """The strata of one kernel's launches, each with the launch that stands for it."""
    everyone = np.arange(len(instructions))
    counts, count_index, repeats = np.unique(instructions, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        yield everyone, 0
    elif _variation(counts, repeats) < MAX_VARIATION:
        yield everyone, int(_commonest(_commonest(everyone, threads), instructions)[0])
    else:
        starts = _stratum_starts(counts, repeats)
        for stratum in members_by_group(np.searchsorted(starts, count_index, side="right") - 1):
            median = np.sort(instructions[stratum])[len(stratum) // 2]
            yield stratum, int(stratum[instructions[stratum] == median][0])


def _variation(counts: Floats, repeats: Integers) -> float:
    """The CoV of launches among which each instruction count occurs `repeats` times."""
    mean = np.average(counts, weights=repeats)
    return float(np.sqrt(np.average(np.square(counts - mean), weights=repeats)) / mean)


def _commonest(launches: Integers, values: Floats | Integers) -> Integers:
    groups = number_groups(values[launches])
    commonest: Integers = launches[groups == np.argmax(np.bincount(groups))]
    return commonest


def _stratum_starts(counts: Floats, repeats: Integers) -> list[int]:
    """Split the ascending distinct counts until no part varies too much. Gives each part's first place."""
    starts, waiting = [], [(0, len(counts))]
    while waiting:
        start, end = waiting.pop()
        if _variation(counts[start:end], repeats[start:end]) < MAX_VARIATION:
            starts.append(start)
        else:
            cuts = _density_minima(counts[start:end]) or [_widest_gap(counts[start:end])]
            waiting += pairwise([start, *(start + cut for cut in cuts), end])
    return sorted(starts)


def _density_minima(counts: Floats) -> list[int]:
    """The place of the first count above each minimum of the counts' Gaussian kernel density."""
    grid = np.linspace(counts[0], counts[-1], DENSITY_POINTS)
    density = gaussian_kde(counts)(grid)
    minima = grid[1:-1][(density[1:-1] < density[:-2]) & (density[1:-1] <= density[2:])]
    return sorted(set(np.searchsorted(counts, minima, side="right").tolist()))


def _widest_gap(counts: Floats) -> int:
    """The place of the count above the widest gap.

    Of equal gaps this takes the middle one. The first would peel evenly spaced counts off one at a time, and
    cost Sieve a sample for each.
    """
    gaps = np.diff(counts)
    widest = np.flatnonzero(gaps == gaps.max())
    return int(widest[len(widest) // 2]) + 1
