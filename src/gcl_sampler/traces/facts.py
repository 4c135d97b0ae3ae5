"""What is kept of a launch after it has been read: small, and the same in memory and in the cache."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES, Footprint, L2Model, Traffic
from gcl_sampler.support.files import text_digest
from gcl_sampler.traces.one_sm import touch_as_whole_launch
from gcl_sampler.traces.summary import BASIC_BLOCK_VECTOR_SIZE, COUNTERS, REFERENCE_LATENCIES, Summary
from gcl_sampler.traces.values import VALUES_KEY

# Part of every cache key. Raise it whenever the facts, or the scanner's way of counting them, change.
FACTS_VERSION = 6

# The two totals are of the whole launch; `counters` covers what the file holds, which may be one SM.
FACTS = np.dtype(
    [
        ("kernel_id", "<i8"),
        ("stream", "<u8"),
        ("warp_instructions", "<i8"),
        ("thread_instructions", "<i8"),
        ("grid", "<u4", (3,)),
        ("block", "<u4", (3,)),
        ("registers", "<u4"),
        ("shared_bytes", "<u4"),
        ("binary_version", "<u4"),
        ("one_sm", "?"),
        ("simulable", "?"),
        ("digest", "u1", (16,)),
        ("counters", COUNTERS),
        ("basic_blocks", "<f4", (BASIC_BLOCK_VECTOR_SIZE,)),
    ]
)
_BEFORE_COUNTERS = struct.Struct("<qQqq9I??16s")
_LENGTHS = struct.Struct("<6Q")


class Facts(NamedTuple):
    name: str
    behaviour: str
    valued_behaviour: str  # also tells register values apart, where the trace has them
    opcode_counts: str
    row: bytes  # one FACTS record
    footprint_runs: bytes
    footprint_of_one_sm: bool = False

    @classmethod
    def of(cls, summary: Summary) -> "Facts":
        header, scanned = summary.header, summary.scanned
        row = _BEFORE_COUNTERS.pack(
            *(header.kernel_id, header.stream, summary.warp_instructions, summary.thread_instructions),
            *(*header.grid, *header.block, header.registers, header.shared_bytes, header.binary_version),
            *(header.one_sm, summary.simulable, bytes.fromhex(summary.digest)),
        )
        values = header.extra.get(VALUES_KEY)
        return cls(
            name=header.name,
            behaviour=summary.behaviour,
            valued_behaviour=text_digest(summary.behaviour, values) if values else summary.behaviour,
            opcode_counts=scanned.opcode_counts(),
            row=row + scanned.counters() + scanned.basic_block_vector(),
            footprint_runs=summary.footprint.runs.tobytes(),
            footprint_of_one_sm=header.one_sm and summary.listed_footprint is None,
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Facts":
        parts, start = [], _LENGTHS.size
        for length in _LENGTHS.unpack_from(data):
            parts.append(data[start : start + length])
            start += length
        name, behaviour, valued_behaviour, opcode_counts = (part.decode() for part in parts[:4])
        return cls(name, behaviour, valued_behaviour, opcode_counts, parts[4], parts[5], any(data[start:]))

    def to_bytes(self) -> bytes:
        parts = [part.encode() if isinstance(part, str) else part for part in self[:-1]]
        return _LENGTHS.pack(*map(len, parts)) + b"".join(parts) + bytes([self.footprint_of_one_sm])

    @property
    def fields(self) -> np.void:
        record: np.void = np.frombuffer(self.row, FACTS)[0]
        return record

    def touch(self, caches: Sequence[tuple[L2Model, int]]) -> list[Traffic]:
        """Run the launch through each L2, which comes with its bytes.

        The traffic is the whole launch's, even from one SM's footprint.
        """
        footprint = self.footprint
        if not self.footprint_of_one_sm:
            return [l2.touch(footprint) for l2, _ in caches]
        scale = self.fields["warp_instructions"] / max(self.fields["counters"]["warp_instructions"], 1)
        return [touch_as_whole_launch(l2, footprint, scale, size // LINE_BYTES) for l2, size in caches]

    @property
    def footprint(self) -> Footprint:
        return Footprint.from_bytes(self.footprint_runs)


def upgrade_facts(stored: NDArray[Any]) -> NDArray[Any]:
    """Today's records for those of a version 1 table. What its scanner did not count is estimated."""
    facts = np.zeros(len(stored), FACTS)
    old, new = stored["counters"], facts["counters"]
    for name in set(stored.dtype.names or ()) - {"counters"}:
        facts[name] = stored[name]
    for name in old.dtype.names or ():
        new[name] = old[name]
    # That scanner allowed two cycles to issue, one for each sector, and about twice today's for arithmetic.
    new["busiest_issue_cycles"] //= 2
    new["busiest_memory_cycles"] //= 2
    sectors = old["global_load_sectors"] + old["global_store_sectors"] + old["global_atomic_sectors"]
    new["memory_cycles"] = np.maximum(sectors // 2, new["busiest_memory_cycles"])
    new["warp_read_misses"] = old["l1_read_fills"]
    new["lines"] = old["l1_fills"] * SECTOR_BYTES // LINE_BYTES
    on_trips = np.minimum(old["block_trips"] * REFERENCE_LATENCIES["l2"], old["block_cycles"])
    new["block_waits"][:, 0], new["block_waits"][:, -1] = (old["block_cycles"] - on_trips) // 2, on_trips
    return facts
