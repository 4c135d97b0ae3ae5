"""Run a generated kernel for all of a launch's warps at once, and give its records."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.teacher.kernels.code import CodeLoop, KernelCode, Statement
from gcl_sampler.teacher.kernels.patterns import Indices, Threads, uniform
from gcl_sampler.traces import Header, Records

_HEAP = 0x7F20_0000_0000
_ARRAY_BYTES = 1 << 28
_ARRAYS_PER_SET = 64
# Arrays start this far out of step, so that they do not all meet in one cache set and one DRAM bank.
_ARRAY_SKEW_BYTES = 37 * 512
_STACK = 0xFF_F000
_STACK_BYTES = 256
_LONGEST_OVER_MEAN = 6


@dataclass(frozen=True)
class LaunchSize:
    """What differs between the launches of one kernel."""

    blocks: int
    idle_threads: int = 0  # at the end of the grid, past the data
    length: float = 1.0  # scales each section's rounds or, if it has one round, its loops' trips
    activity: float = 1.0  # scales the chance of each random branch
    buffers: int = 0  # launches with the same number work on the same arrays


class _Slots(NamedTuple):
    """Code laid out in time, as [warps, rounds, slots]. `addresses` has the slots that access memory."""

    instruction: NDArray[np.uint32]
    mask: NDArray[np.uint32]
    issued: NDArray[np.bool_]
    addresses: Indices  # with a last axis of lanes


def execute(code: KernelCode, size: LaunchSize) -> Records:
    """The records of one launch."""
    return _Execution(code, size).records()


class _Execution:
    def __init__(self, code: KernelCode, size: LaunchSize) -> None:
        self._code, self._size = code, size
        block_warps = -(-code.block_threads // WARP_LANES)
        self._warp_block, self._warp_index = np.divmod(np.arange(size.blocks * block_warps), block_warps)
        block = self._warp_block.reshape(-1, 1, 1, 1)
        in_block = self._warp_index.reshape(-1, 1, 1, 1) * WARP_LANES + np.arange(WARP_LANES)
        once = np.zeros((1, 1, 1, 1), np.int64)
        self._threads = Threads(
            block=block,
            in_block=in_block,
            in_grid=block * code.block_threads + in_block,
            iteration=once,
            continuing=once.astype(bool),
            block_threads=code.block_threads,
            grid_threads=size.blocks * code.block_threads,
            iterations=1,
            activity=size.activity,
        )

    def records(self) -> Records:
        statements = [each for part in self._code.sections for loop in part.loops for each in loop.statements]
        instructions = tuple(statement.instruction for statement in statements)
        slots = _joined(self._sections())
        accesses = np.array([each.width > 0 for each in instructions])[slots.instruction]
        lanes = np.unpackbits(slots.mask[accesses].view(np.uint8), bitorder="little").view(bool)
        address_counts = (np.bitwise_count(slots.mask) * accesses)[slots.issued]
        return Records(
            instructions=instructions,
            warp_block=self._warp_block,
            warp_index=self._warp_index.astype(np.int32),
            warp_offsets=_offsets(slots.issued.sum(axis=(1, 2))),
            instruction=slots.instruction[slots.issued],
            mask=slots.mask[slots.issued],
            address_offsets=_offsets(address_counts),
            addresses=slots.addresses.ravel()[lanes].view(np.uint64),
        )

    def _sections(self) -> list[_Slots]:
        threads, working = self._threads, self._code.working
        launched = threads.in_block < threads.block_threads
        alive = launched & (threads.in_grid < threads.grid_threads - self._size.idle_threads)
        if working is not None:
            alive &= working.holds(threads)
        sections: list[_Slots] = []
        first = 0
        for section in self._code.sections:
            rounds, loops = self._lengthened(section.rounds), []
            for loop in section.loops:
                trips = self._lengthened(loop.trips) if section.rounds == 1 else loop.trips
                loops.append(self._loop(loop, first, rounds, trips, alive if sections else launched))
                first += len(loop.statements)
            sections.append(_Slots(*(_as_one_round(column) for column in _joined(loops))))
        # The first section ends with the exit of the threads that have no work.
        sections[0].mask[:, 0, -1] = _packed(launched & ~alive).ravel()
        return sections

    def _lengthened(self, count: int) -> int:
        return count if count == 1 else max(1, round(count * self._size.length))

    def _loop(self, loop: CodeLoop, first: int, rounds: int, mean: int, alive: NDArray[np.bool_]) -> _Slots:
        """`first` is the number of the loop's first instruction, and `mean` that of its trips."""
        own_trips = self._trips(loop, mean)
        trips = int(own_trips.max())
        trip = np.arange(trips).reshape(1, 1, -1, 1)
        threads = self._threads._replace(
            iteration=np.arange(rounds * trips).reshape(1, rounds, trips, 1),
            iterations=rounds * trips,
            continuing=trip + 1 < own_trips,
        )
        running = alive & (trip < own_trips)
        masks = {
            condition: _packed(running if condition is None else running & condition.holds(threads))
            for condition in {None, *(statement.condition for statement in loop.statements)}
        }
        shape = (len(self._warp_block), rounds, trips)
        accessing = [statement for statement in loop.statements if statement.stream]
        mask = np.empty((*shape, len(loop.statements)), np.uint32)
        addresses = np.empty((*shape, len(accessing), WARP_LANES), np.int64)
        for place, statement in enumerate(loop.statements):
            mask[..., place] = masks[statement.condition]
        for place, statement in enumerate(accessing):
            addresses[..., place, :] = self._addresses(statement, loop.copies, threads)
        predicated = np.array([statement.predicated for statement in loop.statements])
        issued = (mask != 0) | (predicated & (masks[None] != 0)[..., None])
        numbers = np.broadcast_to(first + np.arange(len(loop.statements), dtype=np.uint32), mask.shape)
        return _Slots(
            numbers.reshape(*shape[:2], -1),
            mask.reshape(*shape[:2], -1),
            issued.reshape(*shape[:2], -1),
            addresses.reshape(*shape[:2], trips * len(accessing), WARP_LANES),
        )

    def _trips(self, loop: CodeLoop, mean: int) -> Indices:
        threads = self._threads
        if loop.unevenness == "even":
            return np.full((1, 1, 1, 1), mean)
        if loop.unevenness == "triangle":
            return 1 + 2 * mean * threads.in_grid // threads.grid_threads
        keys = {"blocks": threads.block, "warps": threads.in_grid[..., :1], "threads": threads.in_grid}
        exponential = -np.log1p(-uniform(keys[loop.unevenness], len(loop.statements)))
        trips: Indices = np.ceil(mean * exponential.clip(0.01, _LONGEST_OVER_MEAN)).astype(np.int64)
        return trips

    def _addresses(self, statement: Statement, copies: int, threads: Threads) -> Indices:
        stream = statement.stream
        assert stream is not None
        offsets = stream.elements(threads, statement.copy, copies) * stream.width
        if stream.memory == "shared":
            return Header.shared_base + offsets % self._code.shared_bytes
        if stream.memory == "local":
            return _STACK + offsets % _STACK_BYTES
        array = self._size.buffers * _ARRAYS_PER_SET + stream.array
        return _HEAP + array * (_ARRAY_BYTES + _ARRAY_SKEW_BYTES) + (offsets & _ARRAY_BYTES - 1)


def _packed(lanes: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """The last axis, of lanes, as the bits of a mask."""
    return np.packbits(lanes, axis=-1, bitorder="little").view(np.uint32)[..., 0]


def _joined(parts: list[_Slots]) -> _Slots:
    return _Slots(*(np.concatenate(column, axis=2) for column in zip(*parts, strict=True)))


def _as_one_round(column: NDArray[Any]) -> NDArray[Any]:
    warps, rounds, slots, *lanes = column.shape
    return column.reshape(warps, 1, rounds * slots, *lanes)


def _offsets(counts: NDArray[np.integer]) -> Indices:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
