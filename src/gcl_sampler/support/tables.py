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
# A spreadsheet's own errors start with # too, and their rows must not vanish.
_COMMENT = re.compile(r"#(?!#+$|[A-Z/0]+[!?]$|N/A$)")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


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


def _readings(text: str) -> dict[str, float]:
    """The value that the text has under each decimal mark, `.` or `,`, that makes it a number."""
    return {mark: value for mark in ".," if (value := _read_number(text, mark)) is not None}


@dataclass(frozen=True, slots=True)
class Row:
    """A row of a table. `cut` marks a last row that lacks both its last cells and its newline."""

    line: int
    cells: list[str]
    cut: bool = False


@dataclass
class _Evidence:
    """What one column's cells say about its decimal mark."""

    certain: set[str]  # the marks of the cells that can be read in only one way
    keeps_whole: set[str]  # the marks under which every cell is a whole number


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
    def _evidence(self) -> list[_Evidence]:
        columns = [_Evidence(set(), set(".,")) for _ in self.titles]
        for row in self.rows:
            for evidence, cell in zip(columns, row.cells, strict=False):
                readings = _readings(cell) if "," in cell or "." in cell else {}
                if len(readings) == 1:
                    evidence.certain.update(readings)
                evidence.keeps_whole -= {mark for mark, value in readings.items() if not value.is_integer()}
        return columns

    @cached_property
    def _certain_marks(self) -> set[str]:
        return {mark for evidence in self._evidence for mark in evidence.certain}

    def number(self, row: Row, column: int, whole: bool = False) -> float:
        """A cell's number, or NaN for an empty one. `whole` says that the column holds counts."""
        text = row.cells[column]
        if text.isascii() and text.isdigit() and len(text) < 300:
            return float(text)
        if text.lower() in _MISSING:
            return math.nan
        readings = _readings(text)
        if len(set(readings.values())) > 1 and (mark := self._decimal_mark(column, whole)):
            return readings[mark]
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

    def _decimal_mark(self, column: int, whole: bool) -> str | None:
        """The mark by which to read a cell such as 1.234, or None if the file does not settle it."""
        evidence, marks = self._evidence[column], self._certain_marks
        if len(evidence.certain) == 1:
            marks = evidence.certain
        else:
            if len(marks) != 1:
                # Spreadsheets that write a decimal comma do not separate cells with commas.
                marks = {"."} if self.separator == "," else {".", ","}
            if whole:
                marks = marks & evidence.keeps_whole
        return next(iter(marks)) if len(marks) == 1 else None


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
                open_line = 0 if text.endswith("\n") else text.count("\n") + 1
                if open_line and text[text.rfind("\n") :].count('"') % 2 and text.count('"') % 2:
                    raise InputError(
                        "ends inside a quoted cell.", path, open_line, "The file may be cut short."
                    )
                rows = list(_rows(lines, path, separator, number, titles, open_line))
                return Table(path, separator, number, titles, rows)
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
    lines: Iterable[str], path: Path, separator: str, header_line: int, titles: list[str], open_line: int
) -> Iterator[Row]:
    """Yield the rows below the header. `open_line` is the number of a last line without a newline, or 0."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    width = len(titles)
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            line = header_line + reader.line_num
            if not any(cells) or _COMMENT.match(cells[0]) or cells[:width] == titles:
                continue
            if any(cells[width:]):
                raise InputError(f"has {len(cells)} cells, but the header has {width}.", path, line)
            yield Row(
                line, cells[:width] + [""] * (width - len(cells)), line == open_line and len(cells) < width
            )
    except csv.Error as error:
        raise InputError(f"is not valid CSV: {error}.", path, header_line + reader.line_num) from error


def cell_text(value: object) -> str:
    """A value as a CSV cell that reads back the same in any locale, and that no spreadsheet runs."""
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, float):
        text = "" if math.isnan(value) else str(int(value)) if value.is_integer() else repr(float(value))
        # 1.125 would pass for a thousand and more in much of the world.
        return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text
    return "" if value is None else str(value)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV atomically. None and NaN become empty cells, and text stays text."""
    with atomic_write(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(cell_text, columns))
        writer.writerows(map(cell_text, row) for row in rows)
