"""A launch's behaviour as readable JSON, with none of its names, addresses or constants."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.proxy.operations import MEMORY_OPERATIONS, Operation, Space
from gcl_sampler.support.documents import read_document, validated
from gcl_sampler.support.files import atomic_write
from gcl_sampler.traces.header import MAX_BLOCK_THREADS, MAX_BLOCKS

PROFILE_VERSION = 1
MAX_PROFILE_BYTES = 64 << 20
MAX_LOOP_DEPTH = 16

Count = Annotated[int, Field(ge=0, lt=1 << 62)]
Positive = Annotated[int, Field(ge=1, lt=1 << 62)]
Offset = Annotated[int, Field(gt=-(1 << 62), lt=1 << 62)]
Amount = Annotated[float, Field(ge=0, lt=1 << 62)]
Share = Annotated[float, Field(ge=0, le=1)]
Lanes = Annotated[float, Field(ge=0, le=WARP_LANES)]
Values = Annotated[tuple[Count, ...], Field(max_length=64)]
Coordinate = Literal["x", "x_high", "y", "z", "block_x", "block_y", "block_z", "warp", "lane"]


class _ProfilePart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class AddressPattern(_ProfilePart):
    """Where a global access falls in its array.

    The byte offset is `offset` + Σ stride × coordinate + Σ loop stride × iteration + a random number below
    `scatter_bytes`. `loop_strides` go with the enclosing loops, outermost first. The coordinate `x` is
    threadIdx.x % `split`, `x_high` is threadIdx.x / `split`, and `warp` counts through the whole grid.
    """

    array: Count
    offset: Offset = 0
    split: Annotated[int, Field(ge=1, le=MAX_BLOCK_THREADS)] = MAX_BLOCK_THREADS
    strides: dict[Coordinate, Offset] = {}
    loop_strides: tuple[Offset, ...] = ()
    scatter_bytes: Count = 0


class ProfiledAccess(_ProfilePart):
    """How an instruction uses memory.

    `sectors`, `lines` and `bank_conflicts` are means for one warp's request, and 1 means no conflict. `reuse`
    is the share of its sectors that the instruction had already asked for in the same block. Only a global
    access has a `pattern`.
    """

    space: Space
    width: Literal[1, 2, 4, 8, 16]
    bypasses_l1: bool = False
    sectors: Amount
    lines: Amount
    bank_conflicts: Amount = 1
    reuse: Share = 0
    pattern: AddressPattern | None = None


class ProfiledStep(_ProfilePart):
    """One static instruction, with its mean number of active `lanes`.

    It writes and reads numbered values, which stand for registers. `distances` says how many instructions
    earlier its inputs were written, counting round the loop if need be. `open_groups` is how many groups of
    asynchronous copies a wait leaves unfinished.
    """

    opcode: str
    operation: Operation
    lanes: Lanes
    writes: Values = ()
    reads: Values = ()
    address_reads: Values = ()
    distances: Values = ()
    open_groups: Annotated[int, Field(ge=0, lt=64)] = 0
    access: ProfiledAccess | None = None

    @model_validator(mode="after")
    def _has_its_access(self) -> Self:
        if (self.operation in MEMORY_OPERATIONS) != (self.access is not None):
            raise ValueError("loads, stores, atomics and copies have an access, and nothing else has")
        return self


class Branch(_ProfilePart):
    """The shares of a branch's executions in which any lane took it, and in which only some did."""

    taken: Share
    divergent: Share


class BasicBlock(_ProfilePart):
    """Instructions that run together.

    `frequency` counts its executions in one iteration of the enclosing loop, or outside loops in one warp.
    """

    kind: Literal["block"]
    frequency: Amount
    branch: Branch | None = None
    instructions: Annotated[tuple[ProfiledStep, ...], Field(min_length=1)]


