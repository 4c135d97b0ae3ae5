"""Basic-block vectors in the style of Photon (MICRO 2023), at the level of whole launches."""

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.plans.table import Integers, LaunchTable
from gcl_sampler.sampling.method import (
    SamplingSettings,
    Selection,
    first_of_each,
    members_by_group,
    number_groups,
)

MAX_DISTANCE = 0.05


def bbv(table: LaunchTable, settings: SamplingSettings) -> Selection:
    """A launch reuses the earlier representative closest in warps among those within 5%, or becomes one."""
    # The stored vectors are shares; executed instructions make a launch's size count, as a BBV's does.
    vectors = table.facts["basic_blocks"] * table.facts["warp_instructions"][:, None].astype(np.float32)
    warps = table.block_counts * -(-table.block_threads // WARP_LANES)
    repeats = members_by_group(number_groups(warps, *vectors.T))
    representatives = _representatives(vectors, [int(rows[0]) for rows in repeats])
    reused = np.zeros(len(table), np.int64)
    for rows in repeats:
        close = _close_to(vectors, rows[0], representatives)
        preferred = close[np.argsort(np.abs(warps[close] - warps[rows[0]]), kind="stable")]
        # A repeat may find a better representative than the launch that it repeats did, so the better ones
        # overwrite the worse, from the launch at which they exist.
        for representative in preferred[::-1]:
            reused[rows[np.searchsorted(rows, representative) :]] = representative
    return first_of_each(reused)


def _representatives(vectors: NDArray[np.float32], candidates: list[int]) -> Integers:
    """Those of the ascending rows that are close to no earlier representative."""
    found, count = np.zeros(len(candidates), np.int64), 0
    for row in candidates:
        if not len(_close_to(vectors, row, found[:count])):
            found[count], count = row, count + 1
    return found[:count]


def _close_to(vectors: NDArray[np.float32], row: int, others: Integers) -> Integers:
    """Those of the other rows whose vectors are within `MAX_DISTANCE` of this row's."""
    distances = np.linalg.norm(vectors[others] - vectors[row], axis=1)
    close: Integers = others[distances <= MAX_DISTANCE * np.linalg.norm(vectors[row])]
    return close
