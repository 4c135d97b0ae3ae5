"""How to bring Accel-Sim's L2 to a sample's state with as few simulated cycles as possible.

Copies cost no cycles, but their lines are clean. So each set is filled in three steps, oldest line first:
copies, then a primer kernel that stores the dirty lines which the sample may evict, then copies again. A line
that only takes up room is replaced by a spare line of the same set, because spare lines are contiguous and
one command copies many.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.l2 import Footprint, L2Layout, L2Sets
from gcl_sampler.sampling.primer_cost import IDLE_PRIMER_CYCLES, PRIMER_TRIP_CYCLES
from gcl_sampler.simulation.accel_sim.copies import SPARE_LINE
from gcl_sampler.simulation.stakes import Flags, Sectors, Stakes, count_sectors

SLICE_ACCESSES_PER_CYCLE = 0.85
# The spare lines are looked for in this many capacities, which holds enough for every set.
SPARE_CAPACITIES = 2
# To store fewer of the dirty lines than this is not worth the primer's trip to L2.
_LEAST_SHARE = 1 / 3
_WHOLE_LINE = 15
_GOLDEN_FRACTION = 0.6180339887


class Recipe(NamedTuple):
    """`before` and `after` have the sectors to copy as read ones. `primer` is for `write_primer`."""

    before: Footprint
    primer: Footprint
    after: Footprint

    def cycles(self, layout: L2Layout) -> float:
        """What its primer is expected to take, if that loads only lines that were copied."""
        if not self.primer.line_count:
            return IDLE_PRIMER_CYCLES
        accesses = sum(map(count_sectors, self.primer.lines()[1:]))
        return PRIMER_TRIP_CYCLES + accesses / (SLICE_ACCESSES_PER_CYCLE * layout.slices)


def lines_to_store(stakes: Stakes, most_cycles: float) -> Flags:
    """The dirty lines that the sample may evict, in as many sets as a primer can do in `most_cycles`."""
    cycles = recipe_with_copies(stakes, stakes.written_back).cycles(stakes.layout)
    if cycles <= max(most_cycles, IDLE_PRIMER_CYCLES):
        return stakes.written_back
    share = (most_cycles - PRIMER_TRIP_CYCLES) / (cycles - PRIMER_TRIP_CYCLES)
    if share < _LEAST_SHARE:
        return np.zeros_like(stakes.written_back)
    # Multiples of the golden ratio spread the chosen sets evenly over the slices.
    stored: Flags = stakes.written_back & (stakes.sets * _GOLDEN_FRACTION % 1 < share)
    return stored


def recipe_with_copies(stakes: Stakes, stored: Flags) -> Recipe:
    """The primer stores the `stored` lines, and loads one sector of each line between them in a set."""
    lines, placed, contested = _places(stakes, stored)
    spare = lines != stakes.lines
    stores = stakes.dirty * stored
    copied = np.where(spare, _WHOLE_LINE, _present(stakes) * stakes.used & ~stores).astype(np.uint8)
    # In a set where nothing is at risk the order is free, and address order takes the fewest commands.
    order = np.lexsort((lines, -np.where(contested, stakes.ages, stakes.layout.ways)))

    def copies(chosen: Flags) -> Footprint:
        rows = order[(chosen & (copied != 0))[order]]
        return Footprint.from_lines(lines[rows], copied[rows], np.zeros(len(rows), np.uint8))

    has_stores = stakes.oldest_in_set(stored) >= 0
    late = has_stores & (stakes.ages < stakes.youngest_in_set(stored))
    rows = order[(placed & ~late & (stakes.ages <= stakes.oldest_in_set(stored)))[order]]
    loads = _lowest(copied) * ~stored
    primer = Footprint.from_lines(lines[rows], loads[rows], stores[rows], (stores & stakes.readable)[rows])
    return Recipe(copies(placed & ~late), primer, copies(placed & late))


def recipe_without_copies(stakes: Stakes) -> Recipe:
    """For a trace that cannot be moved to where copies land. Every line that it loads comes from DRAM."""
    lines, placed, _ = _places(stakes, stakes.written_back)
    stores = stakes.dirty * stakes.written_back
    present = _present(stakes)
    loads = np.where(lines != stakes.lines, 1, present & (stakes.read | stakes.written) & ~stores)
    loads = np.where((loads | stores) == 0, _lowest(present), loads).astype(np.uint8)
    order = np.argsort(-stakes.ages, kind="stable")
    rows = order[placed[order]]
    nothing = Footprint.joined([])
    primer = Footprint.from_lines(lines[rows], loads[rows], stores[rows], (stores & stakes.readable)[rows])
    return Recipe(nothing, primer, nothing)


def _present(stakes: Stakes) -> Sectors:
    """The sectors to make valid. A partly written one is left out if the sample's read must miss it."""
    return stakes.readable | stakes.dirty & ~stakes.read


def _lowest(masks: Sectors) -> Sectors:
    return masks & -masks


def _places(stakes: Stakes, stored: Flags) -> tuple[NDArray[np.uint64], Flags, Flags]:
    """For each row: the line to put in its place, whether one is needed, and whether its set's order matters.

    A set needs its lines from the oldest one that matters and is at risk. Older ways may as well be empty.
    """
    own = stored | (stakes.used & (_present(stakes) != 0))
    oldest = stakes.oldest_in_set(own & stakes.at_risk)
    spare = ~own & (stakes.ages <= oldest)
    lines = stakes.lines.copy()
    if spare.any():
        lines[spare] = _spare_lines(stakes.layout)[stakes.sets[spare], stakes.ages[spare]]
    return lines, own | spare, oldest >= 0


def _spare_lines(layout: L2Layout) -> NDArray[np.uint64]:
    """A line that no trace touches, for each set and age."""
    candidates = np.arange(SPARE_LINE, SPARE_LINE + SPARE_CAPACITIES * layout.line_count, dtype=np.uint64)
    sets = L2Sets(layout).sets_of(candidates)
    order = np.argsort(sets, kind="stable")
    firsts = np.searchsorted(sets[order], np.arange(layout.set_count))
    return np.take(candidates[order], firsts[:, None] + np.arange(layout.ways), mode="clip")
