"""rocprof's CSV files, with a row for each dispatch or for each dispatch and counter.

rocprof v1 to v3 write them, and so do `rocpd convert` and ROCm Compute Profiler (pmc_perf.csv).
"""

import math
import re
from collections import defaultdict

from numpy.typing import ArrayLike

from gcl_sampler.profiles.formats import columns
from gcl_sampler.profiles.formats.amd import dispatch_profile
from gcl_sampler.profiles.formats.containers import TableFormat
from gcl_sampler.profiles.profile import Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table

_NAME = "kernel_name"
_ID = ("dispatch_id", "index")
_START = ("beginns", "start_timestamp")
_END = ("endns", "end_timestamp")
_GRIDS = (("grid_size_x", "grid_size_y", "grid_size_z"), ("grid_size",), ("grd",))
_BLOCKS = (("workgroup_size_x", "workgroup_size_y", "workgroup_size_z"), ("workgroup_size",), ("wgr",))
_DURATION_NS = ("duration_ns", "duration_(ns)")
# Ids, times and sizes. Where several passes were joined into one table, each comes again with a number.
_NOT_A_COUNTER = re.compile(
    r"(kind|index|guid|[npt]id|queue|stream|node|grd|wgr|lds|scr|fbar|sig|obj|unnamed:|kernel_?name"
    r"|(dispatch|begin|start|end|complete|duration)(_?\(?[num]s\)?)?"
    r"|.*_(id|index|timestamp|per_workgroup|per_workitem)|.*gpr(_count)?"
    r"|(grid|workgroup|wave|wavefront|(static_)?(lds|lds_block|scratch)|.*_segment)_size(_[xyz])?"
    r")([_.]\d+)?"
)


def _is_header(keys: list[str]) -> bool:
    describes_a_dispatch = columns.find_all(keys, *_START, "dispatch_id", "grd")
    return columns.find(keys, _NAME) is not None and bool(describes_a_dispatch)


def _read(table: Table) -> Profile:
    (name,) = columns.find_all(table.columns, _NAME)
    dispatches = _dispatches(table, name)
    rows = [group[0] for group in dispatches]
    names = [row.cells[name] for row in rows]
    threads, blocks = columns.sizes(table, rows, *_GRIDS), columns.sizes(table, rows, *_BLOCKS)
    return dispatch_profile(
        table.path, names, threads, blocks, _times(table, rows), _counters(table, dispatches)
    )


def _dispatches(table: Table, name: int) -> list[list[Row]]:
    """Each dispatch's rows, in the order of dispatch."""
    id_column = columns.find(table.columns, *_ID, "correlation_id")
    process_column = columns.find(table.columns, "guid", "process_id", "pid")
    has_row_per_counter = "counter_name" in table.columns
    groups: defaultdict[tuple[str, int, int], list[Row]] = defaultdict(list)
    for row in table.rows:
        process = columns.process_key(row, process_column)
        number = row.line if id_column is None else columns.whole_number(table, row, id_column)
        group = groups[process, number, 0 if has_row_per_counter else row.line]
        group.append(row)
        if columns.text(table, row, name) != group[0].cells[name]:
            cause = f"gives dispatch {number} another kernel than line {group[0].line} does."
            raise InputError(cause, table.path, row.line, "Keep each run in a file of its own.")
    return [groups[key] for key in sorted(groups)]


def _times(table: Table, rows: list[Row]) -> ArrayLike | None:
    start, end = columns.find(table.columns, *_START), columns.find(table.columns, *_END)
    if start is not None and end is not None:
        return [_duration(table, row, start, end) for row in rows]
    if (duration := columns.find(table.columns, *_DURATION_NS)) is not None:
        return columns.times_ns(table, rows, duration, ["ns"] * len(rows))
    return None


def _duration(table: Table, row: Row, start: int, end: int) -> float:
    if not row.cells[start] and not row.cells[end] and not row.cut:
        return math.nan
    started, ended = columns.timestamp(table, row, start), columns.timestamp(table, row, end)
    if ended == 0:
        return math.nan
    if ended < started:
        raise InputError("has a kernel that ends before it starts.", table.path, row.line)
    return float(ended - started)


def _counters(table: Table, dispatches: list[list[Row]]) -> dict[str, list[float]]:
    values: defaultdict[str, list[float]] = defaultdict(lambda: [math.nan] * len(dispatches))
    if {"counter_name", "counter_value"} <= set(table.columns):
        name, value = table.columns.index("counter_name"), table.columns.index("counter_value")
        for launch, rows in enumerate(dispatches):
            for row in rows:
                # Some versions give a row to each hardware instance of a counter.
                found, reading = values[columns.text(table, row, name)], table.number(row, value)
                found[launch] = reading if math.isnan(found[launch]) else found[launch] + reading
    else:
        for column, key in enumerate(table.columns):
            if key and not _NOT_A_COUNTER.fullmatch(key):
                readings = [columns.optional_number(table, rows[0], column) for rows in dispatches]
                values[table.titles[column]] = readings
    return values


FORMAT = TableFormat("rocprof's CSV", _is_header, _read)
