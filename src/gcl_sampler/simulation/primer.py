"""The primer: a generated kernel that runs just before a sample, and touches a list of L2 lines in order.

It also puts the SMs out of step. In a new process, all of Accel-Sim's SMs have their round-robin pointers in
the same place, so they issue in lockstep and collide in L2, which slows a short launch. Each of the primer's
warps therefore starts with a random number of moves.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import WARP_LANES, Gpu
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES, Footprint
from gcl_sampler.traces import Header, Instruction, Records, write_trace

PRIMER_NAME = "gcl_sampler_primer"
_SECTORS = LINE_BYTES // SECTOR_BYTES
_STEP_LINES = WARP_LANES // _SECTORS
_TOUCHING_WARPS = 4
_MOST_BLOCK_THREADS = 1024
_REGISTERS = 32
_MOST_MOVES = 2
# Loads take turns with this many registers, so that a warp need not wait for one before the next.
_LOAD_REGISTERS = 16
_STORE_BYTES = 16

_PROGRAM = (
    *(Instruction(0x10 * move, "MOV", (4 + move,)) for move in range(_MOST_MOVES)),
    # This scope bypasses L1, which the sample must find empty.
    *(
        Instruction(0x100 + 0x10 * turn, "LDG.E.STRONG.GPU", (12 + turn,), (2,), 4)
        for turn in range(_LOAD_REGISTERS)
    ),
    Instruction(0x200, "STG.E.128", (), (2, 8), _STORE_BYTES),
    Instruction(0x210, "EXIT"),
)
_FIRST_LOAD, _STORE, _EXIT = _MOST_MOVES, len(_PROGRAM) - 2, len(_PROGRAM) - 1


def write_primer(path: Path, sectors: Footprint, sample: Header, gpu: Gpu) -> None:
    """A kernel to run before the sample, which loads the read sectors and stores the written ones.

    Each SM gets one block, with about as many warps as the sample will give it. A few of those take the lines
    in turn, a few lines at a step, so that their order survives.
    """
    sample_warps = -(-sample.block_count // gpu.sm_count) * sample.block_warps
    slots = min(gpu.threads_per_sm, gpu.registers_per_sm // _REGISTERS, _MOST_BLOCK_THREADS) // WARP_LANES
    block_warps = max(1, min(max(sample_warps, _TOUCHING_WARPS), slots))
    header = replace(
        sample,
        name=PRIMER_NAME,
        grid=(gpu.sm_count, 1, 1),
        block=(block_warps * WARP_LANES, 1, 1),
        shared_bytes=0,
        registers=_REGISTERS,
        tracer_version=5,
        line_info=False,
        extra={},
    )
    write_trace(path, header, _blocks(sectors, header))


def _blocks(sectors: Footprint, header: Header) -> Iterator[Records]:
    warps, blocks = header.block_warps, header.block_count
    touching, random = min(warps, _TOUCHING_WARPS), np.random.default_rng(abs(header.kernel_id))
    steps = -(-sectors.line_count // (touching * blocks * _STEP_LINES))
    # Each column is indexed by block, warp, step and line.
    columns = [
        np.pad(column, (0, steps * touching * blocks * _STEP_LINES - len(column)))
        .reshape(steps, touching, blocks, _STEP_LINES)
        .transpose(2, 1, 0, 3)
        for column in (*sectors.lines(), sectors.filled())
    ]
    for block in range(blocks):
        places, idle = random.permutation(warps), ((0, warps - touching), (0, 0), (0, 0))
        moves = random.integers(0, _MOST_MOVES + 1, warps)
        yield _block(block, moves, *(np.pad(column[block], idle)[places] for column in columns))


def _block(
    block: int,
    moves: NDArray[np.int64],
    lines: NDArray[np.uint64],
    loads: NDArray[np.uint8],
    stores: NDArray[np.uint8],
    filled: NDArray[np.uint8],
) -> Records:
    """`lines` and the sector bits are indexed by warp, step and line.

    A step is a load with a lane for each sector, and two stores with a lane for each half of a sector.
    """
    (warps, steps, _), sector = lines.shape, np.arange(_SECTORS, dtype=np.uint8)
    loaded, stored, stored_in_full = (bits[..., None] >> sector & 1 for bits in (loads, stores, filled))
    starts = lines[..., None] * np.uint64(LINE_BYTES)

    def by_record(of_loads: NDArray[Any], of_stores: NDArray[Any]) -> NDArray[Any]:
        """Indexed by warp, record and lane. The records of the moves and the exit are zeros."""
        shape = (warps, steps)
        lanes = [of_loads.reshape(*shape, WARP_LANES), of_stores.reshape(*shape, 2 * WARP_LANES)]
        records = np.concatenate(lanes, axis=2).reshape(warps, 3 * steps, WARP_LANES)
        return np.pad(records, ((0, 0), (_MOST_MOVES, 1), (0, 0)))

    accessing = by_record(loaded, np.stack([stored, stored_in_full], axis=-1)).astype(bool)
    addresses = by_record(
        *(
            starts + np.arange(0, LINE_BYTES, stride, dtype=np.uint64)
            for stride in (SECTOR_BYTES, _STORE_BYTES)
        )
    )
    active = accessing.copy()
    active[:, :_MOST_MOVES] = (np.arange(_MOST_MOVES) < moves[:, None])[..., None]
    active[:, -1] = True
    of_steps = [
        place for step in range(steps) for place in (_FIRST_LOAD + step % _LOAD_REGISTERS, _STORE, _STORE)
    ]
    instructions = np.array([*range(_MOST_MOVES), *of_steps, _EXIT], np.uint32)

    executed = active.any(axis=2)
    masks = np.packbits(active, axis=2, bitorder="little").view("<u4")[..., 0]
    return Records(
        instructions=_PROGRAM,
        warp_block=np.full(warps, block),
        warp_index=np.arange(warps, dtype=np.int32),
        warp_offsets=np.concatenate([[0], np.cumsum(executed.sum(axis=1))]),
        instruction=instructions[np.nonzero(executed)[1]],
        mask=masks[executed].astype(np.uint32),
        address_offsets=np.concatenate([[0], np.cumsum(accessing.sum(axis=2)[executed])]),
        addresses=addresses[accessing],
    )
