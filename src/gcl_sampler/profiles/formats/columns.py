"""What the CSV readers share: finding rows and columns, and reading names, sizes and times from them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.profiles.formats.units import to_base
from gcl_sampler.profiles.profile import Metric
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table, column_key

_LARGEST_SIZE = 1 << 48


def find(columns: Sequence[str], *keys: str) -> int | None:
    """The place of the first of these columns that there is. `BeginNs` may be written `Begin Ns`."""
    joined = [column.replace("_", "") for column in columns]
    return next((joined.index(key) for key in (key.replace("_", "") for key in keys) if key in joined), None)


def find_all(columns: Sequence[str], *keys: str) -> list[int]:
    """The places of those of these columns that there are."""
    return [place for key in keys if (place := find(columns, key)) is not None]


def only(table: Table, columns: Sequence[int]) -> Table:
    """The table with just these columns, so that no other, such as a version, decides the decimal mark."""
    rows = [Row(row.line, [row.cells[column] for column in columns]) for row in table.rows]
    return replace(table, titles=[table.titles[column] for column in columns], rows=rows)


def text(table: Table, row: Row, column: int) -> str:
    if not row.cells[column]:
        raise _empty(table, row, column)
    return row.cells[column]


def first_text(row: Row) -> str:
    return row.cells[0] or next(filter(None, row.cells), "")


def is_log_line(row: Row) -> bool:
    """Whether NVIDIA's profiler printed this line about itself. Such lines start with `==`."""
    return first_text(row).startswith("==")


def is_notice(row: Row) -> bool:
    """Whether this is a line of the profiler's or the program's own output, rather than a row."""
    is_one_cell = row.cells.count("") == len(row.cells) - 1
    return is_log_line(row) or (is_one_cell and not row.cut and not first_text(row)[:1].isdigit())


def is_bracketed(name: str) -> bool:
    """Whether this names a copy or a fill, which NVIDIA's tools list among kernels as `[CUDA memset]`."""
    return name.startswith("[") and name.endswith("]")


def timestamp(table: Table, row: Row, column: int) -> int | float:
    """Read a timestamp. A whole one stays an int, since a float would round it. A mean has a fraction."""
    cell = row.cells[column]
    if cell.isascii() and cell.isdigit() and len(cell) <= 20:
        return int(cell)
    value = table.number(row, column, whole=True)
    if math.isnan(value):
        raise _empty(table, row, column)
    if value < 0:
        raise InputError(f"{cell!r} in column {table.titles[column]} is negative.", table.path, row.line)
    mantissa, exponent_mark, _ = cell.lower().partition("e")
    if value >= 2**53 or (exponent_mark and sum(map(str.isdigit, mantissa)) < len(str(int(value)))):
        raise InputError(
            f"{cell[:40]!r} in column {table.titles[column]} has lost digits.",
            table.path,
            row.line,
            "A spreadsheet rounds long numbers. Use the file as the profiler wrote it.",
        )
    return value


def whole_number(table: Table, row: Row, column: int) -> int:
    """Read an id, a size or a count, without rounding."""
    value = timestamp(table, row, column)
    if value != int(value):
        cause = f"{row.cells[column]!r} in column {table.titles[column]} is not a count."
        raise InputError(cause, table.path, row.line)
    return int(value)


def launch_count(table: Table, row: Row, column: int) -> int:
    """The launches that a summary's row stands for."""
    count = whole_number(table, row, column)
    if not 0 < count < _LARGEST_SIZE:
        raise InputError(f"{count:,} is not a number of launches.", table.path, row.line)
    return count


def numbers(table: Table, rows: Sequence[Row], column: int, whole: bool = False) -> NDArray[np.float64]:
    """A column's numbers, NaN where a cell is empty."""
    return np.array([table.number(row, column, whole) for row in rows], np.float64)


def times_ns(table: Table, rows: Sequence[Row], column: int, units: Sequence[str]) -> NDArray[np.float64]:
    """A column of durations, given the unit of each row."""
    times = []
    for row, unit in zip(rows, units, strict=True):
        factor = nanoseconds_per(unit, table.titles[column], table, row)
        time = table.number(row, column, whole=factor == 1)
        if time < 0:
            raise InputError("has a negative duration.", table.path, row.line)
        times.append(time * factor)
    return np.array(times, np.float64).round(6)


