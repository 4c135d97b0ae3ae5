"""Analytic bounds on a launch's cycles, and the ratios that tell how near to them it will run.

A bound is the time that one resource alone would need: the chain of waits of the blocks that run one after
another, a unit, a cache, or DRAM. A bound is a sum of parts. Nothing here is fitted. The encoder's head
learns a factor for each part and how much the bounds overlap, and it sees only dimensionless numbers, so
what it learns on short launches and small GPUs carries over to long launches and large GPUs.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.demands import DEMANDS
from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES
from gcl_sampler.gpu.opcodes import INSTRUCTION_KINDS
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.traces.counts import L2_SCALES
from gcl_sampler.traces.summary import REFERENCE_LATENCIES, SLICE_COUNTS

Floats = NDArray[np.float64]

_UNITS = ("integer", "float", "double", "special", "tensor")
BOUND_PARTS = {
    "latency": ("start", "arithmetic", "slow_units", "shared", "l1", "l2", "first_miss", "later_misses"),
    "issue": ("all",),
    **dict.fromkeys(_UNITS, ("all",)),
    "l1": ("all",),
    "link": ("certain", "rereads"),
    "l2": ("certain", "rereads", "crowded", "crowded_steps"),
    "dram": ("reads", "writes", "rereads", "crowded", "crowded_steps"),
    "conflicts": ("all",),
}
PARTS = tuple((bound, part) for bound, parts in BOUND_PARTS.items() for part in parts)
# [parts, bounds]: multiplying by it adds the parts up.
PART_SUMS = np.array([[bound == owner for bound in BOUND_PARTS] for owner, _ in PARTS], np.float32)

# The cycles that an instruction spends in the pipeline, and a request in the crossbar, besides its latency.
_PIPELINE_CYCLES = 5
_CROSSBAR_CYCLES = 5
# The scanner counts passes through this many banks of the L1, and calls a reread distant after about
# this many other lines.
_REFERENCE_BANKS = 4
_DISTANT_LINES = 24
# The share of the crowding within steps that remains when warps drift apart.
_IN_STEP = 0.25
_L1_SETS = 4
_SLICES_PER_CHANNEL = 2
_REGISTER_GRANULE = 4
_LEAST_SHARE = 0.01


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.maximum(whole, 1)


def _saturating(load: Floats) -> Floats:
    """From 0 for a load well below 1 to 1 for a load well above it."""
    return np.asarray(np.square(load) / (1 + np.square(load)))


@dataclass(frozen=True, eq=False)
class Bounds:
    """Launches' DEMANDS records on GPUs. Each of the parameters is a number, or has one for each launch."""

    demands: NDArray[Any]
    gpu: Parameters

    @cached_property
    def parts(self) -> Floats:
        """[launches, PARTS], in cycles."""
        by_bound = {"latency": self._latency_parts(), **self._sm_parts(), **self._memory_parts()}
        return np.column_stack(
            np.broadcast_arrays(*(part for name in BOUND_PARTS for part in by_bound[name]))
        )

    @cached_property
    def by_name(self) -> dict[str, Floats]:
        return dict(zip(BOUND_PARTS, (self.parts @ PART_SUMS).T, strict=True))

    @cached_property
    def cycles(self) -> Floats:
        """The prediction without learning: the largest bound decides, and those near it add to it."""
        cycles: Floats = np.linalg.norm(self.parts @ PART_SUMS, axis=1)
        return cycles

    @cached_property
    def shares(self) -> NDArray[np.float32]:
        """`parts` over `cycles`."""
        return (self.parts / self.cycles[:, None]).astype(np.float32)

    @cached_property
    def ratios(self) -> NDArray[np.float32]:
        """[launches, RATIO_COUNT]: all that the head is told of a launch and a GPU, besides the embedding."""
        mix = self["mix"] / self["instructions"][:, None]
        columns = np.broadcast_arrays(*self._shape_ratios(), *self._memory_ratios(), *self._gpu_ratios())
        return np.column_stack([np.log(self.shares + _LEAST_SHARE), np.sqrt(mix), *columns]).astype(
            np.float32
        )

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self.demands[name], float)

    def _executed(self, *kinds: str) -> Floats:
        columns = [INSTRUCTION_KINDS.index(kind) for kind in kinds]
        return np.asarray(self.demands["mix"][:, columns].sum(axis=1, dtype=float))

    # How the blocks are dealt to the SMs.

    @cached_property
    def _dealt(self) -> Floats:
        """The blocks of the busiest SM."""
        return np.ceil(self["blocks"] / self.gpu.sm_count)

    @cached_property
    def _resident(self) -> Floats:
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
        return np.asarray(np.clip(np.floor(room), 1, self._dealt))

    @cached_property
    def _waves(self) -> Floats:
        return np.ceil(self._dealt / self._resident)

    @cached_property
    def _busy_sms(self) -> Floats:
        return np.minimum(self["blocks"], self.gpu.sm_count)

    @cached_property
    def _chains(self) -> Floats:
        """How many mean blocks run one after another. The slowest may start first, or last."""
        slowest = self["slowest_block"]
        return (np.maximum(slowest, self._waves) + slowest + self._waves - 1) / 2

    def _busiest_share(self, imbalance: str) -> Floats:
        """The busiest SM's share of some work. Later waves go where there is room, which evens it out."""
        return np.minimum(self._dealt / self["blocks"] * self[imbalance] ** (1 / self._waves), 1)

    # Where the reads are served.

    @cached_property
    def _l1_bytes(self) -> Floats:
        shared = self._resident * self["shared_bytes"]
        return np.maximum(self.gpu.l1_bytes - shared, self.gpu.l1_bytes / 4)

    @cached_property
    def _l1_fills(self) -> Floats:
        """The sectors that L1s of unbounded size take in. Shared data makes them grow with the SMs."""
        distinct = np.minimum(self["distinct_read"], self["l1_fills"])
        growth = np.log(self._busy_sms) / np.log(np.maximum(self["counted_sms"], 2))
        fills = distinct * np.maximum(_ratio(self["l1_fills"], distinct), 1) ** growth
        return np.minimum(fills, self["warp_misses"])

    @cached_property
    def _sectors_per_line(self) -> Floats:
        distinct = self["distinct_read"] + self["distinct_written"]
        return np.clip(_ratio(distinct, self["lines"]), 1, LINE_BYTES / SECTOR_BYTES)

    @cached_property
    def _l1_load(self) -> Floats:
        """The lines that an SM's running blocks read, over those that its L1 holds."""
        own = self._l1_fills / self._busy_sms
        running = np.minimum(own, self["warp_misses"] / self["blocks"] * self._resident)
        return np.sqrt(running * own / self._waves) / self._sectors_per_line * LINE_BYTES / self._l1_bytes

    @cached_property
    def _l1_churn(self) -> Floats:
        """The lines that an SM's warps load before one of them makes a distant reread, likewise."""
        return self._resident * self["block_warps"] * _DISTANT_LINES * LINE_BYTES / self._l1_bytes

    @cached_property
    def _l1_rereads(self) -> Floats:
        """The sectors that an L1 of the real size loses and fetches again."""
        at_risk = self["warp_misses"] - self._l1_fills + self["distant_rereads"] * _saturating(self._l1_churn)
        return at_risk * _saturating(self._l1_load)

    @cached_property
    def _l2_load(self) -> Floats:
        return self["lines"] * LINE_BYTES / self.gpu.l2_bytes

    def _dram_sectors(self, name: str) -> Floats:
        """Interpolated between the sizes of L2 that were followed."""
        scale = np.log(self.gpu.l2_bytes / self["counted_l2_bytes"])
        nearness = [np.interp(scale, np.log(L2_SCALES), only) for only in np.eye(len(L2_SCALES))]
        sectors: Floats = (self[name] * np.transpose(nearness)).sum(axis=1)
        return sectors

    @cached_property
    def _dram_reads(self) -> Floats:
        return self._dram_sectors("dram_reads")

    @cached_property
    def _cold_share(self) -> Floats:
        return np.minimum(_ratio(self._dram_reads, self["distinct_read"]), 1)

    def _skews(self, slices: Any) -> tuple[Floats, Floats]:
        """Over the launch and step by step, for the most slices that were measured and that divide these."""
        divides = np.round(slices * np.ones(len(self.demands)))[:, None] % SLICE_COUNTS == 0
        launch, steps = (
            np.where(divides, self[name], 1).max(axis=1) for name in ("launch_skews", "step_skews")
        )
        return launch, np.maximum(steps, launch)

    @cached_property
    def _crowding(self) -> tuple[Floats, Floats]:
        """The extra work of the busiest slice, as multiples of its even share. A hash spreads it out."""
        launch, steps = self._skews(self.gpu.l2_slices)
        unhashed = 1 - self.gpu.l2_hashed
        # Warps drift out of step, the more so in later waves.
        return (launch - 1) * unhashed, (steps - launch) * unhashed * _IN_STEP / self._waves

    # The parts, in the order of BOUND_PARTS.

    def _latency_parts(self) -> list[Any]:
        gpu, chains = self.gpu, self._chains
        # How many times a mean block waits the whole of each latency.
        waits = dict(
            zip(REFERENCE_LATENCIES, (self["waits"] / list(REFERENCE_LATENCIES.values())).T, strict=True)
        )
        floats = _ratio(self._executed("float"), self._executed("float", "integer"))
        arithmetic = floats * gpu.float_latency + (1 - floats) * gpu.integer_latency + _PIPELINE_CYCLES
        slow_units = sum(
            waits[unit] * (getattr(gpu, f"{unit}_latency") + _PIPELINE_CYCLES)
            for unit in ("special", "double", "tensor")
        )
        l1_trip = gpu.l1_latency + _PIPELINE_CYCLES
        dram_trip = gpu.dram_latency + gpu.dram_row_cycles / 2
        # The first wave waits for whatever it reads. Later ones may find that others have fetched it.
        leaving = _ratio(
            self._l1_fills + self._l1_rereads + self["written"], self["warp_misses"] + self["written"]
        )
        missing_chains = self["slowest_block"] + (chains - self["slowest_block"]) * np.minimum(leaving, 1)
        return [
            l1_trip,
            chains * waits["arithmetic"] * arithmetic,
            chains * slow_units,
            chains * waits["shared"] * (gpu.shared_latency + _PIPELINE_CYCLES),
            chains * (waits["l1"] + waits["l2"]) * l1_trip,
            missing_chains
            * waits["l2"]
            * (gpu.l2_latency + _CROSSBAR_CYCLES)
            * gpu.l2_slices
            / gpu.l2_sectors_per_cycle,
            np.minimum(self._dram_reads, 1) * dram_trip,
            np.maximum(missing_chains * self["trips"] - 1, 0) * self._cold_share * dram_trip,
        ]

    def _sm_parts(self) -> dict[str, list[Floats]]:
        gpu, warps = self.gpu, self._dealt * self["block_warps"]
        share = self._busiest_share("busiest_issue") * np.ceil(warps / gpu.schedulers) / warps
        executed = {
            "integer": self._executed("integer", "other"),
            "special": self._executed("special_function"),
            **{unit: self._executed(unit) for unit in ("float", "double", "tensor")},
        }
        cached = _ratio(
            self["loaded"], self["loaded"] + _REFERENCE_BANKS * self._executed("shared_load", "shared_store")
        )
        fewer_banks = np.maximum(_REFERENCE_BANKS / gpu.l1_banks - 1, 0)
        return {
            "issue": [self["instructions"] * share],
            **{unit: [executed[unit] * share * getattr(gpu, f"{unit}_interval")] for unit in _UNITS},
            "l1": [
                self["memory_cycles"] * self._busiest_share("busiest_memory") * (1 + cached * fewer_banks)
            ],
        }

    def _memory_parts(self) -> dict[str, list[Floats]]:
        gpu = self.gpu
        requests = (self._l1_fills + self["written"], self._l1_rereads)
        link_cycles = self._busiest_share("busiest_memory") / np.minimum(gpu.link_rate, 1)
        l2_rereads = np.maximum(self._l1_fills + self._l1_rereads - self["distinct_read"], 0)
        transfers = (
            self._dram_reads,
            self._dram_sectors("dram_writes"),
            l2_rereads * _saturating(self._l2_load / 2),
        )
        crowded_l2 = [sum(requests) * extra for extra in self._crowding]
        crowded_dram = [sum(transfers) * extra / _SLICES_PER_CHANNEL for extra in self._crowding]
        return {
            "link": [sectors * link_cycles for sectors in requests],
            "l2": [sectors / gpu.l2_sectors_per_cycle for sectors in (*requests, *crowded_l2)],
            "dram": [sectors / gpu.dram_sectors_per_cycle for sectors in (*transfers, *crowded_dram)],
            "conflicts": [self["busiest_line_writes"] * gpu.l2_slices / gpu.l2_sectors_per_cycle],
        }

    # The ratios. Each is bounded, or is a logarithm of something that hardware bounds.

    def _shape_ratios(self) -> list[Floats]:
        warps = self["blocks"] * self["block_warps"]
        barriers = self._executed("barrier") / warps
        return [
            np.log(self._resident * self["block_warps"] / self.gpu.schedulers),
            np.log(self["block_warps"]),
            1 / self._resident,
            1 / self._waves,
            self._dealt / (self._waves * self._resident),
            self["blocks"] / (self._dealt * self._busy_sms),
            self._busy_sms / self.gpu.sm_count,
            *(
                1 / self[name]
                for name in ("slowest_block", "longest_warp", "busiest_issue", "busiest_memory")
            ),
            self["lanes"],
            (1 + self["trips"]) ** -0.5,
            barriers / (1 + barriers + self["trips"]),
            _saturating(
                self["instructions"]
                / warps
                / self["waits"].sum(axis=1).clip(1)
                * REFERENCE_LATENCIES["arithmetic"]
            ),
        ]

    def _memory_ratios(self) -> list[Floats]:
        accesses = self._executed("global_load", "global_store", "global_atomic")
        others = self._executed("shared_load", "shared_store", "shared_atomic", "local_load", "local_store")
        sectors = self["loaded"] + self["written"]
        return [
            np.sqrt(_ratio(self["warp_misses"], self["loaded"])),
            np.sqrt(_ratio(self["distant_rereads"], self["loaded"])),
            np.sqrt(_ratio(self._l1_fills, self["warp_misses"])),
            np.sqrt(np.minimum(_ratio(self["distinct_read"], self._l1_fills), 1)),
            np.sqrt(np.minimum(_ratio(self["distinct_written"], self["written"]), 1)),
            _ratio(self["written"], self["written"] + self._l1_fills),
            *(load / (1 + load) for load in (self._l1_load, self._l1_churn, self._l2_load)),
            self._cold_share,
            self._cold_share**0.25,
            (1 + self._dram_reads / self.gpu.l2_slices) ** -0.5,
            self._sectors_per_line,
            *(np.log(skew) for slices in (_L1_SETS, self.gpu.l2_slices) for skew in self._skews(slices)),
            np.log1p(np.minimum(_ratio(sectors, accesses), WARP_LANES)),
            np.log1p(np.minimum(_ratio(self["memory_cycles"], accesses + others), WARP_LANES)),
        ]

    def _gpu_ratios(self) -> list[Any]:
        gpu = self.gpu
        slices = np.asarray(gpu.l2_slices).astype(np.int64)
        ratios = (
            gpu.schedulers,
            gpu.l1_banks,
            gpu.link_rate,
            gpu.integer_interval,
            gpu.float_interval,
            gpu.double_interval / gpu.double_latency,
            gpu.special_interval / gpu.special_latency,
            gpu.tensor_interval / gpu.tensor_latency,
            gpu.sm_count / gpu.l2_slices,
            gpu.l2_sectors_per_cycle / gpu.dram_sectors_per_cycle,
            gpu.dram_row_cycles * gpu.dram_sectors_per_cycle / gpu.l2_slices,
            gpu.l1_outstanding / (gpu.l2_latency + gpu.dram_latency + 1),
            # Strides of a power of two use few of the slices, the fewer the more twos their number holds.
            np.where(gpu.l2_hashed, 1, slices & -slices),
        )
        return [
            gpu.greedy_scheduler,
            gpu.l2_hashed,
            *(np.log(np.clip(ratio, 1 / 32, 32)) for ratio in ratios),
        ]


RATIO_COUNT = Bounds(np.ones(1, DEMANDS), Parameters(*np.ones(len(Parameters._fields)))).ratios.shape[1]
