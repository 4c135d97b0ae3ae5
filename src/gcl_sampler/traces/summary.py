"""All that sampling learns of a launch, in one pass and bounded memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash
from numpy.typing import NDArray

from gcl_sampler._native import _scan
from gcl_sampler.gpu import gpu_for_binary_version
from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.gpu.opcodes import INSTRUCTION_KINDS
from gcl_sampler.traces.header import THREAD_INSTRUCTIONS_KEY, WARP_INSTRUCTIONS_KEY, Header
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.one_sm import listed_footprint
from gcl_sampler.traces.reading import native_shape, open_text
from gcl_sampler.traces.records import Instruction, Records

# What a warp can wait for, and the cycles that the scanner allows for it (_native/scan/warp_clock.hpp).
_WAITS = ("arithmetic", "special", "double", "tensor", "shared", "l1", "l2")
REFERENCE_LATENCIES = dict(zip(_WAITS, _scan.LATENCIES, strict=True))
REFERENCE_SCHEDULERS = 4
# A skew is the busiest L2 slice's requests over the mean slice's, times EVEN_SKEW, if these many slices take
# lines in turn. It is measured over the whole launch, and moment by moment (_native/scan/crowding.hpp).
SKEWS = ("launch_skews", "trip_skews", "turn_skews")
SLICE_COUNTS = tuple(_scan.SLICE_COUNTS)
EVEN_SKEW = _scan.EVEN_SKEW
# A block's cycles are at those latencies, with the SM to itself; a trip is a wait for L2. Memory cycles are
# passes through the banks of the L1 and of shared memory. The busiest counts are those of one SM.
COUNTERS = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("warp_instructions", "thread_instructions", "blocks", "longest_warp"),
            *("slowest_block_cycles", "slowest_block_trips", "block_cycles", "block_trips"),
            *("busiest_issue_cycles", "busiest_memory_cycles", "busiest_line_writes"),
            *("global_load_sectors", "global_store_sectors", "global_atomic_sectors", "local_load_sectors"),
            *("l1_fills", "l1_read_fills"),  # sectors that L1s of unbounded size would take in
            "forgotten_sectors",  # touched, but beyond what the footprint holds
            *("lines", "memory_cycles"),
            "warp_read_misses",  # sectors that a warp loaded and had not loaded in its last 64 lines
            "distant_rereads",  # those that it had, but not in its last 8
            *("slowest_block", "busiest_scheduler_cycles"),  # that block's number, and one scheduler's count
            "busiest_set_requests",  # to L2, from the busiest set of each SM's L1
            *("local_lines", "local_misses"),  # summed over warps; a miss is a sector that was never stored
            *("rows_by_turn", "rows_by_trip", "busiest_bank_rows"),  # openings (_native/scan/footprint.hpp)
        )
    ]
    + [("mix", np.int64, (len(INSTRUCTION_KINDS),))]
    + [("block_waits", np.int64, (len(REFERENCE_LATENCIES),))]  # block_cycles, by what they waited for
    + [(name, np.uint16, (len(SLICE_COUNTS),)) for name in SKEWS]
    + [("padding", np.uint32)]
)
BASIC_BLOCK_VECTOR_SIZE = 32


def parse_opcode_counts(text: str) -> dict[str, int]:
    words = text.split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


@dataclass(frozen=True, eq=False)
class Summary:
    """`digest` is of the trace's text. `simulable` says that a simulator could read that text as it is.

    The representative SM is dealt blocks 0, sm_count, 2 × sm_count and so on. At most 256 of its warps are
    kept, evenly spaced, and 262,144 of their records, from the start of each.
    """

    header: Header
    digest: str
    simulable: bool
    scanned: _scan.Summariser
    listed_footprint: Footprint | None = None  # the whole launch's, if a one-SM trace has it

    @cached_property
    def counters(self) -> np.void:
        """One `COUNTERS` record of the instructions in the file."""
        record: np.void = np.frombuffer(self.scanned.counters(), COUNTERS)[0]
        return record

    @property
    def warp_instructions(self) -> int:
        """Of the whole launch, even if only one SM was recorded."""
        return int(
            self.header.extra[WARP_INSTRUCTIONS_KEY]
            if self.header.one_sm
            else self.counters["warp_instructions"]
        )

    @property
    def thread_instructions(self) -> int:
        one_sm = self.header.one_sm
        return int(
            self.header.extra[THREAD_INSTRUCTIONS_KEY] if one_sm else self.counters["thread_instructions"]
        )

    @property
    def opcode_counts(self) -> dict[str, int]:
        return parse_opcode_counts(self.scanned.opcode_counts())

    @cached_property
    def footprint(self) -> Footprint:
        return self.listed_footprint or Footprint.from_bytes(self.scanned.footprint())

    @property
    def warp_digests(self) -> NDArray[np.uint64]:
        """For each warp of `representative`. Equal digests mean equal instructions, masks and patterns.

        A pattern is each lane's offset from the first, the first address within its 128-byte line, and
        which earlier record of the warp had the same first address.
        """
        return np.frombuffer(self.scanned.warp_digests(), np.uint64)

    @cached_property
    def behaviour(self) -> str:
        """Launches with one behaviour have one graph."""
        return xxhash.xxh3_128_hexdigest(self.scanned.warp_digests())

    @cached_property
    def representative(self) -> Records:
        warp_block, warp_index, warp_offsets, instruction, *rest = self.scanned.representative()
        # Only this SM's instructions are listed, in order of first use: the same table for raw and grouped.
        used, first_use, inverse = np.unique(instruction, return_index=True, return_inverse=True)
        order = np.argsort(first_use)
        table = self.scanned.instructions(0)
        instructions = tuple(Instruction._make(table[index]) for index in used[order].tolist())
        renumbered = np.argsort(order).astype(np.uint32)[inverse]
        return Records(instructions, warp_block, warp_index, warp_offsets, renumbered, *rest)


def summarise(launch: Launch, sm_count: int | None = None) -> Summary:
    """Read and check the whole launch. `sm_count` defaults to that of the trace's generation."""
    text = open_text(launch)
    header = text.header
    sm_count = sm_count or gpu_for_binary_version(header.binary_version).sm_count
    summariser = _scan.Summariser(native_shape(header), text.header_lines, sm_count)
    for _ in text.scan(summariser):
        pass
    simulable = text.plain_header and summariser.simulable and not header.one_sm
    return Summary(header, text.digest, simulable, summariser, listed_footprint(header, launch.file.name))
