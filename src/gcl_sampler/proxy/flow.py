"""The first pass over a launch: what ran how often, its loops and its arrays, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import Gpu, gpu_for_binary_version
from gcl_sampler.proxy.arrays import MemorySurvey, MemoryUse
from gcl_sampler.proxy.loops import Integers, Loop, StaticCode, find_loops
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Instruction, Launch, Records, read_launch

MAX_STATIC_INSTRUCTIONS = 50_000
SAMPLE_BLOCKS = 64
SAMPLE_RECORDS = 1 << 21

_Block = tuple[Integers, NDArray[np.uint32], NDArray[np.uint32]]


@dataclass(frozen=True, eq=False)
class Flow:
    """What the first pass found. The arrays have an entry for each static instruction.

    `executions` counts its records and `lanes` their active lanes. `visits` counts the executions that did
    not follow a jump back, so for a loop's head it says how often the loop was entered. `joins` marks the
    instructions that follow a branch. `sample` holds the records of evenly spaced blocks, without addresses.
    """

    header: Header
    gpu: Gpu
    code: StaticCode
    executions: Integers
    lanes: Integers
    visits: Integers
    joins: NDArray[np.bool_]
    loops: list[Loop]
    memory: MemoryUse
    sample: Records

    @property
    def warp_instructions(self) -> int:
        return int(self.executions.sum())

    @property
    def resident_blocks(self) -> int:
        return self.gpu.resident_blocks(
            self.header.block_threads, self.header.registers, self.header.shared_bytes
        )

    @property
    def wave_blocks(self) -> int:
        return self.resident_blocks * self.gpu.sm_count

    @property
    def warps(self) -> int:
        return self.header.block_count * self.header.block_warps


def read_flow(launch: Launch, gpu: Gpu | None = None) -> Flow:
    """Read a launch once. `gpu` defaults to the preset of the trace's generation."""
    header, batches = read_launch(launch)
    if header.one_sm:
        hint = "Record the launch with `gcl-sampler trace --whole`."
        raise InputError("holds only one SM's blocks, and a proxy needs all.", launch.file.name, hint=hint)
    instructions: Sequence[Instruction] = ()
    executions = lanes = visits = edges = np.zeros(0, np.int64)
    survey = MemorySurvey(header)
    blocks: dict[int, _Block] = {}
    # An even stride would stay in a few columns of the usual grids.
    stride = header.block_count // SAMPLE_BLOCKS | 1
    for records in batches:
        instructions = records.instructions
        if (count := len(instructions)) > MAX_STATIC_INSTRUCTIONS:
            cause = f"runs more than a proxy's limit of {MAX_STATIC_INSTRUCTIONS:,} different instructions."
            raise InputError(cause, launch.file.name)
        executions = _padded(executions, count) + np.bincount(records.instruction, minlength=count)
        active = np.bincount(records.instruction, np.bitwise_count(records.mask), count)
        lanes = _padded(lanes, count) + active.astype(np.int64)
        entering = records.instruction[StaticCode(instructions).from_above(records, np.arange(len(records)))]
        visits = _padded(visits, count) + np.bincount(entering, minlength=count)
        edges = np.union1d(edges, _edges(records))
        survey.add(records)
        blocks |= _control_flow(records, stride)
        while len(blocks) > 1 and sum(len(block[1]) for block in blocks.values()) > SAMPLE_RECORDS:
            stride *= 3
            blocks = {number: block for number, block in blocks.items() if number % stride == 0}

    code = StaticCode(instructions)
    sources, targets = edges >> 32, edges >> 1 & (1 << 31) - 1
    loops = find_loops(code, zip(sources.tolist(), targets.tolist(), (edges & 1 == 1).tolist(), strict=True))
    # Divergent paths take turns anywhere, so only what follows a branch counts.
    joins = np.isin(np.arange(len(instructions)), targets[code.branches[sources]])
    sample, memory = _joined(instructions, blocks), survey.finish(instructions)
    gpu = gpu or gpu_for_binary_version(header.binary_version)
    return Flow(header, gpu, code, executions, lanes, np.maximum(visits, 1), joins, loops, memory, sample)


def _padded(values: Integers, count: int) -> Integers:
    return np.pad(values, (0, count - len(values)))


def _edges(records: Records) -> Integers:
    """Each pair of instructions that a warp ran in a row, and whether the first had lanes, as one number."""
    numbers = records.instruction.astype(np.int64)
    packed = numbers[:-1] << 32 | numbers[1:] << 1 | (records.mask[:-1] != 0)
    warp_ends = records.warp_offsets[1:-1]
    return np.unique(np.delete(packed, warp_ends[(warp_ends > 0) & (warp_ends < len(records))] - 1))


def _control_flow(records: Records, stride: int) -> dict[int, _Block]:
    """Each sampled block's warp lengths, instructions and masks."""
    blocks = {}
    for number in np.unique(records.warp_block[records.warp_block % stride == 0]).tolist():
        warps = np.flatnonzero(records.warp_block == number)
        offsets = records.warp_offsets[warps[0] : warps[-1] + 2]
        span = slice(offsets[0], offsets[-1])
        blocks[number] = np.diff(offsets), records.instruction[span].copy(), records.mask[span].copy()
    return blocks


def _joined(instructions: Sequence[Instruction], blocks: dict[int, _Block]) -> Records:
    lengths, numbers, masks = zip(*blocks.values(), strict=True)
    return Records(
        tuple(instructions),
        warp_block=np.repeat(list(blocks), [len(warps) for warps in lengths]),
        warp_index=np.concatenate([np.arange(len(warps), dtype=np.int32) for warps in lengths]),
        warp_offsets=np.concatenate([[0], np.cumsum(np.concatenate(lengths))]),
        instruction=np.concatenate(numbers),
        mask=np.concatenate(masks),
        address_offsets=np.broadcast_to(np.int64(0), sum(map(len, numbers)) + 1),
        addresses=np.zeros(0, np.uint64),
    )
