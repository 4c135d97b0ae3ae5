"""Per-launch counters: a simulation's results.csv, or the truth."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table, read_table, write_table

RESULTS_FILE = "results.csv"
CYCLES = "cycles"
TIME = "time_seconds"  # derived from the cycles and a design's clock
OCCUPANCY = "occupancy"  # a fraction, not a count
COUNTS = (
    *(CYCLES, "thread_instructions", "warp_instructions", "l1_accesses", "l1_misses"),
    *("l2_accesses", "l2_misses", "dram_reads", "dram_writes"),
)
MAX_VALUE = 1e30
# As a spreadsheet shows, and then saves, a number too wide for its column.
_ROUNDED = re.compile(r"\d([.,]\d{1,3})?E\+\d+")
_SUMMARY_ROWS = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})


@dataclass(frozen=True, eq=False)
class Results:
    """`launches` ascends, and each counter has a value for each, NaN where there is none."""

    launches: Integers
    counters: Mapping[str, Floats]
    source: str = "the results"
    primer_cycles: float | None = None  # simulated besides, where the source shows it

    @classmethod
    def from_rows(cls, rows: Mapping[int, Mapping[str, float]], source: str = "the results") -> "Results":
        launches = sorted(rows)
        present = dict.fromkeys(name for launch in launches for name in rows[launch])
        names = dict.fromkeys([CYCLES, *(name for name in COUNTS if name in present), *present])
        counters = {
            name: np.array([rows[launch].get(name, math.nan) for launch in launches], float) for name in names
        }
        return cls(np.array(launches, np.int64), counters, source)

    def take(self, launches: Sequence[int] | Integers) -> dict[str, Floats]:
        """The counters of these launches, which must all have cycles."""
        wanted = np.asarray(launches, np.int64)
        missing = wanted[~np.isin(wanted, self.launches[np.isfinite(self.counters[CYCLES])])]
        if len(missing):
            more = (
                f", nor for {len(missing) - 1:,} more of the {len(wanted):,} needed"
                if len(missing) > 1
                else ""
            )
            raise InputError(f"has no cycles for launch {missing[0]}{more}.", self.source)
        rows = np.searchsorted(self.launches, wanted)
        return {name: values[rows] for name, values in self.counters.items()}

    def save(self, path: Path) -> None:
        columns = [self.launches.tolist(), *(values.tolist() for values in self.counters.values())]
        write_table(path, ["launch", *self.counters], zip(*columns, strict=True))

    @classmethod
    def load(
        cls, path: Path, only: Collection[int] | None = None, launch_count: int | None = None
    ) -> "Results":
        """Read a results or truth file. With `only`, other launches' rows are not looked into."""
        table = read_table(path, lambda keys: "launch" in keys and CYCLES in keys, "`launch` and `cycles`")
        if twice := next(
            (name for name, count in Counter(table.columns).items() if name and count > 1), None
        ):
            raise InputError(f"has two columns named {twice}.", path, table.header_line)
        wanted = None if only is None else set(only)
        numbered = list(_numbered(table))
        if launch_count and (last := max((launch for launch, _ in numbered), default=0)) > launch_count:
            notice(f"warning: {path} goes up to launch {last:,}, but the workload has {launch_count:,}.")
        numbered = [(launch, row) for launch, row in numbered if wanted is None or launch in wanted]
        _check_digits(table, [row for _, row in numbered])
        counters = {
            name: values
            for column, name in enumerate(table.columns)
            if name
            and name != "launch"
            and (values := _counter(table, column, [row for _, row in numbered])) is not None
        }
        first_places: dict[int, int] = {}
        for place, (launch, row) in enumerate(numbered):
            first = first_places.setdefault(launch, place)
            if first != place and numbered[first][1].cells != row.cells:
                cause = f"launch {launch} already has other results, on line {numbered[first][1].line}."
                raise InputError(cause, path, row.line)
        launches = sorted(first_places)
        places = [first_places[launch] for launch in launches]
        return cls(
            np.array(launches, np.int64),
            {name: values[places] for name, values in counters.items()},
            str(path),
        )


def _numbered(table: Table) -> Iterable[tuple[int, Row]]:
    column = table.columns.index("launch")
    for row in table.rows:
        if (
            not row.cells[0][:1].isdigit()
            and {cell.lower().rstrip(":") for cell in row.cells} & _SUMMARY_ROWS
        ):
            continue
        launch = table.number(row, column, whole=True)
        if not (launch.is_integer() and 1 <= launch < 1 << 53):
            raise InputError(
                f"the launch is {row.cells[column][:40]!r}, not a whole number from 1.", table.path, row.line
            )
        yield int(launch), row


def _check_digits(table: Table, rows: list[Row]) -> None:
    """A number that lost digits still reads as a number."""
    if rows and rows[-1].cut:
        hint = "If the row is whole, end it with a line break."
        raise InputError("the file ends in the middle of a row.", table.path, rows[-1].line, hint)
    column = table.columns.index(CYCLES)
    if row := next((row for row in rows if _ROUNDED.fullmatch(row.cells[column])), None):
        notice(
            f"warning: {table.path}:{row.line}: {row.cells[column]} cycles looks rounded by a spreadsheet."
        )


def _counter(table: Table, column: int, rows: list[Row]) -> Floats | None:
    """The column's numbers, or None for a column of the user's own that holds text, such as names."""
    name = table.columns[column]
    known = name in COUNTS or name == OCCUPANCY
    values, failures = [], []
    for row in rows:
        percent = row.cells[column].endswith("%") and name not in COUNTS
        cell = Row(row.line, [*row.cells[:column], row.cells[column].rstrip("% \u00a0")]) if percent else row
        try:
            value = table.number(cell, column, whole=name in COUNTS) / (100 if percent else 1)
        except InputError as error:
            failures.append(error)
            continue
        if known and (value < 0 or (name == OCCUPANCY and value > 1)):
            allowed = "a fraction, or a percentage with its % sign" if name == OCCUPANCY else "zero or more"
            raise InputError(f"{name} is {row.cells[column]}, but must be {allowed}.", table.path, row.line)
        if abs(value) > MAX_VALUE:
            raise InputError(f"{name} is {value:g}, beyond the limit of {MAX_VALUE:g}.", table.path, row.line)
        values.append(value)
    if failures and (known or len(failures) <= np.isfinite(values).sum()):
        raise failures[0]
    if failures:
        return None
    gaps = np.isnan(values)
    if known and name != CYCLES and gaps.any() and not gaps.all():
        notice(f"note: {table.path}:{rows[gaps.argmax()].line}: {name} is empty here, so it has no total.")
    return np.array(values, float)
