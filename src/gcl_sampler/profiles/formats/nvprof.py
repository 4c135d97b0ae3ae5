"""`nvprof --csv --print-gpu-trace`: each launch's time, or with `--metrics` and `--events` its counters."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gcl_sampler.profiles.formats import columns
from gcl_sampler.profiles.formats.containers import TableFormat
from gcl_sampler.profiles.formats.units import to_base
from gcl_sampler.profiles.profile import REGISTERS, TIME_NS, Metric, Profile, registers_metric, time_metric
from gcl_sampler.support.outputs import head
from gcl_sampler.support.tables import Row, Table

TOOL = "nvprof"
_TIMED = {"duration", "grid_x", "name"}
_GRID = ("grid_x", "grid_y", "grid_z")
_COUNTED = {"device", "context", "stream", "kernel"}
_COMMON = {
    "warp_instructions": ("inst_executed",),
    "dram_reads": ("dram_read_transactions",),
    "dram_writes": ("dram_write_transactions",),
    "dram_read_bytes": ("dram_read_bytes",),
    "dram_write_bytes": ("dram_write_bytes",),
}
_COUNT = re.compile(r"(?!.*_per_)(inst_|flop_count_|.*_(transactions|bytes|requests)$|.*cycles)")
_SECTION = re.compile(r"==.*?== (.*(?:result|calls)):", re.IGNORECASE)
_LOST_RECORDS = re.compile(rb"Warning: (\d{1,12}) records have invalid timestamps")
# Before CUDA 9 the correlation id followed the name.
_CORRELATION_SUFFIX = re.compile(r" \[\d+\]$")


class Section(NamedTuple):
    """One process's rows, and the unit of each of their columns."""

    units: Sequence[str]
    rows: list[Row]


def result_sections(table: Table) -> list[Section]:
    """The sections called "Profiling result". Others list API calls, or the same kernels by NVTX range."""
    name = columns.find(table.columns, "name", "kernel") or 0
    found = [Section([""] * len(table.columns), [])]
    for row in _in_result_sections(table):
        if not row.cells[name] and not any(cell[:1].isdigit() for cell in row.cells):
            found.append(Section(row.cells, []))
        else:
            found[-1].rows.append(row)
    return found


def _in_result_sections(table: Table) -> Iterator[Row]:
    is_wanted = True
    for row in table.rows:
        if section := _SECTION.match(columns.first_text(row)):
            is_wanted = section[1].lower() == "profiling result"
        # A row of units may have a single cell too, but that is never the first.
        elif is_wanted and not columns.is_log_line(row) and not (row.cells[0] and columns.is_notice(row)):
            yield row


def lost_record_notes(table: Table) -> list[str]:
    """A note on the records that nvprof could not time and left out, if it says so above the table."""
    lost = sum(map(int, _LOST_RECORDS.findall(head(table.path))))
    advice = "Profile with a larger --device-buffer-size and --profiling-semaphore-pool-size."
    note = f"{lost:,} launches or copies were not measured, and nvprof left them out. {advice}"
    return [note] if lost else []


def _read(table: Table) -> Profile:
    name = table.columns.index("name" if "name" in table.columns else "kernel")
    grid = columns.find_all(table.columns, *_GRID)
    rows: list[Row] = []
    units: list[Sequence[str]] = []
    for section in result_sections(table):
        # Copies, fills, page faults and API calls have no grid.
        kernels = [
            row
            for row in section.rows
            if columns.text(table, row, name) and (not grid or any(row.cells[column] for column in grid))
        ]
        rows += columns.sorted_by_launch(table, kernels, ["correlation_id"])
        units += [section.units] * len(kernels)
    return Profile(
        path=table.path,
        tool=TOOL,
        names=[_CORRELATION_SUFFIX.sub("", row.cells[name]) for row in rows],
        grids=columns.sizes(table, rows, _GRID),
        blocks=columns.sizes(table, rows, ("block_x", "block_y", "block_z")),
        metrics=_times(table, rows, units) if set(table.columns) >= _TIMED else _counters(table, rows, units),
        notes=lost_record_notes(table),
    )


def _times(table: Table, rows: Sequence[Row], units: Sequence[Sequence[str]]) -> dict[str, Metric]:
    duration = table.columns.index("duration")
    times = columns.times_ns(table, rows, duration, [own[duration] for own in units])
    metrics = {TIME_NS: time_metric(times)}
    if (registers := columns.find(table.columns, "registers_per_thread")) is not None:
        metrics[REGISTERS] = registers_metric(columns.numbers(table, rows, registers))
    return metrics


def _counters(table: Table, rows: Sequence[Row], units: Sequence[Sequence[str]]) -> dict[str, Metric]:
    metrics = {}
    for column, key in enumerate(table.columns):
        if key not in (*_COUNTED, "correlation_id") and rows:
            factors, bases = zip(*(to_base(own[column]) for own in units), strict=True)
            values = np.array([columns.optional_number(table, row, column) for row in rows]) * factors
            metrics[key] = Metric(values, bases[0], additive=bool(_COUNT.match(key)))
    return columns.with_common_names(metrics, _COMMON)


FORMAT = TableFormat("nvprof's GPU trace", lambda keys: set(keys) >= _TIMED or set(keys) >= _COUNTED, _read)
