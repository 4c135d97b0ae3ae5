"""Choose the periods of a launch's course that stand for all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.machine import Machine
from gcl_sampler.miniatures.errors import Character
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.simulation.builtin.course import Snapshot
from gcl_sampler.simulation.builtin.skips import BUSY_DRAM, dram_peak

# How much a period's place in the launch counts beside its use of the GPU. An even launch is split by time.
_PLACE_WEIGHT = 0.1
# A miniature goes on past its window by this share of the window, and by this many cycles at least.
_OVERRUN_SHARE, _LEAST_OVERRUN_CYCLES = 0.25, 1_000
# Of the sectors that DRAM moves.
_HEAVY_WRITE_SHARE = 1 / 3
# The length of the periods between which a launch's swing is measured.
_SWING_CYCLES = 4_000


@dataclass(frozen=True, eq=False)
class TimeWindow:
    """A period of the course, which stands for a cluster of periods with `share` of the launch's cycles.

    `unlikeness` says how far its use of the GPU is from theirs, relative to the launch's mean use. `overrun`
    is where its miniature ends if the simulator can be stopped at `end`.
    """

    start: Snapshot
    end: Snapshot
    overrun: Snapshot
    share: float
    unlikeness: float

    @property
    def cycles(self) -> int:
        return self.end.counters[CYCLES] - self.start.counters[CYCLES]


@dataclass(frozen=True, eq=False)
class Timeline:
    """How a launch used the GPU over time. The course's last snapshot is the launch's end."""

    course: list[Snapshot]
    machine: Machine

    @cached_property
    def character(self) -> Character:
        cycles = float(self._times[-1])
        periods = int(np.clip(cycles / _SWING_CYCLES, 2, len(self.course) // 4 + 2))
        changes = np.diff(self._even_periods(periods)[:, :-1], axis=0)
        trips = [snapshot.trip_cycles for snapshot in self.course]
        return Character(cycles, float(np.median(np.linalg.norm(changes, axis=1))), float(np.mean(trips)))

    def choose_windows(self, count: int, cycles: float, taken: Sequence[TimeWindow] = ()) -> list[TimeWindow]:
        """Up to `count` windows of about `cycles` each, which avoid the starts of those already `taken`.

        Periods are clustered by how they use the GPU, and each cluster gives the window nearest to its mean.
        """
        times = self._times
        periods = self._even_periods(max(count, round(2 * times[-1] / cycles)))
        firsts = self._possible_starts(cycles, taken)
        lasts = np.maximum(np.abs(times - (times[firsts] + cycles)[:, None]).argmin(axis=1), firsts + 1)
        candidates = self._features(times[firsts], times[lasts])

        members: dict[int, list[Floats]] = {}
        for cluster in _clusters(periods, count):
            nearest = np.linalg.norm(candidates - cluster.mean(axis=0), axis=1).argmin()
            members.setdefault(int(nearest), []).extend(cluster)
        windows = []
        for place, alike in sorted(members.items()):
            start, end = self.course[firsts[place]], self.course[lasts[place]]
            share, unlikeness = len(alike) / len(periods), _unlikeness(candidates[place], np.array(alike))
            windows.append(TimeWindow(start, end, self._overrun(start, end), share, unlikeness))
        return windows

    def opening(self, cycles: float) -> TimeWindow:
        """The window of the launch's first `cycles`, or a little fewer, which stands for all of it."""
        times = self._times
        last = max(1, int(times.searchsorted(cycles, "right")) - 1)
        own, rest = self._features(times[[0, last]], times[[last, -1]])
        return TimeWindow(self.course[0], self.course[last], self.course[-1], 1, _unlikeness(own, rest[None]))

    def _possible_starts(self, cycles: float, taken: Sequence[TimeWindow]) -> NDArray[np.int64]:
        """Places in the course. A window needs the L2 of its start, which only some snapshots keep."""
        has_l2 = np.array([snapshot.packed_l2 is not None for snapshot in self.course])
        fits = has_l2 & (self._times <= max(0, self._times[-1] - cycles))
        is_new = fits & ~np.isin(self._times, [window.start.counters[CYCLES] for window in taken])
        return np.flatnonzero(is_new if is_new.any() else fits)

    def _overrun(self, start: Snapshot, end: Snapshot) -> Snapshot:
        """Which warps finish last is a matter of chance, so simulators are compared while all are busy.

        A DRAM that is busy with write-backs is the exception. No instruction waits for those, so the count of
        instructions then says little about the work that is done.
        """
        cycles, reads, writes = (
            end.counters[name] - start.counters[name] for name in (CYCLES, "dram_reads", "dram_writes")
        )
        is_busy = reads + writes >= BUSY_DRAM * dram_peak(self.machine) * cycles
        if is_busy and writes >= _HEAVY_WRITE_SHARE * (reads + writes):
            return end
        wanted = end.counters[CYCLES] + max(_OVERRUN_SHARE * cycles, _LEAST_OVERRUN_CYCLES)
        return self.course[min(int(self._times.searchsorted(wanted)), len(self.course) - 1)]

    def _even_periods(self, count: int) -> Floats:
        edges = np.linspace(0, self._times[-1], count + 1)
        return self._features(edges[:-1], edges[1:])

    def _features(self, starts: Floats, ends: Floats) -> Floats:
        """A row for each period: its rate of using each resource, and last its place in the launch."""
        times = self._times
        used = [np.interp(ends, times, each) - np.interp(starts, times, each) for each in self._usage.T]
        place = _PLACE_WEIGHT * (starts + ends) / 2 / times[-1]
        return np.column_stack([np.array(used).T / (ends - starts)[:, None], place])

    @cached_property
    def _times(self) -> Floats:
        return np.array([snapshot.counters[CYCLES] for snapshot in self.course], float)

    @cached_property
    def _usage(self) -> Floats:
        """For each snapshot, the use of each resource so far. The launch's mean rates form a unit vector."""
        machine, times = self.machine, self._times
        # Few launches get over half of the issue slots or of the L1's banks, so that counts as their peak.
        peaks = {
            "warp_instructions": machine.sm_count * machine.schedulers / 2,
            "l1_accesses": machine.sm_count * machine.l1_banks / 2,
            "l2_accesses": machine.l2_slices * machine.l2_rate,
            "dram_reads": dram_peak(machine),
            "dram_writes": dram_peak(machine),
        }
        used = np.array([[one.counters[name] / peak for name, peak in peaks.items()] for one in self.course])
        used *= times[-1] / np.linalg.norm(used[-1])
        blocks = np.array([len(snapshot.resident) for snapshot in self.course])
        occupied = np.concatenate([[0], np.cumsum(np.diff(times) * blocks[1:])]) / max(1, blocks.max())
        return np.column_stack([used, occupied / 2])


def _unlikeness(window: Floats, periods: Floats) -> float:
    """Differences that cancel between the periods do less harm than one that they all share."""
    differences = (periods - window)[:, :-1]
    return float(np.linalg.norm(differences.mean(axis=0)) + np.linalg.norm(differences, axis=1).mean()) / 2


def _clusters(periods: Floats, count: int) -> list[Floats]:
    """K-Means from an even split in time, which needs no seed."""
    # Every worker pays for this import, and scikit-learn's K-Means takes a second longer to load.
    from scipy.cluster.vq import kmeans, vq

    centres, _ = kmeans(periods, np.array([part.mean(axis=0) for part in np.array_split(periods, count)]))
    labels, _ = vq(periods, centres)
    return [periods[labels == label] for label in np.unique(labels)]
