"""Why a launch, its blocks and its warps waited, and the file that stores it.

A task is the launch, a block or a warp. A milestone ends a wait: the cycles since the task's
previous milestone, or its start, are charged to the milestone's reason. A task's last milestone
is at its end, so its milestones tile it.
"""

import zipfile
import zlib
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, require_version

FORMAT_VERSION = 1
NO_INSTRUCTION = -1
FILE_NAME = "milestones.npz"


class Reason(IntEnum):
    """What a stretch of a task's life was spent on. The values are stored in files."""

    WORK = 0
    OPERAND = 1
    SHARED_MEMORY = 2
    L1 = 3
    L2 = 4
    DRAM = 5
    BARRIER = 6
    BUSY_UNIT = 7
    BUSY_MEMORY_UNIT = 8
    NO_FREE_SLOT = 9
    SUBTASK = 10
    LAUNCH_LATENCY = 11
    NOT_RECORDED = 12

    @property
    def label(self) -> str:
        """A name for a legend."""
        return _TEXTS[self][0]

    @property
    def explanation(self) -> str:
        """One sentence for a tooltip."""
        return _TEXTS[self][1]


_TEXTS = {
    Reason.WORK: ("work", "The warp issued an instruction."),
    Reason.OPERAND: ("operand", "Waited for the result of an earlier arithmetic instruction."),
    Reason.SHARED_MEMORY: ("shared memory", "Waited for data from shared memory."),
    Reason.L1: ("L1", "Waited for data that was in the L1 cache."),
    Reason.L2: ("L2", "Waited for data from the L2 cache, or for it to acknowledge a store."),
    Reason.DRAM: ("DRAM", "Waited for data from DRAM."),
    Reason.BARRIER: ("barrier", "Waited at a barrier for the other warps of the block."),
    Reason.BUSY_UNIT: ("busy unit", "Was ready, but the execution unit or scheduler was taken."),
    Reason.BUSY_MEMORY_UNIT: ("busy memory unit", "Was ready, but the load/store unit was taken."),
    Reason.NO_FREE_SLOT: ("no free slot", "The block waited for room on an SM."),
    Reason.SUBTASK: ("subtask", "The launch waited for its blocks, or the block for its warps."),
    Reason.LAUNCH_LATENCY: ("launch latency", "The fixed delay before the first block starts."),
    Reason.NOT_RECORDED: ("not recorded", "The rest of a long warp; the totals still count it."),
}


class TaskKind(IntEnum):
    """The level of a task. The values are stored in files."""

    LAUNCH = 0
    BLOCK = 1
    WARP = 2


@dataclass(frozen=True, eq=False)
class Milestones:
    """One launch's waits. Times are cycles from the start of the launch.

    `totals` and `timeline` count every warp. Tasks are bounded: the launch (task 0), some evenly
    spaced blocks, and those blocks' warps. A parent comes before its children.
    """

    launch: int
    name: str
    clock_mhz: float
    block_count: int  # of the whole grid, recorded or not

    # I static instructions.
    pcs: NDArray[np.int64]
    opcodes: NDArray[np.str_]
    totals: NDArray[np.int64]  # [I, reasons]: warp-cycles spent before and on each instruction

    bin_cycles: int
    timeline: NDArray[np.int64]  # [bins, reasons]: warp-cycles in each `bin_cycles` of the launch
    slot_wait_cycles: int  # summed over all blocks

    # T tasks.
    task_kind: NDArray[np.uint8]
    task_parent: NDArray[np.int64]  # a task's position; -1 for the launch
    task_index: NDArray[np.int64]  # linear block index, or the warp's index in its block
    task_sm: NDArray[np.int64]  # -1 for the launch
    task_start: NDArray[np.int64]
    task_end: NDArray[np.int64]
    task_offsets: NDArray[np.int64]  # [T + 1]: task t owns milestones offsets[t]:offsets[t + 1]

    # M milestones, by task and then by time.
    time: NDArray[np.int64]
    reason: NDArray[np.uint8]
    instruction: NDArray[np.int32]  # the one that waited, or NO_INSTRUCTION
    cause: NDArray[np.int32]  # the one it waited for, or NO_INSTRUCTION

    @property
    def cycles(self) -> int:
        """The length of the launch."""
        return int(self.task_end[0])

    def of_task(self, task: int) -> slice:
        """Where a task's milestones lie in the milestone columns."""
        return slice(int(self.task_offsets[task]), int(self.task_offsets[task + 1]))

    def durations(self) -> NDArray[np.int64]:
        """The cycles charged to each milestone."""
        previous = np.roll(self.time, 1)
        has_milestones = np.diff(self.task_offsets) > 0
        previous[self.task_offsets[:-1][has_milestones]] = self.task_start[has_milestones]
        return self.time - previous

    def blocking_reasons(self) -> list[tuple[Reason, int]]:
        """The warp-cycles of all warps by reason, largest first, without work."""
        cycles = self.totals.sum(axis=0)
        waits = [(reason, int(cycles[reason])) for reason in Reason if reason is not Reason.WORK]
        return sorted((wait for wait in waits if wait[1]), key=lambda wait: -wait[1])

    def save(self, path: Path) -> None:
        """Write a NumPy archive of plain arrays."""
        columns: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        with atomic_write(path, "wb") as file:
            np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **columns)

    @classmethod
    def load(cls, path: Path) -> "Milestones":
        """Read what `save` wrote."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                require_version(archive["format_version"].item(), FORMAT_VERSION, "a milestone file", path)
                columns = {field.name: archive[field.name] for field in fields(cls)}
            loaded = cls(**{name: c.item() if c.ndim == 0 else c for name, c in columns.items()})
            if not loaded._is_consistent():
                raise ValueError("its columns do not fit together")
        except _UNREADABLE as error:
            raise InputError(
                f"is not a readable milestone file: {error}.", path, hint="Simulate the plan again."
            ) from error
        return loaded

    def _is_consistent(self) -> bool:
        """Whether every index and code points at something."""

        def within(values: NDArray[Any], count: int, low: int, high: int) -> bool:
            return values.shape == (count,) and bool(((low <= values) & (values < high)).all())

        instructions, tasks, marks = len(self.pcs), len(self.task_kind), len(self.time)
        return (
            self.clock_mhz > 0
            and tasks > 0
            and len(self.opcodes) == instructions
            and self.totals.shape == (instructions, len(Reason))
            and self.timeline.shape[1:] == (len(Reason),)
            and {len(c) for c in (self.task_index, self.task_sm, self.task_start, self.task_end)} == {tasks}
            and within(self.task_kind, tasks, 0, len(TaskKind))
            and within(self.task_parent, tasks, -1, tasks)
            and within(self.task_offsets, tasks + 1, 0, marks + 1)
            and within(self.reason, marks, 0, len(Reason))
            and within(self.instruction, marks, NO_INSTRUCTION, instructions)
            and within(self.cause, marks, NO_INSTRUCTION, instructions)
        )


_UNREADABLE = (
    OSError,
    EOFError,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)
