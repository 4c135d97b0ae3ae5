"""Per-launch counters: a simulation's results.csv, or the truth."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcl_sampler.sampling.table import Floats, Integers
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table, read_table, write_table

RESULTS_FILE = "results.csv"
CYCLES = "cycles"
OCCUPANCY = "occupancy"  # a fraction, not a count
COUNTS = (
    *(CYCLES, "thread_instructions", "warp_instructions", "l1_accesses", "l1_misses"),
    *("l2_accesses", "l2_misses", "dram_reads", "dram_writes"),
)
_SUMMARY_ROWS = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})


@dataclass(frozen=True, eq=False)
class Results:
    """`launches` ascends, and each counter has a value for each, NaN where there is none."""

    launches: Integers
    counters: Mapping[str, Floats]
    source: str = "the results"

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
    def load(cls, path: Path, only: Collection[int] | None = None) -> "Results":
        """Read a results or truth file. With `only`, other launches' rows are not looked into."""
        table = read_table(path, lambda keys: "launch" in keys and CYCLES in keys, "`launch` and `cycles`")
        named = [name for name in table.columns if name]
        if twice := next((name for name in named if named.count(name) > 1), None):
            raise InputError(f"has two columns named {twice}.", path, table.header_line)
        wanted = None if only is None else set(only)
        numbered = [(launch, row) for launch, row in _numbered(table) if wanted is None or launch in wanted]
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
        values.append(value)
    if failures and (known or len(failures) <= np.isfinite(values).sum()):
        raise failures[0]
    return None if failures else np.array(values, float)
