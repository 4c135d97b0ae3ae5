"""A cheap L2: which sectors are resident as launches follow one another.

It is one fully associative LRU set of 128-byte lines with four 32-byte sectors each. As in Accel-Sim, a
sector that was written only in part is dirty, but misses when it is read.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _cache

LINE_BYTES = 128
SECTOR_BYTES = 32


@dataclass(frozen=True, eq=False)
class Footprint:
    """Lines of global memory, least recently touched first, as runs of consecutive lines.

    `runs` has a row per run: first line (address // 128), line count, and sector bits. Bits 0-3 mark the
    sectors read in each line, bits 4-7 those written, and bits 8-11 those written in full.
    """

    runs: NDArray[np.uint64]

    @classmethod
    def from_bytes(cls, data: bytes) -> "Footprint":
        return cls(np.frombuffer(data, np.uint64).reshape(-1, 3))

    @classmethod
    def from_lines(
        cls,
        lines: NDArray[np.uint64],
        read: NDArray[np.uint8],
        written: NDArray[np.uint8],
        filled: NDArray[np.uint8] | None = None,
    ) -> "Footprint":
        """Without `filled`, every written sector counts as written in full."""
        filled = written if filled is None else filled
        bits = read.astype(np.uint64) | written.astype(np.uint64) << 4 | filled.astype(np.uint64) << 8
        starts_run = np.ones(len(lines), dtype=bool)
        starts_run[1:] = (lines[1:] != lines[:-1] + np.uint64(1)) | (bits[1:] != bits[:-1])
        starts = np.flatnonzero(starts_run)
        counts = np.diff(starts, append=len(lines)).astype(np.uint64)
        return cls(np.column_stack([lines[starts], counts, bits[starts]]).astype(np.uint64))

    @property
    def line_count(self) -> int:
        return int(self.runs[:, 1].sum())

    def filled(self) -> NDArray[np.uint8]:
        """The sectors written in full in each of `lines()`."""
        return np.repeat(self.runs[:, 2] >> 8, self.runs[:, 1].astype(np.int64)).astype(np.uint8)

    def lines(self) -> tuple[NDArray[np.uint64], NDArray[np.uint8], NDArray[np.uint8]]:
        """Each line, the sectors read in it and the sectors written in it."""
        counts = self.runs[:, 1].astype(np.int64)
        place_in_run = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        bits = np.repeat(self.runs[:, 2], counts).astype(np.uint8)
        lines = np.repeat(self.runs[:, 0], counts) + place_in_run.astype(np.uint64)
        return lines, bits & np.uint8(15), bits >> np.uint8(4)


class Traffic(NamedTuple):
    """Distinct sectors of one launch, by what the L2 held when they were touched."""

    read_hits: int
    read_misses: int
    write_hits: int
    write_misses: int
    write_backs: int


class L2Model:
    def __init__(self, capacity_bytes: int) -> None:
        self._cache = _cache.Cache(max(1, capacity_bytes // LINE_BYTES))

    def touch(self, footprint: Footprint) -> Traffic:
        """Run one launch through the cache."""
        return Traffic(*self._cache.touch(footprint.runs))

    def contents(self) -> Footprint:
        """All that is resident, oldest first: readable sectors as read, dirty ones as written."""
        return Footprint.from_bytes(self._cache.contents())

    def resident(self, footprint: Footprint) -> Footprint:
        """The part of `contents()` in the footprint's lines, in the footprint's order. Nothing is changed."""
        return Footprint.from_bytes(self._cache.resident(footprint.runs))

    def holds(self, footprint: Footprint) -> bool:
        """Whether touching the footprint would change nothing but the order of the lines."""
        resident = self.resident(footprint)
        if resident.line_count < footprint.line_count:
            return False
        (_, readable, dirty), (_, read, written) = resident.lines(), footprint.lines()
        return not (((read | footprint.filled()) & ~readable) | (written & ~dirty)).any()
