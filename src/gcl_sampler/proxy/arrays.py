"""The arrays that a launch's global accesses fall into, and how much of each it touches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES
from gcl_sampler.proxy.loops import Integers
from gcl_sampler.proxy.operations import MEMORY_OPERATIONS, Space, named_space, operation_of
from gcl_sampler.traces import Header, Instruction, Records

SKETCH_SECTORS = 1 << 18
_WINDOW_BYTES = 1 << 24
_ADDRESS_MASK = np.uint64((1 << 62) - 1)
_GOLDEN = np.uint64(0x9E37_79B9_7F4A_7C15)


@dataclass(frozen=True)
class TouchedArray:
    """The addresses `start:end`. `touched_bytes` counts each sector that was used once."""

    start: int
    end: int
    touched_bytes: int
    requested_bytes: int
    read: bool
    written: bool


@dataclass(frozen=True, eq=False)
class MemoryUse:
    """The launch's arrays, and each instruction's address space (or None) and array (or -1)."""

    spaces: list[Space | None]
    array_of: Integers
    arrays: list[TouchedArray]


def signed(addresses: NDArray[np.uint64]) -> Integers:
    """Addresses as signed numbers, without their two top bits so that differences cannot overflow."""
    return (addresses & _ADDRESS_MASK).view(np.int64)


def requested_sectors(records: Records, wanted: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    """The record and the sector of each request that the `wanted` instructions make.

    Neighbouring lanes that use the same sector make one request.
    """
    counts = np.diff(records.address_offsets)
    chosen = wanted[records.instruction]
    sectors = signed(records.addresses[np.repeat(chosen, counts)]) // SECTOR_BYTES
    places = np.repeat(np.flatnonzero(chosen).astype(np.int32), counts[chosen])
    new = np.ones(len(places), bool)
    new[1:] = (sectors[1:] != sectors[:-1]) | (places[1:] != places[:-1])
    return places[new].astype(np.int64), sectors[new]


class MemorySurvey:
    """Collects the range of addresses that each instruction uses, batch by batch.

    Distinct sectors are counted on a sample that is chosen by hash, and halved whenever it grows too large.
    """

    def __init__(self, header: Header) -> None:
        self._header = header
        self._low = self._high = self._requests = np.zeros(0, np.int64)
        self._may_be_global = np.zeros(0, bool)
        self._sketch = np.zeros(0, np.int64)
        self._halvings = 0

    def add(self, records: Records) -> None:
        new = records.instructions[len(self._low) :]
        self._low = np.append(self._low, np.full(len(new), np.iinfo(np.int64).max))
        self._high = np.append(self._high, np.full(len(new), -1))
        self._requests = np.append(self._requests, np.zeros(len(new), np.int64))
        self._may_be_global = np.append(self._may_be_global, np.fromiter(map(_may_be_global, new), bool))

        places, sectors = requested_sectors(records, self._may_be_global)
        numbers = records.instruction[places]
        np.minimum.at(self._low, numbers, sectors)
        np.maximum.at(self._high, numbers, sectors)
        self._requests += np.bincount(numbers, minlength=len(self._requests))
        self._sketch = np.union1d(self._sketch, self._sampled(sectors))
        while len(self._sketch) > SKETCH_SECTORS:
            self._halvings += 1
            self._sketch = self._sampled(self._sketch)

    def _sampled(self, sectors: Integers) -> Integers:
        return sectors[sectors.view(np.uint64) * _GOLDEN <= np.uint64((1 << 64 - self._halvings) - 1)]

    def finish(self, instructions: Sequence[Instruction]) -> MemoryUse:
        spaces = [self._space(number, each) for number, each in enumerate(instructions)]
        used = [n for n, space in enumerate(spaces) if space == "global" and self._requests[n]]
        # Instructions whose ranges share a line work on one array.
        groups: list[list[int]] = []
        last_line = -1
        for number in sorted(used, key=lambda n: self._low[n]):
            if self._low[number] * SECTOR_BYTES // LINE_BYTES > last_line:
                groups.append([])
            groups[-1].append(number)
            last_line = max(last_line, self._high[number] * SECTOR_BYTES // LINE_BYTES)
        # Arrays are numbered in the order of first use, so that the numbers give away no addresses.
        groups.sort(key=min)
        array_of = np.full(len(instructions), -1)
        for index, group in enumerate(groups):
            array_of[group] = index
        return MemoryUse(spaces, array_of, [self._array(group, instructions) for group in groups])

    def _space(self, number: int, instruction: Instruction) -> Space | None:
        if operation_of(instruction) not in MEMORY_OPERATIONS:
            return None
        low, high = (int(bound[number]) * SECTOR_BYTES for bound in (self._low, self._high))
        windows: dict[Space, int] = {"shared": self._header.shared_base, "local": self._header.local_base}
        inside = (
            space
            for space, base in windows.items()
            if not base or 0 <= low - base < _WINDOW_BYTES or 0 <= high - base < _WINDOW_BYTES
        )
        return named_space(instruction) or next(inside, "global")

    def _array(self, group: list[int], instructions: Sequence[Instruction]) -> TouchedArray:
        start, end = int(self._low[group].min()), int(self._high[group].max()) + 1
        requests = int(self._requests[group].sum())
        first, last = np.searchsorted(self._sketch, [start, end]).tolist()
        touched = min(max(1, last - first) << self._halvings, end - start, requests)
        operations = {operation_of(instructions[number]) for number in group}
        read, written = operations != {"store"}, bool(operations & {"store", "atomic"})
        start, end, touched, requests = (each * SECTOR_BYTES for each in (start, end, touched, requests))
        return TouchedArray(start, end, touched, requests, read, written)


def _may_be_global(instruction: Instruction) -> bool:
    return operation_of(instruction) in MEMORY_OPERATIONS and named_space(instruction) in ("global", None)


def arrays_that_stay(touched_bytes: Sequence[int], l2_bytes: int) -> list[int]:
    """The arrays that L2 can hold together, smallest first. Others miss again when they are reused."""
    order = np.argsort(touched_bytes, kind="stable")
    staying: list[int] = order[np.cumsum(np.array(touched_bytes, np.int64)[order]) <= l2_bytes].tolist()
    return staying
