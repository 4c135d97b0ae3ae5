"""Choose the stretches of a launch's course that stand for all of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.machine import Machine
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.simulation.builtin.course import Snapshot
from gcl_sampler.simulation.builtin.skips import dram_peak

# How much the place in the launch counts beside the behaviour, so that an even launch is split by time.
_TIME_WEIGHT = 0.1
_CLUSTERING_ROUNDS = 20
# How far a miniature may go on past its window, as a share of the window.
_OVERRUN = 0.3
# The length of the stretches between which a launch's swing is measured.
_SWING_CYCLES = 4_000


@dataclass(frozen=True, eq=False)
class TimeWindow:
    """A stretch of the course, which stands for `share` of the launch's cycles.

    `mismatch` is how far its use of the GPU's resources is from the mean of that share, and `variety` is how
    far a typical stretch of the share is. Both are relative to the launch's mean use, as is `launch_swing`,
    which is how much the use typically changes from one short stretch of the launch to the next.
    """

    start: Snapshot
    end: Snapshot
    overrun: Snapshot  # a little after the end, or the launch's end
    share: float
    mismatch: float
    variety: float
    launch_cycles: float
    launch_swing: float

    @property
    def cycles(self) -> int:
        return self.end.counters[CYCLES] - self.start.counters[CYCLES]


def choose_windows(
    course: list[Snapshot], machine: Machine, count: int, cycles: float, taken: Sequence[TimeWindow] = ()
) -> list[TimeWindow]:
    """Up to `count` windows of about `cycles` each. The course's last snapshot is the launch's end.

    Stretches of that length are clustered by how they use the GPU, and each cluster gives the window that is
    nearest to its mean. None starts where one of those `taken` does, unless there is no other choice.
    """
    times = np.array([snapshot.counters[CYCLES] for snapshot in course], float)
    usage = _usage(course, times, machine)

    def rates(starts: Floats, ends: Floats) -> Floats:
        columns = [np.interp(ends, times, each) - np.interp(starts, times, each) for each in usage.T]
        place = _TIME_WEIGHT * (starts + ends) / 2 / times[-1]
        return np.column_stack([np.array(columns).T / (ends - starts)[:, None], place])

    edges = np.linspace(0, times[-1], max(count, round(2 * times[-1] / cycles)) + 1)
    stretches = rates(edges[:-1], edges[1:])
    firsts = np.flatnonzero([snapshot.packed_l2 is not None for snapshot in course])
    firsts = firsts[times[firsts] <= max(0, times[-1] - cycles)]
    unused = np.isin(times[firsts], [window.start.counters[CYCLES] for window in taken], invert=True)
    firsts = firsts[unused] if unused.any() else firsts
    lasts = np.maximum(np.abs(times - (times[firsts] + cycles)[:, None]).argmin(axis=1), firsts + 1)
    candidates = rates(times[firsts], times[lasts])

    steps = np.linspace(0, times[-1], int(np.clip(times[-1] / _SWING_CYCLES, 2, len(course) // 4 + 2)) + 1)
    swing = float(np.median(np.linalg.norm(np.diff(rates(steps[:-1], steps[1:])[:, :-1], axis=0), axis=1)))

    labels = _cluster(stretches, count)
    windows: dict[int, TimeWindow] = {}
    for label in np.unique(labels):
        members = stretches[labels == label]
        centre = members.mean(axis=0)
        best = int(np.linalg.norm(candidates - centre, axis=1).argmin())
        mismatch = float(np.linalg.norm((candidates[best] - centre)[:-1]))
        variety = float(np.linalg.norm((members - centre)[:, :-1], axis=1).mean())
        share = len(members) / len(stretches) + (windows[best].share if best in windows else 0)
        start, end = course[firsts[best]], course[lasts[best]]
        overrun = course[min(len(course) - 1, lasts[best] + round(_OVERRUN * (lasts[best] - firsts[best])))]
        windows[best] = TimeWindow(start, end, overrun, share, mismatch, variety, times[-1], swing)
    return [windows[best] for best in sorted(windows)]


def _usage(course: list[Snapshot], times: Floats, machine: Machine) -> Floats:
    """For each snapshot, how long each resource has been in use. The launch's mean rates have length 1."""
    # Few launches get over half of the issue slots or of the L1's banks, so that counts as their peak.
    peaks = {
        "warp_instructions": machine.sm_count * machine.schedulers / 2,
        "l1_accesses": machine.sm_count * machine.l1_banks / 2,
        "l2_accesses": machine.l2_slices * machine.l2_rate,
        "dram_reads": dram_peak(machine),
        "dram_writes": dram_peak(machine),
    }
    used = np.array([[each.counters[name] / peak for name, peak in peaks.items()] for each in course])
    used *= times[-1] / np.linalg.norm(used[-1])
    blocks = np.array([len(each.resident) for each in course])
    occupied = np.concatenate([[0], np.cumsum(np.diff(times) * blocks[1:])]) / max(1, blocks.max())
    return np.column_stack([used, occupied / 2])


def _cluster(points: Floats, count: int) -> NDArray[np.int64]:
    """K-means from an even split in time, which needs no seed."""
    labels = np.arange(len(points)) * count // len(points)
    for _ in range(_CLUSTERING_ROUNDS):
        centres = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
        labels = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
    return labels
