"""What each launch asks of a GPU, in terms that hold for any GPU."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.opcodes import INSTRUCTION_KINDS
from gcl_sampler.traces.counts import L2_SCALES, LaunchCounts
from gcl_sampler.traces.summary import (
    EVEN_SKEW,
    REFERENCE_LATENCIES,
    REFERENCE_SCHEDULERS,
    SKEWS,
    SLICE_COUNTS,
)

_SECTORS_PER_LOCAL_STORE = 4
L1_SETS = 4
_SCALED_COUNTERS = (
    *("local_load_sectors", "local_lines", "local_misses"),
    *("rows_by_turn", "rows_by_trip", "busiest_bank_rows"),
)

# Totals are of the whole launch, even if its trace holds one SM. Sectors are counted as in COUNTERS.
DEMANDS = np.dtype(
    [
        *((name, "<f4") for name in ("blocks", "block_warps", "registers", "shared_bytes")),
        ("instructions", "<f4"),
        ("lanes", "<f4"),  # the share of them that is active
        ("mix", "<f4", (len(INSTRUCTION_KINDS),)),
        ("waits", "<f4", (len(REFERENCE_LATENCIES),)),  # the cycles of a mean block that runs alone
        ("trips", "<f4"),  # to L2, one after another, of such a block
        ("slowest_place", "<f4"),  # the share of the blocks that start before the slowest
        ("slowest_block", "<f4"),  # this and the next five are multiples of the mean
        ("longest_warp", "<f4"),
        ("busiest_issue", "<f4"),
        ("busiest_memory", "<f4"),
        ("busiest_scheduler", "<f4"),  # within the busiest SM
        ("busiest_set", "<f4"),  # within each L1
        ("memory_cycles", "<f4"),
        *((name, "<f4") for name in ("loaded", "written", "warp_misses", "distant_rereads", "l1_fills")),
        *((name, "<f4") for name in ("distinct_read", "distinct_written", "lines", "busiest_line_writes")),
        *((name, "<f4") for name in _SCALED_COUNTERS),
        *((name, "<f4", (len(SLICE_COUNTS),)) for name in SKEWS),
        ("dram_reads", "<f4", (len(L2_SCALES),)),
        ("dram_writes", "<f4", (len(L2_SCALES),)),
        ("counted_sms", "<f4"),  # the busy SMs and the L2 that the counts were made for
        ("counted_l2_bytes", "<f4"),
    ]
)


def demands_of(counts: LaunchCounts) -> NDArray[Any]:
    """A DEMANDS record for each launch."""
    facts, traffic, counters = counts.facts, counts.traffic, counts.facts["counters"]
    instructions = np.maximum(facts["warp_instructions"], 1)
    counted = np.maximum(counters["warp_instructions"], 1)
    scale = instructions / counted
    blocks = np.maximum(facts["grid"], 1).prod(axis=1, dtype=float)
    block_warps = np.ceil(np.maximum(facts["block"], 1).prod(axis=1, dtype=float) / WARP_LANES)
    counted_blocks = np.maximum(counters["blocks"], 1)
    # The share of the counted work that the busiest SM would have if all blocks were equal.
    even_share = np.where(facts["one_sm"], 1, np.ceil(blocks / counts.gpu.sm_count) / blocks)
    forgotten = counters["forgotten_sectors"] * scale
    atomics = counters["global_atomic_sectors"]
    local_stores = _SECTORS_PER_LOCAL_STORE * counters["mix"][:, INSTRUCTION_KINDS.index("local_store")]
    requests = counters["warp_read_misses"] + counters["global_store_sectors"] + atomics
    multiples = {
        "slowest_block": counters["slowest_block_cycles"]
        * counted_blocks
        / np.maximum(counters["block_cycles"], 1),
        "longest_warp": counters["longest_warp"] * counted_blocks * block_warps / counted,
        "busiest_issue": counters["busiest_issue_cycles"] * REFERENCE_SCHEDULERS / (counted * even_share),
        "busiest_memory": counters["busiest_memory_cycles"]
        / np.maximum(counters["memory_cycles"] * even_share, 1),
        "busiest_scheduler": counters["busiest_scheduler_cycles"]
        / np.maximum(counters["busiest_issue_cycles"], 1),
        "busiest_set": counters["busiest_set_requests"] * L1_SETS / np.maximum(requests, 1),
    }
    columns = {
        "blocks": blocks,
        "block_warps": block_warps,
        "registers": facts["registers"],
        "shared_bytes": facts["shared_bytes"],
        "instructions": instructions,
        "lanes": facts["thread_instructions"] / (WARP_LANES * instructions),
        "mix": counters["mix"] * scale[:, None],
        "waits": counters["block_waits"] / counted_blocks[:, None],
        "trips": counters["block_trips"] / counted_blocks,
        **{name: np.maximum(multiple, 1) for name, multiple in multiples.items()},
        "slowest_place": np.minimum(counters["slowest_block"] / blocks, 1),
        **{name: counters[name] * scale for name in _SCALED_COUNTERS},
        "memory_cycles": counters["memory_cycles"] * scale,
        "loaded": counters["global_load_sectors"] * scale,
        "written": (counters["global_store_sectors"] + atomics + local_stores) * scale,
        "warp_misses": counters["warp_read_misses"] * scale,
        "distant_rereads": counters["distant_rereads"] * scale,
        "l1_fills": counters["l1_read_fills"] * scale,
        "distinct_read": traffic["read_hits"] + traffic["read_misses"] + forgotten,
        "distinct_written": traffic["write_hits"] + traffic["write_misses"],
        "lines": counters["lines"] * scale,
        # The SMs that a one-SM trace does not show aim their atomics at the same lines.
        "busiest_line_writes": counters["busiest_line_writes"] * np.where(atomics > 0, scale, 1),
        **{name: np.maximum(counters[name] / EVEN_SKEW, 1) for name in SKEWS},
        "dram_reads": counts.dram_traffic["reads"] + forgotten[:, None],
        "dram_writes": counts.dram_traffic["writes"],
        "counted_sms": np.minimum(blocks, counts.gpu.sm_count),
        "counted_l2_bytes": counts.gpu.l2_bytes,
    }
    demands = np.zeros(len(facts), DEMANDS)
    for name, column in columns.items():
        demands[name] = column
    # An SM that was dealt no block shows nothing, so the launch is taken as plain arithmetic.
    unseen = counters["blocks"] == 0
    demands["mix"][unseen, INSTRUCTION_KINDS.index("integer")] = instructions[unseen]
    demands["waits"][unseen, 0] = (instructions / (blocks * block_warps))[unseen] * REFERENCE_LATENCIES[
        "arithmetic"
    ]
    return demands
