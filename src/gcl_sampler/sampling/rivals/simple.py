"""What a user would script in ten minutes."""

import numpy as np

from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.sampling.gcl import gcl
from gcl_sampler.sampling.method import Selection, Settings, members_by_group, number_groups


def exact(table: LaunchTable, settings: Settings) -> Selection:
    """One random launch for each distinct name, grid, block and instruction count."""
    facts = table.facts
    clusters = number_groups(
        table.name_index, *facts["grid"].T, *facts["block"].T, facts["warp_instructions"]
    )
    random = np.random.default_rng(settings.seed)
    rows = np.array([random.choice(members) for members in members_by_group(clusters)])
    return Selection(clusters, rows, np.bincount(clusters).astype(float))


def uniform(table: LaunchTable, settings: Settings) -> Selection:
    """As many samples as our own method takes, drawn uniformly."""
    count = len(gcl(table, settings).rows)
    rows = np.random.default_rng(settings.seed).choice(len(table), count, replace=False)
    return Selection(np.zeros(len(table), np.int64), rows, np.full(count, len(table) / count))
