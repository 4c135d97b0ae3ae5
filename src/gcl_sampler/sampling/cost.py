"""What a launch table says of its launches' counters and waves, without any model of time."""

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.plans.table import Floats, LaunchTable
from gcl_sampler.sampling.method import number_groups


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