def nanoseconds_per(unit: str, metric: str, table: Table, row: Row) -> float:
    """The length of a unit of time. Any other unit is refused, in the name of this metric and row."""
    factor, base = to_base(unit)
    if base != "ns":
        found = f"the unit {unit!r}, which is not one of time" if unit else "no unit"
        raise InputError(f"{metric} has {found}.", table.path, row.line)
    return factor


def process_key(row: Row, column: int | None) -> str:
    """The row's process, as a key under which process 999 sorts before process 1000."""
    return "" if column is None else row.cells[column].zfill(20)


def sorted_by_launch(table: Table, rows: list[Row], keys: Sequence[str]) -> list[Row]:
    """Sort by those of these columns that are there and filled.

    Streams overtake each other on the GPU, while a tracer sees launches as the host makes them.
    """
    found = (numbers(table, rows, column, whole=True) for column in find_all(table.columns, *keys))
    filled = [values for values in found if not np.isnan(values).any()]
    return [rows[place] for place in np.lexsort(filled[::-1])] if filled else rows


def contexts(table: Table, rows: Sequence[Row], *keys: str) -> NDArray[np.int64]:
    """Number the distinct cells of each of these columns that the table has: `Profile.contexts`."""
    places = find_all(table.columns, *keys)
    found = np.zeros((len(rows), len(places)), np.int64)
    for column, place in enumerate(places):
        codes: dict[str, int] = {}
        found[:, column] = [codes.setdefault(row.cells[place], len(codes)) for row in rows]
    return found


def sizes(table: Table, rows: Sequence[Row], *choices: Sequence[str]) -> NDArray[np.int64]:
    """Grids or blocks from the first choice of columns that the table has: three, one or no columns.

    A single column may hold all three sizes, as `(32, 4, 1)` or `32 4 1`.
    """
    columns = next(
        (places for keys in choices if len(places := find_all(table.columns, *keys)) == len(keys)), []
    )
    # A million launches have few distinct sizes, so each is parsed once.
    parsed: dict[tuple[str, ...], list[int]] = {}
    found: list[list[int]] = []
    for row in rows:
        cells = tuple([row.cells[column] for column in columns])
        if (size := parsed.get(cells)) is None:
            size = parsed[cells] = [size for column in columns for size in _cell_sizes(table, row, column)]
            is_like_the_rest = not found or len(size) == len(found[0])
            if not is_like_the_rest or not 0 < math.prod(size) < _LARGEST_SIZE:
                shown = ", ".join(cell[:40] for cell in cells)
                raise InputError(f"{shown!r} is not a grid or block size.", table.path, row.line)
        found.append(size)
    return np.array(found, dtype=np.int64).reshape(len(rows), len(found[0]) if found else 0)


def _cell_sizes(table: Table, row: Row, column: int) -> list[int]:
    cell = row.cells[column]
    if match := re.fullmatch(
        r"\(? *(\d{1,12}),? +(\d{1,12}),? +(\d{1,12}) *\)?", cell, re.ASCII
    ) or re.fullmatch(r"\((\d{1,12}),(\d{1,12}),(\d{1,12})\)", cell, re.ASCII):
        return [int(size) for size in match.groups()]
    return [whole_number(table, row, column)]


def optional_number(table: Table, row: Row, column: int) -> float:
    """The cell's number, or NaN if it holds text, such as a device's name or a list of values."""
    try:
        return table.number(row, column)
    except InputError:
        if re.fullmatch(r"\d{1,3}[.,]\d{3}", row.cells[column]):
            raise  # a number that could be read in two ways
        return math.nan


def with_common_names(
    metrics: Mapping[str, Metric], sources: Mapping[str, Sequence[str]]
) -> dict[str, Metric]:
    """Put the best source of each common metric under its common name, and drop what was never measured."""
    rest = {name: metric for name, metric in metrics.items() if not np.isnan(metric.values).all()}
    spellings = {column_key(name): name for name in rest}
    common = {}
    for name, candidates in sources.items():
        if source := next(filter(None, (spellings.get(column_key(key)) for key in candidates)), None):
            common[name] = replace(rest.pop(source), additive=True)
    return common | {name: metric for name, metric in rest.items() if name not in common}


def _empty(table: Table, row: Row, column: int) -> InputError:
    hint = "The file may be cut short." if row.line == table.rows[-1].line else None
    return InputError(f"has no value in column {table.titles[column]}.", table.path, row.line, hint)
