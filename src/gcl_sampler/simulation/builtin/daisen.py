"""Export milestones in the SQLite schema that Akita's viewer, Daisen, reads."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from gcl_sampler.simulation.builtin.accuracy import APPROXIMATION_NOTICE
from gcl_sampler.simulation.builtin.milestones import NO_INSTRUCTION, Milestones, Reason, TaskKind
from gcl_sampler.support.files import atomic_write
from gcl_sampler.support.outputs import head

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA user_version = 1;
CREATE TABLE trace (ID INTEGER PRIMARY KEY, ParentID INTEGER, Kind TEXT, What TEXT,
                    Location INTEGER, StartTime INTEGER, EndTime INTEGER);
CREATE TABLE milestone (ID INTEGER PRIMARY KEY, TaskID INTEGER, Time INTEGER, Kind TEXT, What TEXT);
CREATE TABLE location (ID INTEGER PRIMARY KEY, Locale TEXT);
CREATE TABLE notice (Text TEXT);
CREATE INDEX trace_by_parent ON trace (ParentID);
CREATE INDEX milestone_by_task ON milestone (TaskID);
"""

_KINDS = {
    Reason.WORK: "work",
    Reason.OPERAND: "dependency",
    Reason.SHARED_MEMORY: "data",
    Reason.L1: "data",
    Reason.L2: "data",
    Reason.DRAM: "data",
    Reason.BARRIER: "dependency",
    Reason.BUSY_UNIT: "hardware_resource",
    Reason.BUSY_MEMORY_UNIT: "hardware_resource",
    Reason.NO_FREE_SLOT: "hardware_resource",
    Reason.SUBTASK: "subtask",
    Reason.LAUNCH_LATENCY: "queue",
    Reason.NOT_RECORDED: "other",
}


def is_export(path: Path) -> bool:
    """Whether we wrote this database. Akita's own have no table of notices."""
    start = head(path)
    return start.startswith(b"SQLite format 3") and all(
        table in start for table in (b"CREATE TABLE milestone (", b"CREATE TABLE notice (Text TEXT)")
    )


def export_daisen(launches: Iterable[Milestones], path: Path) -> None:
    """Write the launches one after another on one time axis, in picoseconds."""
    with atomic_write(path, "wb") as file, closing(sqlite3.connect(file.name)) as database:
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO notice VALUES (?)", (APPROXIMATION_NOTICE,))
        locations: dict[str, int] = {}
        first_id, origin = 1, 0
        for launch in launches:
            rows = _Rows(launch, first_id, origin)
            database.executemany("INSERT INTO trace VALUES (?,?,?,?,?,?,?)", rows.tasks(locations))
            database.executemany("INSERT INTO milestone VALUES (NULL,?,?,?,?)", rows.milestones())
            first_id += len(launch.task_kind)
            origin = rows.picoseconds(launch.cycles)
        database.executemany("INSERT INTO location (Locale, ID) VALUES (?,?)", locations.items())
        database.commit()


class _Rows:
    """One launch's rows, given the id of its first task and the time at which it starts."""

    def __init__(self, launch: Milestones, first_id: int, origin: int) -> None:
        self._launch = launch
        self._first_id = first_id
        self._origin = origin

    def picoseconds(self, cycles: int) -> int:
        return self._origin + round(cycles * 1e6 / self._launch.clock_mhz)

    def tasks(self, locations: dict[str, int]) -> Iterator[tuple[int | str, ...]]:
        launch = self._launch
        for task, kind in enumerate(map(TaskKind, launch.task_kind.tolist())):
            level = kind.name.lower()
            if kind is TaskKind.LAUNCH:
                parent, what, place = 0, f"launch {launch.launch}: {launch.name}", "GPU"
            else:
                parent = self._first_id + int(launch.task_parent[task])
                what = f"{level} {launch.task_index[task]}"
                place = f"GPU.SM[{launch.task_sm[task]}].{level.title()}s"
            yield (
                self._first_id + task,
                parent,
                level,
                what,
                locations.setdefault(place, len(locations) + 1),
                self.picoseconds(int(launch.task_start[task])),
                self.picoseconds(int(launch.task_end[task])),
            )

    def milestones(self) -> Iterator[tuple[int | str, ...]]:
        launch = self._launch
        columns = (launch.time, launch.reason, launch.instruction, launch.cause)
        for task in range(len(launch.task_kind)):
            own = (column[launch.of_task(task)].tolist() for column in columns)
            for time, code, instruction, cause in zip(*own, strict=True):
                reason = Reason(code)
                what = reason.label + self._mention("at", instruction) + self._mention("for", cause)
                yield self._first_id + task, self.picoseconds(time), _KINDS[reason], what

    def _mention(self, preposition: str, instruction: int) -> str:
        if instruction == NO_INSTRUCTION:
            return ""
        launch = self._launch
        return f" {preposition} {launch.opcodes[instruction]} (0x{launch.pcs[instruction]:04x})"
