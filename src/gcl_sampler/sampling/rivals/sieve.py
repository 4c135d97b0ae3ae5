"""Sieve (ISPASS 2023): strata by name and instruction count, weighted by instructions."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import gaussian_kde

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.method import Selection, Settings, members_by_group, number_groups

LOW_VARIATION = 0.4
HIGH_VARIATION = 0.5
DENSITY_POINTS = 50


def _variation(counts: Floats) -> float:
    return float(counts.std() / max(counts.mean(), 1))


def _commonest(rows: Integers, values: np.ndarray) -> Integers:
    groups = number_groups(values[rows])
    commonest: Integers = rows[groups == np.argmax(np.bincount(groups))]
    return commonest


def _cut_at_minima(rows: Integers, instructions: Floats) -> list[Integers]:
    distinct = np.unique(instructions[rows])
    grid = np.linspace(distinct[0], distinct[-1], DENSITY_POINTS)
    density = gaussian_kde(distinct)(grid)
    minima = grid[1:-1][(density[1:-1] < density[:-2]) & (density[1:-1] <= density[2:])]
    return [
        rows[members]
        for members in members_by_group(number_groups(np.searchsorted(minima, instructions[rows])))
    ]


def _strata(rows: Integers, instructions: Floats, threads: Integers) -> Iterator[tuple[Integers, int]]:
    """The strata of one name, each with the row that stands for it."""
    variation = _variation(instructions[rows])
    if variation == 0:
        yield rows, int(rows[0])
    elif variation < LOW_VARIATION:
        yield rows, int(_commonest(_commonest(rows, threads), instructions)[0])
    else:
        for part in _cut_at_minima(rows, instructions):
            for stratum in (
                _cut_at_minima(part, instructions)
                if _variation(instructions[part]) > HIGH_VARIATION
                else [part]
            ):
                median = np.sort(instructions[stratum])[len(stratum) // 2]
                yield stratum, int(stratum[instructions[stratum] == median][0])


def sieve(table: LaunchTable, settings: Settings) -> Selection:
    instructions = np.maximum(table.facts["warp_instructions"], 1).astype(float)
    threads = table.block_counts * table.block_threads
    clusters = np.zeros(len(table), np.int64)
    rows: list[int] = []
    for named in members_by_group(number_groups(table.name_index)):
        for stratum, row in _strata(named, instructions, threads):
            clusters[stratum] = len(rows)
            rows.append(row)
    return Selection(clusters, np.array(rows), np.bincount(clusters, instructions) / instructions[rows])
