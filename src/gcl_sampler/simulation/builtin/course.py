"""The course of one launch in the built-in model: where every warp was at regular moments."""

from dataclasses import dataclass
from typing import NamedTuple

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
    return Footprint.from_lines(packed[:, 0] >> _SECTOR_BITS, read, written, filled)


class Skip(NamedTuple):
    """A part of a launch that was fast-forwarded, at the pace of the detailed stretch before it.

    `measured` has the counters of that stretch, and `ipc_error` the relative standard error of its IPC.
    `work` has the skip's own counters. `later_pace` is how many times longer that work takes at the pace
    that was measured after it.
    """

    measured: dict[str, int]
    ipc_error: float
    work: dict[str, int]
    warp_cycles: float
    later_pace: float

    @property
    def cycles(self) -> int:
        return self.work["cycles"]

    @property
    def correction(self) -> float:
        """The cycles to add, if the pace changed evenly from the one measurement to the other."""
        return self.cycles * (self.later_pace - 1) / 2
