"""What a user would script in ten minutes."""

from collections.abc import Iterable, Iterator

import numpy as np

from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.sampling.gcl import gcl
from gcl_sampler.sampling.method import SamplingSettings, Selection, members_by_group, number_groups


def exact(table: LaunchTable, settings: SamplingSettings) -> Selection:
    """One random launch for each distinct name, grid, block and instruction count."""
    facts = table.facts
    clusters = number_groups(
        table.name_index, *facts["grid"].T, *facts["block"].T, facts["warp_instructions"]
    )
    random = np.random.default_rng(settings.seed)
    rows = np.array([random.choice(members) for members in members_by_group(clusters)])
    return Selection(clusters, rows, np.bincount(clusters).astype(float))


def uniform(table: LaunchTable, settings: SamplingSettings, seeds: Iterable[int]) -> Iterator[Selection]:
    """As many samples as our own method takes, drawn uniformly."""
    count = len(next(gcl(table, settings, [settings.seed])).rows)
    for seed in seeds:
        rows = np.random.default_rng(seed).choice(len(table), count, replace=False)
        yield Selection(np.zeros(len(table), np.int64), rows, np.full(count, len(table) / count))
