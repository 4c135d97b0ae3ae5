"""The counts of a workload's launches, from which their cycles are predicted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import L2Model, Traffic
from gcl_sampler.traces.facts import Facts

TRAFFIC = np.dtype([(name, "<i8") for name in Traffic._fields])
# The L2 is followed at these multiples of its size, so that other sizes need no second look at the traces.
L2_SCALES = (0.25, 0.5, 1.0, 2.0, 4.0)
# The sectors that go between L2 and DRAM, at each of those sizes.
DRAM_TRAFFIC = np.dtype([("reads", "<f4", (len(L2_SCALES),)), ("writes", "<f4", (len(L2_SCALES),))])


class LaunchCounts(NamedTuple):
    """Each array has a record for each launch. The counts depend on the SMs and the L2 of `gpu`."""

    gpu: Gpu
    facts: NDArray[Any]  # FACTS
    traffic: NDArray[Any]  # TRAFFIC
    dram_traffic: NDArray[Any]  # DRAM_TRAFFIC

    def take(self, rows: slice | NDArray[np.int64]) -> "LaunchCounts":
        return LaunchCounts(self.gpu, self.facts[rows], self.traffic[rows], self.dram_traffic[rows])


class L2Ladder:
    """Runs launches, in their order, through a model of the L2 at each of `L2_SCALES`."""

    def __init__(self, l2_bytes: int, launch_count: int) -> None:
        sizes = [round(l2_bytes * scale) for scale in L2_SCALES]
        self._caches = [(L2Model(size), size) for size in sizes]
        self.traffic = np.zeros(launch_count, TRAFFIC)
        self.dram_traffic = np.zeros(launch_count, DRAM_TRAFFIC)

    def run(self, row: int, facts: Facts) -> None:
        by_size = facts.touch(self._caches)
        self.traffic[row] = by_size[L2_SCALES.index(1.0)]
        self.dram_traffic[row] = [one.read_misses for one in by_size], [one.write_backs for one in by_size]


def constant_dram_traffic(traffic: NDArray[Any]) -> NDArray[Any]:
    """Give the same DRAM traffic for every L2 size, for launches that were followed through only one."""
    dram_traffic = np.zeros(len(traffic), DRAM_TRAFFIC)
    dram_traffic["reads"] = traffic["read_misses"][:, None]
    dram_traffic["writes"] = traffic["write_backs"][:, None]
    return dram_traffic
