"""Basic-block vectors in the style of Photon (MICRO 2023), at the level of whole launches."""

import numpy as np

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.sampling.method import Selection, Settings, first_of_each, number_groups

MAX_DISTANCE = 0.05


def bbv(table: LaunchTable, settings: Settings) -> Selection:
    """A launch reuses the representative closest in warps among those within 5%, or becomes one."""
    # The stored vectors are shares; executed instructions make a launch's size count, as a BBV's does.
    vectors = table.facts["basic_blocks"] * table.facts["warp_instructions"][:, None].astype(np.float32)
    warps = table.block_counts * -(-table.block_threads // WARP_LANES)
    groups = number_groups(warps, *vectors.T)
    firsts = np.unique(groups, return_index=True)[1]
    labels, representatives, count = np.zeros(len(firsts), np.int64), np.zeros(len(firsts), np.int64), 0
    for group, row in enumerate(firsts):
        earlier = representatives[:count]
        close = np.linalg.norm(vectors[earlier] - vectors[row], axis=1) <= MAX_DISTANCE * np.linalg.norm(
            vectors[row]
        )
        if close.any():
            labels[group] = np.argmin(np.where(close, np.abs(warps[earlier] - warps[row]), np.inf))
        else:
            labels[group], representatives[count], count = count, row, count + 1
    return first_of_each(labels[groups])
