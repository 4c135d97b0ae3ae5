"""Which lines of L2 matter to a launch: those that it uses, and the dirty ones that it may evict."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.l2 import Footprint, L2Layout, L2Sets

Sectors = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Stakes:
    """A row for each line that is resident when the launch starts. A mask has a bit for each sector."""

    layout: L2Layout
    lines: NDArray[np.uint64]
    readable: Sectors
    dirty: Sectors
    read: Sectors  # by the launch
    written: Sectors  # by the launch
    sets: Integers
    ages: Integers  # the number of younger lines in the set
    at_risk: Flags  # the launch brings enough lines into the set to evict this one

    @classmethod
    def of(cls, state: Footprint, launch: Footprint, layout: L2Layout) -> "Stakes":
        """`state` and `launch` are touches in order, and may list a line more than once."""
        l2 = L2Sets(layout, state)
        lines, readable, dirty = l2.contents().lines()
        sets = l2.sets_of(lines)
        # Set after set, and the youngest line first.
        order = np.lexsort((-np.arange(len(lines)), sets))
        lines, readable, dirty, sets = lines[order], readable[order], dirty[order], sets[order]
        set_starts = np.searchsorted(sets, sets)

        own_lines, own_read, own_written = launch.merged().lines()
        _, resident, own = np.intersect1d(lines, own_lines, assume_unique=True, return_indices=True)
        read, written = np.zeros_like(readable), np.zeros_like(readable)
        read[resident], written[resident] = own_read[own], own_written[own]

        # In the worst order, every line of the launch becomes younger than this one before it is used.
        unused = (read | written) == 0
        unused_so_far = np.cumsum(unused)
        rivals = unused_so_far - (unused_so_far - unused)[set_starts]
        rivals += np.bincount(l2.sets_of(own_lines), minlength=layout.set_count)[sets]
        ages = np.arange(len(lines)) - set_starts
        return cls(layout, lines, readable, dirty, read, written, sets, ages, rivals > layout.ways)

    @property
    def used(self) -> Flags:
        return (self.read | self.written).astype(bool)

    @property
    def written_back(self) -> Flags:
        written_back: Flags = self.at_risk & (self.dirty != 0)
        return written_back

    def state(self, dirty: Sectors) -> Footprint:
        """The same lines, oldest first, with these sectors dirty."""
        order = np.argsort(-self.ages, kind="stable")
        readable, dirty = self.readable[order], dirty[order]
        return Footprint.from_lines(self.lines[order], readable, dirty, dirty & readable)

    def oldest_in_set(self, chosen: Flags) -> Integers:
        """For each row, the age of the oldest chosen line in its set, or -1."""
        oldest = np.full(self.layout.set_count, -1)
        np.maximum.at(oldest, self.sets[chosen], self.ages[chosen])
        return oldest[self.sets]

    def youngest_in_set(self, chosen: Flags) -> Integers:
        """For each row, the age of the youngest chosen line in its set, or the number of ways."""
        youngest = np.full(self.layout.set_count, self.layout.ways)
        np.minimum.at(youngest, self.sets[chosen], self.ages[chosen])
        return youngest[self.sets]


def count_sectors(masks: Sectors) -> int:
    return int(np.unpackbits(masks).sum())