class LoopNest(_ProfilePart):
    """A loop, and the blocks and loops inside it.

    `frequency` counts how often it is entered, in the same way as a block's, and `trips` is the mean number
    of iterations of a visit. Where warps differ, `warp_trips` has a row for each of some evenly spaced
    blocks, with each warp's mean, or 0 for a warp that never entered the loop.
    """

    kind: Literal["loop"]
    frequency: Amount
    trips: Annotated[float, Field(ge=1, lt=1 << 31)]
    fewest_trips: Positive
    most_trips: Positive
    warp_trips: tuple[tuple[Annotated[float, Field(ge=0, lt=1 << 31)], ...], ...] = ()
    body: Annotated[tuple["Region", ...], Field(min_length=1)]


Region = Annotated[BasicBlock | LoopNest, Field(discriminator="kind")]


class ArrayUse(_ProfilePart):
    """A range of global memory. `reuse` is how often the average touched sector is requested."""

    touched_bytes: Positive
    reuse: Amount
    read: bool
    written: bool


class Occupancy(_ProfilePart):
    """How the launch fills the GPU that the profile was made for.

    `resident_blocks` fit on an SM at once, and as many would with `register_limit` registers for each thread.
    """

    sm_count: Positive
    l2_bytes: Positive
    resident_blocks: Positive
    register_limit: Annotated[int, Field(ge=1, le=255)]


class LaunchProfile(_ProfilePart):
    """The contents of profile.json: all that a CUDA proxy is made from. Counts are the whole launch's."""

    format_version: int
    binary_version: Count
    grid: tuple[Positive, Positive, Positive]
    block: tuple[Positive, Positive, Positive]
    registers: Count
    shared_bytes: Count
    occupancy: Occupancy
    warp_instructions: Positive
    thread_instructions: Count
    barriers: Count
    instruction_mix: dict[Operation, Count]
    arrays: tuple[ArrayUse, ...]
    body: Annotated[tuple[Region, ...], Field(min_length=1)]

    @property
    def block_count(self) -> int:
        return math.prod(self.grid)

    @property
    def block_warps(self) -> int:
        return -(-math.prod(self.block) // WARP_LANES)

    @property
    def warps(self) -> int:
        return self.block_count * self.block_warps

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.block_count > MAX_BLOCKS or math.prod(self.block) > MAX_BLOCK_THREADS:
            raise ValueError("the grid or the block is larger than CUDA allows")
        tabled = {id(loop): loop for _, loops in steps_of(self.body) for loop in loops}.values()
        if any(len(row) != self.block_warps for loop in tabled for row in loop.warp_trips):
            raise ValueError(f"a row of warp_trips must have {self.block_warps} warps")
        for step, loops in steps_of(self.body):
            if len(loops) > MAX_LOOP_DEPTH:
                raise ValueError(f"loops nest more than {MAX_LOOP_DEPTH} deep")
            if step.access is None or step.access.space != "global":
                continue
            pattern = step.access.pattern
            if (
                pattern is None
                or pattern.array >= len(self.arrays)
                or len(pattern.loop_strides) != len(loops)
            ):
                raise ValueError("a global access needs a pattern, with an array and a stride for each loop")
        return self

    def save(self, path: Path) -> None:
        text = json.dumps(self.model_dump(mode="json", exclude_defaults=True), indent=1)
        # Lists of numbers read better on one line.
        text = re.sub(r"\[[\d\s.,e+-]*\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)
        with atomic_write(path) as file:
            file.write(text + "\n")

    @classmethod
    def load(cls, path: Path) -> "LaunchProfile":
        what = "a launch's profile"
        return validated(cls, read_document(path, what, PROFILE_VERSION, MAX_PROFILE_BYTES), what, path)


def steps_of(
    body: Sequence[Region], loops: tuple[LoopNest, ...] = ()
) -> Iterator[tuple[ProfiledStep, tuple[LoopNest, ...]]]:
    """Each instruction in order, with the loops around it."""
    for region in body:
        if isinstance(region, LoopNest):
            yield from steps_of(region.body, (*loops, region))
        else:
            yield from ((step, loops) for step in region.instructions)
