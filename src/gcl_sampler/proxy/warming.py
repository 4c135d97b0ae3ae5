"""What L2 must hold when a shortened launch starts, for it to miss and write back at the original's rate.

A tenth of a loop over a small table still touches all of the table, so it would pay ten times its share of
cold misses. And a tenth of a stream that flushes L2 may fit into it, and so pay for no write-backs.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES, Footprint
from gcl_sampler.proxy.arrays import Memory, arrays_that_stay, requested_sectors
from gcl_sampler.proxy.cutting import GOLDEN_FRACTION
from gcl_sampler.proxy.loops import Integers
from gcl_sampler.simulation.priming import NOTABLE_WRITE_BACKS, SURELY_EVICTED_AGE
from gcl_sampler.traces import Records

# Less than this many times an array's fair share of cold misses is no excess.
NOTABLE_EXCESS = 1.5
_LINE_SECTORS = LINE_BYTES // SECTOR_BYTES


class Warming:
    """Notes how early in a warp each sector of the arrays that stay in L2 is first wanted."""

    def __init__(self, memory: Memory, l2_bytes: int) -> None:
        staying = arrays_that_stay([array.touched_bytes for array in memory.arrays], l2_bytes)
        read = [index for index in staying if memory.arrays[index].read]
        self._arrays = [memory.arrays[index] for index in read]
        self._wanted = np.isin(memory.array_of, read)
        self._sectors: Integers = np.zeros(0, np.int64)
        self._times: Integers = np.zeros(0, np.int64)

    def add(self, kept: Records) -> None:
        places, sectors = requested_sectors(kept, self._wanted)
        times = places - kept.warp_offsets[np.searchsorted(kept.warp_offsets, places, "right") - 1]
        sectors, times = np.append(self._sectors, sectors), np.append(self._times, times)
        order = np.argsort(times, kind="stable")
        self._sectors, firsts = np.unique(sectors[order], return_index=True)
        self._times = times[order][firsts]

    def excess(self, factor: float) -> Footprint:
        """Each array's earliest sectors stay cold, as many as the original's over `factor`."""
        warm = np.zeros(len(self._sectors), bool)
        for array in self._arrays:
            first, last = np.searchsorted(self._sectors, np.array([array.start, array.end]) // SECTOR_BYTES)
            fair = round(array.touched_bytes / SECTOR_BYTES / factor)
            if last - first > NOTABLE_EXCESS * fair:
                warm[first + np.argsort(self._times[first:last], kind="stable")[fair:]] = True
        lines, line_of = np.unique(self._sectors[warm] // _LINE_SECTORS, return_inverse=True)
        bits = np.bincount(line_of, 1 << self._sectors[warm] % _LINE_SECTORS).astype(np.uint8)
        return Footprint.from_lines(lines.astype(np.uint64), bits, np.zeros_like(bits))


class _Use(Protocol):
    @property
    def touched_bytes(self) -> int: ...
    @property
    def written(self) -> bool: ...


def evicted_dirty_share(arrays: Sequence[_Use], l2_bytes: int) -> float | None:
    """Of the lines that a launch evicts; 0 if too few to matter, and None unless it flushes L2."""
    touched = sum(array.touched_bytes for array in arrays)
    if touched <= l2_bytes * SURELY_EVICTED_AGE:
        return None
    share = sum(array.touched_bytes for array in arrays if array.written) / touched * (1 - l2_bytes / touched)
    return share if share >= NOTABLE_WRITE_BACKS else 0


def steady_contents(memory: Memory, l2_bytes: int) -> Footprint | None:
    """Unrelated lines, as dirty as those that the launch evicts; None unless it flushes L2."""
    share = evicted_dirty_share(memory.arrays, l2_bytes)
    if share is None:
        return None
    count = l2_bytes // LINE_BYTES if share else 0
    dirty = np.arange(count) * GOLDEN_FRACTION % 1 < share
    first = max(array.end for array in memory.arrays) // LINE_BYTES + 1
    # One sector is enough for a clean line to take its place.
    read, stored = (~dirty).astype(np.uint8), dirty.astype(np.uint8) * np.uint8((1 << _LINE_SECTORS) - 1)
    return Footprint.from_lines(np.arange(first, first + count, dtype=np.uint64), read, stored)
