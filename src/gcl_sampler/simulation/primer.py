"""The generated kernel that touches a list of L2 lines in order."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES, Footprint
from gcl_sampler.traces import Header, Instruction, Records, write_trace

PRIMER_NAME = "gcl_sampler_primer"
_SECTORS = LINE_BYTES // SECTOR_BYTES
_WARP_LINES = WARP_LANES // _SECTORS
_BLOCK_WARPS = 8
_BATCH_WARPS = 512 * _BLOCK_WARPS
# With these registers an SM holds one block, so few lines are in flight and their order survives.
_REGISTERS = 160
_STORE_BYTES = 16

_PROGRAM = (
    # This scope bypasses L1, which the sample must find empty.
    Instruction(0x00, "LDG.E.STRONG.GPU", (4,), (2,), 4),
    # The two halves of a sector are neighbouring lanes, so each store covers four lines.
    Instruction(0x10, "STG.E.128", (), (2, 8), _STORE_BYTES),
    Instruction(0x20, "STG.E.128", (), (2, 8), _STORE_BYTES),
    Instruction(0x30, "EXIT"),
)


def write_primer(path: Path, sectors: Footprint, sample: Header) -> None:
    """A kernel for the sample's GPU and stream that loads the read sectors and stores the written ones."""
    warp_count = -(-sectors.line_count // _WARP_LINES)
    block_warps = min(_BLOCK_WARPS, warp_count)
    block_count = -(-warp_count // block_warps)
    header = replace(
        sample,
        name=PRIMER_NAME,
        grid=(block_count, 1, 1),
        block=(block_warps * WARP_LANES, 1, 1),
        shared_bytes=0,
        registers=_REGISTERS,
        tracer_version=5,
        line_info=False,
        extra={},
    )
    write_trace(path, header, _batches(sectors, block_count * block_warps, block_warps))


def _batches(sectors: Footprint, warp_count: int, block_warps: int) -> Iterator[Records]:
    columns: list[NDArray[Any]] = [
        np.pad(column, (0, warp_count * _WARP_LINES - len(column))).reshape(warp_count, _WARP_LINES)
        for column in (*sectors.lines(), sectors.filled())
    ]
    for start in range(0, warp_count, _BATCH_WARPS):
        warps = np.arange(start, min(start + _BATCH_WARPS, warp_count))
        yield _records(warps, block_warps, *(column[warps] for column in columns))


def _records(
    warps: NDArray[np.int64],
    block_warps: int,
    lines: NDArray[np.uint64],
    loads: NDArray[np.uint8],
    stores: NDArray[np.uint8],
    filled: NDArray[np.uint8],
) -> Records:
    """`lines` and the sector bits have a row for each warp."""
    shape = (len(warps), len(_PROGRAM), WARP_LANES)
    active, addresses = np.ones(shape, dtype=bool), np.zeros(shape, dtype=np.uint64)
    sector = np.arange(_SECTORS, dtype=np.uint8)
    loaded, stored, stored_in_full = (bits[..., None] >> sector & 1 for bits in (loads, stores, filled))
    halves = np.stack([stored, stored_in_full], axis=-1)
    for steps, lanes, stride in ((slice(0, 1), loaded, SECTOR_BYTES), (slice(1, 3), halves, _STORE_BYTES)):
        offsets = np.arange(0, LINE_BYTES, stride, dtype=np.uint64)
        active[:, steps] = lanes.reshape(len(warps), -1, WARP_LANES)
        addresses[:, steps] = (lines[..., None] * LINE_BYTES + offsets).reshape(len(warps), -1, WARP_LANES)

    executed = active.any(axis=2)
    accessing = active & np.array([step.width > 0 for step in _PROGRAM])[:, None]
    masks = np.packbits(active, axis=2, bitorder="little").view("<u4")[..., 0]
    return Records(
        instructions=_PROGRAM,
        warp_block=warps // block_warps,
        warp_index=(warps % block_warps).astype(np.int32),
        warp_offsets=np.concatenate([[0], np.cumsum(executed.sum(axis=1))]),
        instruction=np.nonzero(executed)[1].astype(np.uint32),
        mask=masks[executed].astype(np.uint32),
        address_offsets=np.concatenate([[0], np.cumsum(accessing.sum(axis=2)[executed])]),
        addresses=addresses[accessing],
    )
