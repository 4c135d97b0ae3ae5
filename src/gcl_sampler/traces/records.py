"""Executed instructions in columns: the form in which traces are read, written and generated."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ZERO_REGISTER = 255
# Uniform register URn is UNIFORM_REGISTERS + n. Only recent tracers list them.
UNIFORM_REGISTERS = 256


class Instruction(NamedTuple):
    """One static instruction. `width` is the bytes each lane accesses, or 0 without a memory operand."""

    pc: int
    opcode: str
    destinations: tuple[int, ...] = ()
    sources: tuple[int, ...] = ()
    width: int = 0
    immediate: int = 0


@dataclass(frozen=True, eq=False)
class Records:
    """Whole warps, ordered by block and then by warp.

    Warp w executed the records `warp_offsets[w]:warp_offsets[w + 1]`. Record r ran
    `instructions[instruction[r]]` on the lanes of `mask[r]`, and accessed
    `addresses[address_offsets[r]:address_offsets[r + 1]]`: one for each active lane, ascending by lane
    (or, for a bulk tensor copy, as many as the trace lists).
    """

    instructions: tuple[Instruction, ...]
    warp_block: NDArray[np.int64]  # linear index, x fastest
    warp_index: NDArray[np.int32]  # within the block
    warp_offsets: NDArray[np.int64]
    instruction: NDArray[np.uint32]
    mask: NDArray[np.uint32]
    address_offsets: NDArray[np.int64]
    addresses: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.instruction)

    @property
    def columns(self) -> tuple[NDArray[Any], ...]:
        """The arrays in the order of their fields, which is how the native code takes them."""
        return tuple(getattr(self, field.name) for field in fields(self)[1:])

    @property
    def warp_count(self) -> int:
        return len(self.warp_block)
