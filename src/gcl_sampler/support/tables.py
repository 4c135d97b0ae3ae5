"""CSV as people really save it, and CSV that a spreadsheet opens safely."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, read_text

MAX_TABLE_BYTES = 1 << 30
_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 10_000
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"})
_GROUPING_MARKS = str.maketrans({**dict.fromkeys(" \u00a0\u202f'\u2019", "_"), "\u2212": "-"})
# Digits with optional grouping, for each decimal mark.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}_]\d{{3}})+|[1-9]\d?(?:[{other}_]\d\d)+[{other}_]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def column_key(title: str) -> str:
    """A column's title without its case and spelling: `L1 Accesses` is `l1_accesses`."""
    return re.sub(r"[\s-]+", "_", title.strip().strip('"').strip().lower())


def _read_number(text: str, decimal_mark: str) -> float | None:
    text = text.removeprefix("'").translate(_GROUPING_MARKS)
    if not _NUMBERS[decimal_mark].fullmatch(text):
        return None
    value = float(
        re.sub(r"[,_]", "", text) if decimal_mark == "." else re.sub(r"[._]", "", text).replace(",", ".")
    )
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The rows below a header, each as long as the header. `columns` are keys (see `column_key`)."""

    path: Path
    separator: str
    header_line: int
    titles: list[str]
    rows: list[Row]

    @cached_property
    def columns(self) -> list[str]:
        return [column_key(title) for title in self.titles]

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks that unambiguous cells give away."""
        marks = set()
        for row in self.rows:
            for cell in row.cells:
                if "," in cell or "." in cell:
                    readable = [mark for mark in ".," if _read_number(cell, mark) is not None]
                    if len(readable) == 1:
                        marks.add(readable[0])
        return marks

    def number(self, row: Row, column: int, whole: bool = False) -> float:
        """A cell's number, or NaN for an empty one. `whole` says that the column holds counts."""
        text = row.cells[column]
        if text.isascii() and text.isdigit() and len(text) < 300:
            return float(text)
        if text.lower() in _MISSING:
            return math.nan
        readings = {mark: value for mark in ".," if (value := _read_number(text, mark)) is not None}
        if len(set(readings.values())) > 1:
            readings = self._settle(readings, whole)
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        where = f"{text[:40]!r} in column {self.titles[column]}"
        if not readings:
            raise InputError(f"{where} is not a number.", self.path, row.line)
        raise InputError(
            f"{where} could be {readings['.']:g} or {readings[',']:g}.",
            self.path,
            row.line,
            "Save the file without thousands separators.",
        )

    def _settle(self, readings: dict[str, float], whole: bool) -> dict[str, float]:
        if len(self._decimal_marks) == 1:
            return {mark: readings[mark] for mark in self._decimal_marks}
        if (
            whole
            and len(counts := {mark: value for mark, value in readings.items() if value.is_integer()}) == 1
        ):
            return counts
        # Spreadsheets that write a decimal comma do not separate cells with commas.
        return {".": readings["."]} if self.separator == "," else readings


def read_table(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> Table:
    """Read the table whose header is the first line with column keys that satisfy `is_header`.

    `expected` describes that header, for the message when there is none.
    """
    text = read_text(path, MAX_TABLE_BYTES)
    lines = io.StringIO(text)
    for number, line in enumerate(islice(lines, _MAX_LINES_ABOVE_HEADER), 1):
        for separator in _SEPARATORS:
            titles = _split_title_line(line, separator)
            if len(titles) > 1 and is_header([column_key(title) for title in titles]):
                return Table(
                    path, separator, number, titles, list(_rows(lines, path, separator, number, titles))
                )
    cause = f"has no header row with {expected}." if text.strip() else "is empty."
    raise InputError(cause, path, 1)


def _split_title_line(line: str, separator: str) -> list[str]:
    try:
        titles = [
            title.strip() for title in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except (csv.Error, StopIteration):
        return []
    while titles and not titles[-1]:
        titles.pop()
    return titles


def _rows(
    lines: Iterable[str], path: Path, separator: str, header_line: int, titles: list[str]
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    width = len(titles)
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            line = header_line + reader.line_num
            if not any(cells) or cells[0].startswith("#") or cells[:width] == titles:
                continue
            if any(cells[width:]):
                raise InputError(f"has {len(cells)} cells, but the header has {width}.", path, line)
            yield Row(line, cells[:width] + [""] * (width - len(cells)))
    except csv.Error as error:
        raise InputError(f"is not valid CSV: {error}.", path, header_line + reader.line_num) from error


def _cell_text(value: object) -> str:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value)) if value.is_integer() else repr(float(value))
    return "" if value is None else str(value)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV atomically. None and NaN become empty cells, and text stays text."""
    with atomic_write(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell_text, columns))
        writer.writerows(map(_cell_text, row) for row in rows)
