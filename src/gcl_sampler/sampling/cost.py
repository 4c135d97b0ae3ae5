"""A rough prediction of each launch's cycles, from its size and cache state.

Only ratios between similar launches are used: to scale weights, and to spend samples where the cycles are.
"""

from dataclasses import dataclass

import numpy as np

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.sampling.method import number_groups
from gcl_sampler.sampling.table import Floats, LaunchTable

LAUNCH_CYCLES = 200
DRAM_TRIP_CYCLES = 180  # on top of a trip to L2
L2_SECTORS_PER_CYCLE = 24
DRAM_SECTORS_PER_CYCLE = 6
# Bounds combine as a p-norm: the largest decides, and those near it add to it.
BOUND_NORM = 2.0


@dataclass(frozen=True, eq=False)
class Cost:
    """The cycles that each resource alone would need, and the prediction that they add up to."""

    latency: Floats
    cold: Floats  # the part of the latency spent on L2 misses
    issue: Floats
    memory: Floats
    dram: Floats
    cycles: Floats


def whole_launch_scale(table: LaunchTable) -> Floats:
    """What takes the counters of a one-SM trace to the whole launch; 1 for whole traces."""
    scale: Floats = table.facts["warp_instructions"] / np.maximum(
        table.facts["counters"]["warp_instructions"], 1
    )
    return scale


def predicted_counts(table: LaunchTable) -> dict[str, Floats]:
    """What the traces and the L2 model predict for the columns of results.csv."""
    counters, traffic, scale = table.facts["counters"], table.traffic, whole_launch_scale(table)
    dram_reads = (traffic["read_misses"] + counters["forgotten_sectors"]) * scale
    return {
        "thread_instructions": table.facts["thread_instructions"].astype(float),
        "warp_instructions": table.facts["warp_instructions"].astype(float),
        "l1_accesses": (counters["global_load_sectors"] + counters["global_store_sectors"]) * scale,
        "l1_misses": counters["l2_sectors"] * scale,
        "l2_accesses": counters["l2_sectors"] * scale,
        "l2_misses": dram_reads + traffic["write_misses"] * scale,
        "dram_reads": dram_reads,
        "dram_writes": traffic["write_backs"] * scale,
    }


def _waves(table: LaunchTable) -> Floats:
    shape = table.block_threads, table.facts["registers"], table.facts["shared_bytes"]
    groups = number_groups(*shape)
    firsts = np.unique(groups, return_index=True)[1]
    resident = np.array(
        [table.gpu.resident_blocks(*(int(column[row]) for column in shape)) for row in firsts]
    )
    waves: Floats = np.ceil(table.block_counts / (resident[groups] * table.gpu.sm_count))
    return waves


def predict_cost(table: LaunchTable) -> Cost:
    counters, counts = table.facts["counters"], predicted_counts(table)
    warps = np.maximum(counters["warps"], 1)
    later_waves = _waves(table) - 1
    warm = counters["slowest_warp_cycles"] + later_waves * counters["warp_cycles"] / warps
    trips = counters["slowest_warp_trips"] + later_waves * counters["warp_trips"] / warps
    # One miss anywhere delays some warp by a trip; more of them delay more of its trips.
    read_sectors = (table.traffic["read_hits"] + table.traffic["read_misses"]) + counters["forgotten_sectors"]
    miss_share = (read_sectors - table.traffic["read_hits"]) / np.maximum(read_sectors, 1)
    cold = DRAM_TRIP_CYCLES * (miss_share > 0) * (1 + np.maximum(trips - 1, 0) * miss_share)

    # An SM that was dealt no block says nothing, so the launch's own total stands in.
    busy_sms = np.minimum(table.block_counts, table.gpu.sm_count)
    unseen = np.where(counters["warps"] == 0, counts["thread_instructions"] / WARP_LANES / busy_sms, 0)
    issue = counters["busiest_issue_cycles"] + unseen
    memory = np.maximum(counters["busiest_memory_cycles"], counts["l2_accesses"] / L2_SECTORS_PER_CYCLE)
    dram = (counts["dram_reads"] + counts["dram_writes"]) / DRAM_SECTORS_PER_CYCLE
    bounds = np.array([warm + cold, issue, memory, dram])
    return Cost(
        warm + cold, cold, issue, memory, dram, LAUNCH_CYCLES + np.linalg.norm(bounds, BOUND_NORM, axis=0)
    )
