"""Cheap models of L2: which sectors are resident as launches follow one another.

Both are LRU caches of 128-byte lines with four 32-byte sectors each. `L2Model` is fully associative, and
predicts traffic on any GPU of its size. `L2Sets` has the sets of one design, and gives the state to simulate
from. As in Accel-Sim, a sector that was written only in part is dirty, but misses when it is read.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _cache

LINE_BYTES = 128
SECTOR_BYTES = 32
_USUAL_WAYS = 16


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

    @classmethod
    def joined(cls, parts: Iterable["Footprint"]) -> "Footprint":
        """One part after another. A line may then be listed several times."""
        return cls(np.concatenate([np.zeros((0, 3), np.uint64), *(part.runs for part in parts)]))

    @property
    def line_count(self) -> int:
        return int(self.runs[:, 1].sum())

    def merged(self) -> "Footprint":
        """Each line once, in address order, with all that was done to it."""
        lines, *sectors = (*self.lines(), self.filled())
        distinct, places = np.unique(lines, return_inverse=True)
        merged = np.zeros((len(sectors), len(distinct)), np.uint8)
        for total, own in zip(merged, sectors, strict=True):
            np.bitwise_or.at(total, places, own)
        return Footprint.from_lines(distinct, *merged)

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
    """A fully associative L2, which stands for any design of its capacity."""

    def __init__(self, capacity_bytes: int) -> None:
        self._cache = _cache.Cache(max(1, capacity_bytes // LINE_BYTES))

    def touch(self, footprint: Footprint) -> Traffic:
        """Run one launch through the cache."""
        return Traffic(*self._cache.touch(footprint.runs))

    def contents(self) -> Footprint:
        """All that is resident, oldest first: readable sectors as read, dirty ones as written."""
        return Footprint.from_bytes(self._cache.contents())


class L2Layout(NamedTuple):
    """How a design spreads lines over its L2. Each of `slices` has `sets` sets of `ways` lines.

    Pieces of 2 ** `channel_shift` bytes go to the DRAM channels in turn, and the lowest bits of `bank_mask`
    choose among a channel's slices.
    """

    slices: int
    sets: int
    ways: int
    hashed_sets: bool = True
    hashed_slices: bool = False
    channels: int = 1
    channel_shift: int = 8
    bank_mask: int = 0

    @classmethod
    def of_size(cls, capacity_bytes: int) -> "L2Layout":
        """A usual layout for an L2 of which only the capacity is known."""
        lines = max(1, capacity_bytes // LINE_BYTES)
        ways = min(lines, _USUAL_WAYS)
        return cls(1, lines // ways, ways, hashed_sets=False)

    @property
    def set_count(self) -> int:
        return self.slices * self.sets

    @property
    def line_count(self) -> int:
        return self.set_count * self.ways


class L2Sets:
    """The set-associative L2 of one design. It starts empty, and then runs `state` if that is given."""

    def __init__(self, layout: L2Layout, state: Footprint | None = None) -> None:
        self._cache = _cache.SetCache(layout)
        if state is not None:
            self.touch(state)

    def touch(self, footprint: Footprint) -> Traffic:
        return Traffic(*self._cache.touch(footprint.runs))

    def contents(self) -> Footprint:
        """All that is resident, oldest first: readable sectors as read, dirty ones as written."""
        return Footprint.from_bytes(self._cache.contents())

    def sets_of(self, lines: NDArray[np.uint64]) -> NDArray[np.int64]:
        """The set of each line, numbered across all slices."""
        return np.frombuffer(self._cache.sets_of(np.ascontiguousarray(lines)), np.int64)
