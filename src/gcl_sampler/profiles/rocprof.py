"""rocprof v1 (a row per dispatch) and rocprofv3 (kernel trace, or a row per dispatch and counter)."""

import math
import re
from collections import defaultdict

import numpy as np

from gcl_sampler.profiles import columns
from gcl_sampler.profiles.profile import CYCLES, TIME, Metric, Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table

_NAME = ("kernelname", "kernel_name")
_ID = ("dispatch_id", "index")
_START = ("beginns", "start_timestamp")
_END = ("endns", "end_timestamp")
_GRIDS = (("grid_size_x", "grid_size_y", "grid_size_z"), ("grid_size",), ("grd",))
_BLOCKS = (("workgroup_size_x", "workgroup_size_y", "workgroup_size_z"), ("workgroup_size",), ("wgr",))
_NOT_A_COUNTER = re.compile(
    r"kind|index|[pt]id|grd|wgr|lds|scr|fbar|sig|obj|(dispatch|begin|end|complete|duration)ns|kernel_?name"
    r"|.*_(id|index|timestamp|per_workgroup|per_workitem)|.*gpr(_count)?"
    r"|(grid|workgroup|wave|lds_block|scratch|.*_segment)_size(_[xyz])?"
)
_COMMON = {
    CYCLES: ("grbm_gui_active",),
    "dram_read_bytes": ("fetch_size", "fetchsize"),
    "dram_write_bytes": ("write_size", "writesize"),
}
_IN_KIB = frozenset({*_COMMON["dram_read_bytes"], *_COMMON["dram_write_bytes"]})


def is_header(keys: list[str]) -> bool:
    describes_a_dispatch = {*_START, "dispatch_id", "grd"} & set(keys)
    return columns.find(keys, *_NAME) is not None and bool(describes_a_dispatch)


def read(table: Table) -> Profile:
    name = next(table.columns.index(key) for key in _NAME if key in table.columns)
    dispatches = _dispatches(table, name)
    rows = [group[0] for group in dispatches]
    metrics = columns.with_common_names(_counters(table, dispatches), _COMMON)
    start, end = columns.find(table.columns, *_START), columns.find(table.columns, *_END)
    if start is not None and end is not None:
        times = np.array([_duration(table, row, start, end) for row in rows])
        metrics = {TIME: Metric(times, "ns", additive=True)} | metrics
    threads, blocks = columns.sizes(table, rows, *_GRIDS), columns.sizes(table, rows, *_BLOCKS)
    # AMD's grids count threads.
    grids = -(-threads // blocks) if threads.shape == blocks.shape else threads[:, :0]
    return Profile(table.path, "rocprof", [row.cells[name] for row in rows], grids, blocks, metrics)


def _dispatches(table: Table, name: int) -> list[list[Row]]:
    """Each dispatch's rows, in the order of dispatch."""
    id_column = columns.find(table.columns, *_ID, "correlation_id")
    process_column = columns.find(table.columns, "process_id", "pid")
    has_row_per_counter = "counter_name" in table.columns
    groups: defaultdict[tuple[str, int, int], list[Row]] = defaultdict(list)
    for row in table.rows:
        process = "" if process_column is None else row.cells[process_column]
        number = row.line if id_column is None else columns.whole_number(table, row, id_column)
        group = groups[process, number, 0 if has_row_per_counter else row.line]
        group.append(row)
        if columns.text(table, row, name) != group[0].cells[name]:
            cause = f"gives dispatch {number} another kernel than line {group[0].line} does."
            raise InputError(cause, table.path, row.line, "Keep each run in a file of its own.")
    return [groups[key] for key in sorted(groups)]


def _duration(table: Table, row: Row, start: int, end: int) -> float:
    if not row.cells[start] and not row.cells[end]:
        return math.nan
    elapsed = columns.whole_number(table, row, end) - columns.whole_number(table, row, start)
    if elapsed < 0:
        raise InputError("has a kernel that ends before it starts.", table.path, row.line)
    return float(elapsed)


def _counters(table: Table, dispatches: list[list[Row]]) -> dict[str, Metric]:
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
            if not _NOT_A_COUNTER.fullmatch(key):
                readings = [columns.optional_number(table, rows[0], column) for rows in dispatches]
                values[table.titles[column]] = readings
    return {name: _metric(name, readings) for name, readings in values.items()}


def _metric(name: str, readings: list[float]) -> Metric:
    if name.lower() in _IN_KIB:
        return Metric(np.array(readings) * 1024, "byte", additive=True)
    # Raw counters are named after their block (SQ_WAVES); derived ones (VALUBusy) are mostly ratios.
    is_count = re.match(r"[A-Z]+_[A-Z]|Wavefronts", name) and not name.endswith(("_avr", "_min", "_max"))
    return Metric(np.array(readings), "cycle" if name.lower() in _COMMON[CYCLES] else "", bool(is_count))
