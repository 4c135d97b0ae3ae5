from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

MAX_SHARED_BANKS: int

class Unit(Enum):
    INTEGER = 0
    FP32 = 1
    FP64 = 2
    SPECIAL = 3
    BRANCH = 4
    TEXTURE = 5
    TENSOR = 6
    UNIFORM = 7
    MEMORY = 8

class Action(Enum):
    COMPUTE = 0
    BARRIER = 1
    FENCE = 2
    LOAD = 3
    UNCACHED_LOAD = 4
    STORE = 5
    ATOMIC = 6
    ASYNC_COPY = 7
    ASYNC_COMMIT = 8
    ASYNC_WAIT = 9

class Space(Enum):
    NONE = 0
    GLOBAL = 1
    LOCAL = 2
    SHARED = 3
    GENERIC = 4

class Instruction:
    def __init__(
        self,
        unit: Unit,
        action: Action,
        space: Space,
        latency: int,
        interval: int,
        width: int,
        open_groups: int,
        destinations: Sequence[int],
        sources: Sequence[int],
    ) -> None: ...

class Launch:
    def __init__(
        self,
        blocks: int,
        warps_per_block: int,
        resident_blocks: int,
        l1_lines: int,
        shared_base: int,
        local_base: int,
    ) -> None: ...

class Detail:
    def __init__(self, warps: int, milestones_per_warp: int, bins: int) -> None: ...

class Manner:
    def __init__(self, keeps_course: bool) -> None: ...
    def fast_forward(
        self,
        warp_instructions: int,
        detailed_share: Callable[[float], float],
        tolerance: float,
        busy_dram_rate: float,
    ) -> None: ...

# The fields of simulation.builtin.course.Snapshot, and those of Skip.
_Snapshot = tuple[
    dict[str, int], int, int, int, NDArray[np.int64], NDArray[np.uint32], NDArray[np.uint64] | None
]
_Skip = tuple[dict[str, int], float, dict[str, int], float, float]

class _Outcome(TypedDict):
    counters: dict[str, int]
    busy_sm_cycles: int
    slot_wait_cycles: int
    bin_cycles: int
    totals: NDArray[np.int64]  # [instructions up to the last one executed, reasons]
    timeline: NDArray[np.int64]  # [bins, reasons]
    tasks: NDArray[np.int64]  # kind, parent, index, SM, start, end, number of milestones
    milestones: NDArray[np.int64]  # time, reason, instruction, cause
    skips: list[_Skip]
    skipped_executions: NDArray[np.int64]  # [instructions, 1]
    course: list[_Snapshot]

class Device:
    def __init__(self, machine: object, /) -> None: ...
    def warm(self, runs: NDArray[np.uint64]) -> None: ...
    def l2_contents(self) -> NDArray[np.uint64]: ...
    def run(
        self,
        launch: Launch,
        detail: Detail,
        manner: Manner,
        batches: Iterable[tuple[Sequence[Instruction], NDArray[np.uint32], object]],
    ) -> _Outcome: ...
