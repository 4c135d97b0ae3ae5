"""Where a launch's work lands on a GPU: which SMs run its blocks, and which caches serve its reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES
from gcl_sampler.gpu.opcodes import INSTRUCTION_KINDS
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.traces.counts import L2_SCALES
from gcl_sampler.traces.summary import SKEWS, SLICE_COUNTS

Floats = NDArray[np.float64]

# The scanner calls a reread distant after about this many other lines.
_DISTANT_LINES = 24
_REGISTER_GRANULE = 4


def ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.maximum(whole, 1)


def saturating(load: Floats) -> Floats:
    """From 0 for a load well below 1 to 1 for a load well above it."""
    return np.asarray(np.square(load) / (1 + np.square(load)))


@dataclass(frozen=True, eq=False)
class Placement:
    """Launches' DEMANDS records on GPUs. Each of the parameters is a number, or has one for each launch."""

    demands: NDArray[Any]
    gpu: Parameters

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self.demands[name], float)

    def executed(self, *kinds: str) -> Floats:
        columns = [INSTRUCTION_KINDS.index(kind) for kind in kinds]
        return np.asarray(self.demands["mix"][:, columns].sum(axis=1, dtype=float))

    # How the blocks are dealt to the SMs.

    @cached_property
    def dealt(self) -> Floats:
        """The blocks of the busiest SM."""
        return np.ceil(self["blocks"] / self.gpu.sm_count)

    @cached_property
    def resident(self) -> Floats:
        """How many of those run at a time. This is `Gpu.resident_blocks`, for arrays."""
        gpu, threads = self.gpu, self["block_warps"] * WARP_LANES
        registers = np.ceil(self["registers"] / _REGISTER_GRANULE) * _REGISTER_GRANULE * threads
        room = np.minimum(
            np.minimum(gpu.blocks_per_sm, gpu.threads_per_sm / threads),
            np.minimum(
                gpu.registers_per_sm / np.maximum(registers, 1),
                gpu.shared_bytes_per_sm / np.maximum(self["shared_bytes"], 1),
            ),
        )
        return np.asarray(np.clip(np.floor(room), 1, self.dealt))

    @cached_property
    def waves(self) -> Floats:
        return np.ceil(self.dealt / self.resident)

    @cached_property
    def busy_sms(self) -> Floats:
        return np.minimum(self["blocks"], self.gpu.sm_count)

    @cached_property
    def chains(self) -> Floats:
        """How many mean blocks run one after another, given when the slowest one starts."""
        return np.maximum(self.waves, self["slowest_place"] * (self.waves - 1) + self["slowest_block"])

    def busiest_share(self, imbalance: str) -> Floats:
        """The busiest SM's share of some work. Later waves go where there is room, which evens it out."""
        return np.minimum(self.dealt / self["blocks"] * self[imbalance] ** (1 / self.waves), 1)

    # What the L1 serves.

    @cached_property
    def l1_lines(self) -> Floats:
        shared = self.resident * self["shared_bytes"]
        return np.maximum(self.gpu.l1_bytes - shared, self.gpu.l1_bytes / 4) / LINE_BYTES

    @cached_property
    def l1_fills(self) -> Floats:
        """The sectors that L1s of unbounded size take in. Shared data makes them grow with the SMs."""
        distinct = np.minimum(self["distinct_read"], self["l1_fills"])
        growth = np.log(self.busy_sms) / np.log(np.maximum(self["counted_sms"], 2))
        fills = distinct * np.maximum(ratio(self["l1_fills"], distinct), 1) ** growth
        return np.minimum(fills, self["warp_misses"])

    @cached_property
    def sectors_per_line(self) -> Floats:
        distinct = self["distinct_read"] + self["distinct_written"]
        return np.clip(ratio(distinct, self["lines"]), 1, LINE_BYTES / SECTOR_BYTES)

    @cached_property
    def local_lines(self) -> Floats:
        """The lines of local memory that an SM's running blocks use."""
        return self["local_lines"] / self["blocks"] * self.resident

    @cached_property
    def l1_load(self) -> Floats:
        """The lines that an SM's running blocks read, over those that the sets in use can hold."""
        own = self.l1_fills / self.busy_sms
        running = np.minimum(own, self["warp_misses"] / self["blocks"] * self.resident)
        lines = np.sqrt(running * own / self.waves) / self.sectors_per_line
        return (lines * self["busiest_set"] + self.local_lines) / self.l1_lines

    @cached_property
    def l1_churn(self) -> Floats:
        """The lines that an SM's warps load before one of them makes a distant reread, likewise."""
        return self.resident * self["block_warps"] * _DISTANT_LINES * self["busiest_set"] / self.l1_lines

    @cached_property
    def l1_written_load(self) -> Floats:
        """The lines that an SM's running blocks write, likewise. Written lines can jam a set."""
        running = self["distinct_written"] / self["blocks"] * self.resident
        return running / self.sectors_per_line * self["busiest_set"] / self.l1_lines

    @cached_property
    def l1_rereads(self) -> Floats:
        """The sectors that an L1 of the real size loses and fetches again."""
        at_risk = self["warp_misses"] - self.l1_fills + self["distant_rereads"] * saturating(self.l1_churn)
        return (at_risk + self["local_load_sectors"] - self["local_misses"]) * saturating(self.l1_load)

    @cached_property
    def l2_reads(self) -> Floats:
        """The sectors that are certain to be read from L2. The rereads come on top."""
        return self.l1_fills + self["local_misses"] / self.waves

    # What the L2 serves.

    @cached_property
    def l2_load(self) -> Floats:
        return (self["lines"] + self.local_lines * self.busy_sms) * LINE_BYTES / self.gpu.l2_bytes

    def _dram_sectors(self, name: str) -> Floats:
        """Interpolated between the sizes of L2 that were followed."""
        scale = np.log(self.gpu.l2_bytes / self["counted_l2_bytes"])
        nearness = [np.interp(scale, np.log(L2_SCALES), only) for only in np.eye(len(L2_SCALES))]
        sectors: Floats = (self[name] * np.transpose(nearness)).sum(axis=1)
        return sectors

    @cached_property
    def dram_reads(self) -> Floats:
        return self._dram_sectors("dram_reads") + self["local_misses"] / self.waves

    @cached_property
    def dram_writes(self) -> Floats:
        return self._dram_sectors("dram_writes")

    @cached_property
    def dram_rereads(self) -> Floats:
        """The sectors that the L2 loses within the launch, and fetches again."""
        at_risk = np.maximum(self.l1_fills + self.l1_rereads - self["distinct_read"], 0)
        return at_risk * saturating(self.l2_load / 2)

    @cached_property
    def cold_share(self) -> Floats:
        return np.minimum(ratio(self.dram_reads, self["distinct_read"] + self["local_misses"]), 1)

    def skews(self, slices: Any) -> list[Floats]:
        """Each of SKEWS, for the most slices that were measured and that divide these. They ascend."""
        divides = np.round(slices * np.ones(len(self.demands)))[:, None] % SLICE_COUNTS == 0
        return list(np.maximum.accumulate([np.where(divides, self[name], 1).max(axis=1) for name in SKEWS]))

    @cached_property
    def slice_skews(self) -> list[Floats]:
        return self.skews(self.gpu.l2_slices)
