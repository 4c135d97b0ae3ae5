"""A rough prediction of each launch's cycles, from its size and cache state.

Only ratios between similar launches are used: to scale weights, and to spend samples where the cycles are.
"""

from dataclasses import dataclass

import numpy as np

from gcl_sampler.gpu import WARP_LANES, Gpu
from gcl_sampler.plans.table import Floats, LaunchTable
from gcl_sampler.sampling.method import number_groups

# Fitted to Accel-Sim's Turing model, on the training, validation and development workloads.
LAUNCH_CYCLES = 110
L2_TRIP_CYCLES = 218
DRAM_TRIP_CYCLES = 120  # on top of a trip to L2
LATER_COLD_TRIPS = 0.6
CYCLES_PER_TICK = 0.72  # the scanner counts in round latencies, of which a trip takes TICKS_PER_TRIP
TICKS_PER_TRIP = 250
LINE_WRITE_CYCLES = 1.5
L1_SECTORS_PER_CYCLE = 2
L2_SECTORS_PER_CYCLE = 24
DRAM_SECTORS_PER_CYCLE = 8
# Traffic below the peak still queues, which lengthens every trip.
L1_QUEUEING = 0.1
L2_QUEUEING = 0.85
# Bounds combine as a p-norm: the largest decides, and those near it add to it.
BOUND_NORM = 2.0


@dataclass(frozen=True, eq=False)
class Cost:
    """The cycles that each resource alone would need, and the prediction that they add up to."""

    latency: Floats
    cold: Floats  # the part of the latency spent on L2 misses
    trips: Floats  # the part spent on trips to L2
    issue: Floats
    l1: Floats
    l2: Floats
    dram: Floats
    conflicts: Floats  # writes and atomics queueing for one line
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
    writes = counters["global_store_sectors"] + counters["global_atomic_sectors"]
    dram_reads = traffic["read_misses"] + counters["forgotten_sectors"] * scale
    return {
        "thread_instructions": table.facts["thread_instructions"].astype(float),
        "warp_instructions": table.facts["warp_instructions"].astype(float),
        "l1_accesses": (counters["global_load_sectors"] + counters["global_store_sectors"]) * scale,
        "l1_misses": counters["l1_fills"] * scale,
        "l2_accesses": (counters["l1_read_fills"] + writes) * scale,
        "l2_misses": dram_reads + traffic["write_misses"],
        "dram_reads": dram_reads,
        "dram_writes": traffic["write_backs"].astype(float),
    }


def count_waves(table: LaunchTable, gpu: Gpu) -> Floats:
    """How many times each launch's blocks would fill this GPU, as a fraction."""
    shape = table.block_threads, table.facts["registers"], table.facts["shared_bytes"]
    groups = number_groups(*shape)
    firsts = np.unique(groups, return_index=True)[1]
    resident = np.array([gpu.resident_blocks(*(int(column[row]) for column in shape)) for row in firsts])
    waves: Floats = table.block_counts / (resident[groups] * gpu.sm_count)
    return waves


def predict_cost(table: LaunchTable) -> Cost:
    counters, counts = table.facts["counters"], predicted_counts(table)
    blocks = np.maximum(counters["blocks"], 1)
    later_waves = np.ceil(count_waves(table, table.gpu)) - 1
    ticks = counters["slowest_block_cycles"] + later_waves * counters["block_cycles"] / blocks
    trips = counters["slowest_block_trips"] + later_waves * counters["block_trips"] / blocks
    warm = CYCLES_PER_TICK * (ticks - TICKS_PER_TRIP * trips) + L2_TRIP_CYCLES * trips
    # One miss anywhere delays some warp by a trip; more of them delay more of its trips.
    read_sectors = (table.traffic["read_hits"] + table.traffic["read_misses"]) + counters["forgotten_sectors"]
    miss_share = (read_sectors - table.traffic["read_hits"]) / np.maximum(read_sectors, 1)
    cold = (
        DRAM_TRIP_CYCLES * (miss_share > 0) * (1 + LATER_COLD_TRIPS * np.maximum(trips - 1, 0) * miss_share)
    )

    # An SM that was dealt no block says nothing, so the launch's own total stands in.
    busy_sms = np.minimum(table.block_counts, table.gpu.sm_count)
    unseen = np.where(counters["blocks"] == 0, counts["thread_instructions"] / WARP_LANES / busy_sms, 0)
    issue = CYCLES_PER_TICK * counters["busiest_issue_cycles"] + unseen
    l1 = counters["busiest_memory_cycles"] / L1_SECTORS_PER_CYCLE
    l2 = counts["l2_accesses"] / L2_SECTORS_PER_CYCLE
    dram = (counts["dram_reads"] + counts["dram_writes"]) / DRAM_SECTORS_PER_CYCLE
    # The SMs that a one-SM trace does not show aim their atomics at the same lines.
    writers = np.where(counters["global_atomic_sectors"] > 0, whole_launch_scale(table), 1)
    conflicts = LINE_WRITE_CYCLES * counters["busiest_line_writes"] * writers
    bound = np.linalg.norm([warm + cold, issue, l1, l2, dram, conflicts], BOUND_NORM, axis=0)
    cycles = LAUNCH_CYCLES + bound + L1_QUEUEING * l1 + L2_QUEUEING * l2
    return Cost(warm + cold, cold, L2_TRIP_CYCLES * trips, issue, l1, l2, dram, conflicts, cycles)
