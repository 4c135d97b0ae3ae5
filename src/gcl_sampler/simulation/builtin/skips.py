"""How long the fast-forwarded parts of a launch would have taken, and how sure that is."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from gcl_sampler.gpu.l2 import SECTOR_BYTES
from gcl_sampler.gpu.machine import Machine

# Between these shares of its peak rate, DRAM takes over from the warps' pace in setting a skip's time.
BUSY_DRAM, _SATURATED_DRAM = 0.55, 0.8
# At 95%, what a skip's time errs by even if the stretches around it agree. It leans one way in all skips.
_COMMON_ERROR = 0.07


class Skip(NamedTuple):
    """A part of a launch that was fast-forwarded, at the pace of the detailed stretch before it.

    `measured` has the counters of that stretch, and `error` the relative standard error of its pace.
    `work` has the skip's own counters. `later_pace` is how many times longer that work takes at the pace
    that was measured after it.
    """

    measured: dict[str, int]
    error: float
    work: dict[str, int]
    warp_cycles: float
    later_pace: float

    @property
    def cycles(self) -> int:
        return self.work["cycles"]


class SkippedTime(NamedTuple):
    """The cycles of all the skips, and their 95% half-width."""

    cycles: float
    margin: float


def dram_peak(machine: Machine) -> float:
    """The most sectors that DRAM can move in a cycle."""
    channel_bytes = machine.dram_rate * machine.dram_burst_bytes / machine.dram_burst_cycles
    return machine.dram_channels * channel_bytes / SECTOR_BYTES


def skipped_time(skips: Sequence[Skip], machine: Machine) -> SkippedTime:
    """Each skip is timed by the stretches on both sides of it."""
    times = [_timed(skip, skips[place : place + 2], machine) for place, skip in enumerate(skips)]
    cycles = sum(each.cycles for each in times)
    return SkippedTime(cycles, math.hypot(_COMMON_ERROR * cycles, *(each.margin for each in times)))


def _timed(skip: Skip, around: Sequence[Skip], machine: Machine) -> SkippedTime:
    by_pace = skip.cycles * (1 + skip.later_pace) / 2
    dram_rate = fmean(_dram_sectors(each.measured) / each.measured["cycles"] for each in around)
    by_dram = _dram_sectors(skip.work) / dram_rate if dram_rate else 0
    # DRAM was busy around the skip, but sets its time only if the skip itself asks enough of it.
    weight = np.interp(dram_rate / dram_peak(machine), [BUSY_DRAM, _SATURATED_DRAM], [0, 1])
    weight *= np.interp(by_dram / max(by_pace, 1), [0.3, 0.6], [0, 1])
    cycles = float(weight * by_dram + (1 - weight) * by_pace)

    # Plain IPC is a third way to time it. The more they differ, the less is known.
    ipc = fmean(each.measured["warp_instructions"] / each.measured["cycles"] for each in around)
    by_ipc = skip.work["warp_instructions"] / max(ipc, 1e-9)
    change = (1 - weight) * skip.cycles * abs(skip.later_pace - 1) / 2
    return SkippedTime(cycles, math.hypot(skip.error * cycles, change, min(abs(by_ipc - cycles), cycles)))


def _dram_sectors(counters: Mapping[str, int]) -> int:
    return counters["dram_reads"] + counters["dram_writes"]
