"""Analytic bounds on a launch's cycles.

A bound is the time that one resource alone would need: the chain of waits of the blocks that run one after
another, a unit, a cache, or DRAM. A bound is a sum of parts. Nothing here is fitted. The encoder's head
learns a factor for each part and how much the bounds overlap.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.placement import Floats, Placement, ratio
from gcl_sampler.traces.summary import REFERENCE_LATENCIES, REFERENCE_SCHEDULERS, SLICE_COUNTS

_UNITS = ("integer", "float", "double", "special", "tensor")
_CROWDING = ("crowded", "crowded_trips", "crowded_turns")
BOUND_PARTS = {
    "latency": ("start", "arithmetic", "slow_units", "shared", "l1", "l2", "first_miss", "later_misses"),
    "issue": ("all",),
    **dict.fromkeys(_UNITS, ("all",)),
    "l1": ("all",),
    "in_flight": ("l2", "dram"),
    "link": ("certain", "rereads"),
    "l2": ("certain", "rereads", *_CROWDING),
    "dram": ("reads", "writes", "rereads", *_CROWDING),
    "rows": ("spread", "crowded"),
    "conflicts": ("all",),
}
PARTS = tuple((bound, part) for bound, parts in BOUND_PARTS.items() for part in parts)
# [parts, bounds]: multiplying by it adds the parts up.
PART_SUMS = np.array([[bound == owner for bound in BOUND_PARTS] for owner, _ in PARTS], np.float32)

# The cycles that an instruction spends in the pipeline, and a request in the crossbar, besides its latency.
_PIPELINE_CYCLES = 5
_CROSSBAR_CYCLES = 5
# The scanner counts passes through this many banks of the L1.
_REFERENCE_BANKS = 4
# The share of the crowding at one moment that remains when warps drift apart.
_IN_STEP = 0.25
_SLICES_PER_CHANNEL = 2
# A channel can open this many rows in the time that one bank takes to change its row.
_ROWS_AT_ONCE = 6


class Bounds(Placement):
    """The bounds of launches on GPUs."""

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

    @property
    def _l2_trip(self) -> Any:
        return (self.gpu.l2_latency + _CROSSBAR_CYCLES) * self.gpu.l2_slices / self.gpu.l2_sectors_per_cycle

    @property
    def _dram_trip(self) -> Any:
        return self.gpu.dram_latency + self.gpu.dram_row_cycles / 2

    # The parts, in the order of BOUND_PARTS.

    def _latency_parts(self) -> list[Any]:
        gpu, chains = self.gpu, self.chains
        # How many times a mean block waits the whole of each latency.
        waits = dict(
            zip(REFERENCE_LATENCIES, (self["waits"] / list(REFERENCE_LATENCIES.values())).T, strict=True)
        )
        floats = ratio(self.executed("float"), self.executed("float", "integer"))
        arithmetic = floats * gpu.float_latency + (1 - floats) * gpu.integer_latency + _PIPELINE_CYCLES
        slow_units = sum(
            waits[unit] * (getattr(gpu, f"{unit}_latency") + _PIPELINE_CYCLES)
            for unit in ("special", "double", "tensor")
        )
        l1_trip = gpu.l1_latency + _PIPELINE_CYCLES
        # The first wave waits for whatever it reads. Later ones may find that others have fetched it.
        leaving = ratio(
            self.l1_fills + self.l1_rereads + self["written"], self["warp_misses"] + self["written"]
        )
        missing_chains = self["slowest_block"] + (chains - self["slowest_block"]) * np.minimum(leaving, 1)
        return [
            l1_trip,
            chains * waits["arithmetic"] * arithmetic,
            chains * slow_units,
            chains * waits["shared"] * (gpu.shared_latency + _PIPELINE_CYCLES),
            chains * (waits["l1"] + waits["l2"]) * l1_trip,
            missing_chains * waits["l2"] * self._l2_trip,
            np.minimum(self.dram_reads, 1) * self._dram_trip,
            np.maximum(missing_chains * self["trips"] - 1, 0) * self.cold_share * self._dram_trip,
        ]

    def _sm_parts(self) -> dict[str, list[Floats]]:
        gpu, warps = self.gpu, self.dealt * self["block_warps"]
        busiest_scheduler = np.maximum(
            np.ceil(warps / gpu.schedulers) / warps, self["busiest_scheduler"] / REFERENCE_SCHEDULERS
        )
        share = self.busiest_share("busiest_issue") * busiest_scheduler
        executed = {
            "integer": self.executed("integer", "other"),
            "special": self.executed("special_function"),
            **{unit: self.executed(unit) for unit in ("float", "double", "tensor")},
        }
        cached = ratio(
            self["loaded"], self["loaded"] + _REFERENCE_BANKS * self.executed("shared_load", "shared_store")
        )
        fewer_banks = np.maximum(_REFERENCE_BANKS / gpu.l1_banks - 1, 0)
        return {
            "issue": [self["instructions"] * share],
            **{unit: [executed[unit] * share * getattr(gpu, f"{unit}_interval")] for unit in _UNITS},
            "l1": [self["memory_cycles"] * self.busiest_share("busiest_memory") * (1 + cached * fewer_banks)],
        }

    def _memory_parts(self) -> dict[str, list[Floats]]:
        gpu, busiest_sm = self.gpu, self.busiest_share("busiest_memory")
        requests = (self.l2_reads + self["written"], self.l1_rereads)
        transfers = (self.dram_reads, self.dram_writes, self.dram_rereads)
        # The extra work of the busiest slice, as multiples of its even share. A hash spreads it out, and
        # warps drift out of step, the more so in later waves.
        launch, trips, turns = self.slice_skews
        drift = _IN_STEP / self.waves
        extras = np.array([launch - 1, (trips - launch) * drift, (turns - trips) * drift * _IN_STEP])
        crowding = extras * (1 - gpu.l2_hashed)
        crowded_l2, crowded_dram = crowding * sum(requests), crowding * sum(transfers) / _SLICES_PER_CHANNEL
        # By Little's law, an L1 that can await only so many sectors limits the rate of its reads.
        awaited = np.minimum(gpu.l1_outstanding, self.l1_lines * self.sectors_per_line / self["busiest_set"])
        reads = self.l2_reads + self.l1_rereads
        waits = (
            reads * self._l2_trip,
            (self.l2_reads * self.cold_share + self.dram_rereads) * self._dram_trip,
        )
        return {
            "in_flight": [cycles * busiest_sm / awaited for cycles in waits],
            "link": [sectors * busiest_sm / np.minimum(gpu.link_rate, 1) for sectors in requests],
            "l2": [sectors / gpu.l2_sectors_per_cycle for sectors in (*requests, *crowded_l2)],
            "dram": [sectors / gpu.dram_sectors_per_cycle for sectors in (*transfers, *crowded_dram)],
            "rows": self._row_parts(sum(transfers)),
            "conflicts": [self["busiest_line_writes"] * gpu.l2_slices / gpu.l2_sectors_per_cycle],
        }

    def _row_parts(self, transfers: Any) -> list[Floats]:
        """The time to open DRAM's rows if they are spread over the banks, and more if they crowd one."""
        gpu = self.gpu
        cycles = gpu.dram_row_cycles * ratio(transfers, self["distinct_read"] + self["distinct_written"])
        spread = self["rows_by_turn"] * _SLICES_PER_CHANNEL / gpu.l2_slices / _ROWS_AT_ONCE
        # The banks were counted for the most slices that are measured. They tell of those that divide them.
        alike = (SLICE_COUNTS[-1] % np.round(gpu.l2_slices) == 0) * (1 - gpu.l2_hashed)
        return [spread * cycles, np.maximum(self["busiest_bank_rows"] - spread, 0) * alike * cycles]
