"""The course of one launch in the built-in model: where every warp was at regular moments."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.l2 import Footprint

_SECTOR_BITS = 12


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A moment of a launch. Blocks are known by their turn, which is their place in the trace.

    `counters` are those so far, with the cycles counted from the first block's start. The blocks before
    `blocks_dealt` have started. `resident` has the turn and the SM of each one that has not ended, and the
    same row of `positions` has the number of instructions that each of its warps has issued. All the warps
    of a block have passed the same barriers.
    """

    counters: dict[str, int]
    completed: int  # the thread instructions that are no longer in flight
    trip_cycles: int  # how long the memory accesses that are under way take, with all their queueing
    blocks_dealt: int
    resident: NDArray[np.int64]
    positions: NDArray[np.uint32]
    packed_l2: NDArray[np.uint64] | None  # kept for some snapshots only

    def l2(self) -> Footprint:
        """What L2 held, oldest first."""
        assert self.packed_l2 is not None
        return unpack_l2(self.packed_l2)


def unpack_l2(packed: NDArray[np.uint64]) -> Footprint:
    """From a column that has each line's number above its sector bits."""
    read, written, filled = ((packed[:, 0] >> shift & 15).astype(np.uint8) for shift in (0, 4, 8))
    return Footprint.from_lines(packed[:, 0] >> np.uint64(_SECTOR_BITS), read, written, filled)
