"""All that the head is told of a launch and a GPU, besides the embedding.

Each number is bounded, or is the logarithm of something that hardware bounds. So what the head learns on
short launches and small GPUs carries over to long launches and large GPUs.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.bounds import PART_SUMS, Bounds
from gcl_sampler.encoder.demands import DEMANDS, L1_SETS
from gcl_sampler.encoder.placement import Floats, ratio, saturating
from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.traces.summary import REFERENCE_LATENCIES

_LEAST_SHARE = 0.01
_LARGEST_GPU_RATIO = 32


def ratios_of(bounds: Bounds) -> NDArray[np.float32]:
    """[launches, RATIO_COUNT]."""
    mix = bounds["mix"] / bounds["instructions"][:, None]
    others = np.broadcast_arrays(*_shape_ratios(bounds), *_memory_ratios(bounds), *_gpu_ratios(bounds.gpu))
    columns = [np.log(bounds.shares + _LEAST_SHARE), bounds.shares @ PART_SUMS, np.sqrt(mix), *others]
    return np.column_stack(columns).astype(np.float32)


def _shape_ratios(launch: Bounds) -> list[Floats]:
    gpu, warps = launch.gpu, launch["blocks"] * launch["block_warps"]
    barriers = launch.executed("barrier") / warps
    waited = launch["waits"].sum(axis=1).clip(1) / REFERENCE_LATENCIES["arithmetic"]
    imbalances = ("slowest_block", "longest_warp", "busiest_issue", "busiest_memory", "busiest_scheduler")
    return [
        np.log(launch.resident * launch["block_warps"] / gpu.schedulers),
        np.log(launch["block_warps"]),
        1 / launch.resident,
        1 / launch.waves,
        launch.dealt / (launch.waves * launch.resident),
        launch["blocks"] / (launch.dealt * launch.busy_sms),
        launch.busy_sms / gpu.sm_count,
        *(1 / launch[name] for name in imbalances),
        launch.waves / launch.chains,
        launch["lanes"],
        (1 + launch["trips"]) ** -0.5,
        (1 + launch.cycles / (gpu.l2_latency + 1)) ** -0.5,
        barriers / (1 + barriers + launch["trips"]),
        saturating(launch["instructions"] / warps / waited),
    ]


def _memory_ratios(launch: Bounds) -> list[Floats]:
    accesses = launch.executed("global_load", "global_store", "global_atomic")
    others = launch.executed("shared_load", "shared_store", "shared_atomic", "local_load", "local_store")
    loads = (launch.l1_load, launch.l1_churn, launch.l1_written_load, launch.l2_load)
    return [
        np.sqrt(ratio(launch["warp_misses"], launch["loaded"])),
        np.sqrt(ratio(launch["distant_rereads"], launch["loaded"])),
        np.sqrt(ratio(launch.l1_fills, launch["warp_misses"])),
        np.sqrt(np.minimum(ratio(launch["distinct_read"], launch.l1_fills), 1)),
        np.sqrt(np.minimum(ratio(launch["distinct_written"], launch["written"]), 1)),
        ratio(launch["written"], launch["written"] + launch.l1_fills),
        *(load / (1 + load) for load in loads),
        launch.cold_share,
        launch.cold_share**0.25,
        (1 + launch.dram_reads / launch.gpu.l2_slices) ** -0.5,
        launch.sectors_per_line,
        np.log(launch["busiest_set"]),
        *(np.sqrt(ratio(launch[name], launch["lines"])) for name in ("rows_by_turn", "rows_by_trip")),
        *np.log([*launch.skews(L1_SETS), *launch.slice_skews]),
        np.log1p(np.minimum(ratio(launch["loaded"] + launch["written"], accesses), WARP_LANES)),
        np.log1p(np.minimum(ratio(launch["memory_cycles"], accesses + others), WARP_LANES)),
    ]


def _gpu_ratios(gpu: Parameters) -> list[Any]:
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
    logs = (np.log(np.clip(one, 1 / _LARGEST_GPU_RATIO, _LARGEST_GPU_RATIO)) for one in ratios)
    return [gpu.greedy_scheduler, gpu.l2_hashed, *logs]


RATIO_COUNT = ratios_of(Bounds(np.ones(1, DEMANDS), Parameters(*np.ones(len(Parameters._fields))))).shape[1]
