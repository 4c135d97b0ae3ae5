"""`ncu --csv` (long: a row per launch and metric) and `ncu --csv --page raw` (wide)."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.profiles.formats import columns
from gcl_sampler.profiles.formats.containers import TableFormat
from gcl_sampler.profiles.formats.units import to_base
from gcl_sampler.profiles.profile import CYCLES, TIME_NS, Metric, Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table

_NAME_COLUMNS = ("kernel_name", "demangled_name", "mangled_name", "function_name")
# The names that results.csv uses, each with its sources, best first.
_COMMON = {
    TIME_NS: ("gpu__time_duration.sum", "gpu__time_duration.avg", "gpu__time_duration", "duration (ns)"),
    CYCLES: (
        "gpc__cycles_elapsed.avg",
        "sm__cycles_elapsed.avg",
        "gpc__cycles_elapsed.max",
        "sm__cycles_elapsed.max",
        "elapsed cycles (cycle)",
        "sm__elapsed_cycles_avg",
        "gpc__elapsed_cycles_max",
    ),
    "warp_instructions": (
        "smsp__inst_executed.sum",
        "sm__inst_executed.sum",
        "executed instructions (inst)",
        "smsp__inst_executed_sum",
    ),
    "thread_instructions": ("smsp__thread_inst_executed_pred_on.sum",),
    "l1_accesses": ("l1tex__t_sectors.sum",),
    "l1_misses": ("l1tex__t_sectors_lookup_miss.sum",),
    "l2_accesses": ("lts__t_sectors.sum",),
    "l2_misses": ("lts__t_sectors_lookup_miss.sum",),
    "dram_reads": ("dram__sectors_read.sum", "dram__read_sectors"),
    "dram_writes": ("dram__sectors_write.sum", "dram__write_sectors"),
    "dram_read_bytes": ("dram__bytes_read.sum", "dram__read_bytes"),
    "dram_write_bytes": ("dram__bytes_write.sum", "dram__write_bytes"),
}
_MUST_BE_NUMBERS = frozenset(name for names in _COMMON.values() for name in names)
_ABOUT_THE_DEVICE = ("device__", "profiler__", "nvlink__", "numa__", "c2clink__")
_COUNTED_UNITS = frozenset({"ns", "cycle", "inst", "sector", "request"})

_LaunchKey = tuple[str, int]  # process and id
_Readings = defaultdict[tuple[str, str], dict[_LaunchKey, float]]  # by metric and base unit


def _is_header(keys: list[str]) -> bool:
    names_launches = "id" in keys and any(key in keys for key in _NAME_COLUMNS)
    return names_launches and (_is_long(keys) or any("__" in key for key in keys))


def _is_long(keys: list[str]) -> bool:
    return {"metric_name", "metric_value"} <= set(keys)


def _read(table: Table) -> Profile:
    table = replace(table, rows=[row for row in table.rows if not columns.is_log_line(row)])
    return read_long(table) if _is_long(table.columns) else _read_wide(table)


def read_long(table: Table) -> Profile:
    name_column, value_column = table.columns.index("metric_name"), table.columns.index("metric_value")
    unit_column = columns.find(table.columns, "metric_unit")
    numbers = columns.only(table, [value_column])
    first_rows: dict[_LaunchKey, Row] = {}
    readings: _Readings = defaultdict(dict)
    for row, number_row in zip(table.rows, numbers.rows, strict=True):
        launch = _launch(table, row, first_rows)
        # A row without a metric holds a rule's advice.
        if name := row.cells[name_column]:
            unit = "" if unit_column is None else row.cells[unit_column]
            _record(readings, launch, name, unit, numbers, number_row, 0)
    return _profile(table, first_rows, readings)


def _read_wide(table: Table) -> Profile:
    id_column = table.columns.index("id")
    measured = [column for column, key in enumerate(table.columns) if "__" in key]
    numbers = columns.only(table, measured)
    units = [""] * len(measured)
    first_rows: dict[_LaunchKey, Row] = {}
    readings: _Readings = defaultdict(dict)
    for row, number_row in zip(table.rows, numbers.rows, strict=True):
        if not row.cells[id_column] and not row.cells[_name_column(table)]:
            units = number_row.cells
            continue
        launch = _launch(table, row, first_rows)
        for column, (name, unit) in enumerate(zip(numbers.titles, units, strict=True)):
            _record(readings, launch, name, unit, numbers, number_row, column)
    return _profile(table, first_rows, readings)


def _name_column(table: Table) -> int:
    return next(table.columns.index(key) for key in _NAME_COLUMNS if key in table.columns)


def _launch(table: Table, row: Row, first_rows: dict[_LaunchKey, Row]) -> _LaunchKey:
    process_column, name_column = columns.find(table.columns, "process_id"), _name_column(table)
    number = columns.whole_number(table, row, table.columns.index("id"))
    launch = (columns.process_key(row, process_column), number)
    first = first_rows.setdefault(launch, row)
    if columns.text(table, row, name_column) != first.cells[name_column]:
        raise InputError(
            f"gives ID {number} another kernel than line {first.line} does.",
            table.path,
            row.line,
            "The file may be cut short, or hold more than one run.",
        )
    return launch


def _record(
    readings: _Readings, launch: _LaunchKey, name: str, unit: str, numbers: Table, row: Row, column: int
) -> None:
    if name.lower().startswith(_ABOUT_THE_DEVICE):
        return
    factor, base = to_base(unit)
    is_time = name.lower() == "duration" or name.lower() in _COMMON[TIME_NS]
    # Sections reuse a label for different things: Memory Throughput is both a share and a rate.
    name = name if "__" in name or not base else f"{name} ({base})"
    if is_time or name.lower() in _MUST_BE_NUMBERS:
        value = numbers.number(row, column)
        if value < 0:
            raise InputError(f"{name} is negative.", numbers.path, row.line)
    else:
        value = columns.optional_number(numbers, row, column)
    if math.isnan(value):
        return
    if is_time:
        factor = columns.nanoseconds_per(unit, name, numbers, row)
    readings[name, base].setdefault(launch, round(value * factor, 6) if factor != 1 else value)


def _profile(table: Table, first_rows: dict[_LaunchKey, Row], readings: _Readings) -> Profile:
    launches = sorted(first_rows)
    rows = [first_rows[launch] for launch in launches]
    spellings: dict[str, str] = {}
    merged: _Readings = defaultdict(dict)
    for (name, unit), found in readings.items():
        merged[spellings.setdefault(name.lower(), name), unit].update(found)
    metrics = {
        name: Metric(np.array([found.get(launch, np.nan) for launch in launches]), unit, _adds_up(name, unit))
        for (name, unit), found in merged.items()
    }
    return Profile(
        path=table.path,
        tool="Nsight Compute",
        names=[row.cells[_name_column(table)] for row in rows],
        grids=_sizes(table, rows, metrics, "grid"),
        blocks=_sizes(table, rows, metrics, "block"),
        metrics=columns.with_common_names(metrics, _COMMON),
        contexts=columns.contexts(table, rows, "process_id", "context"),
    )


def _adds_up(name: str, unit: str) -> bool:
    name = name.lower()
    is_ratio = "/" in unit or unit == "%" or "per_" in name or " per " in name or name.startswith("launch__")
    return not is_ratio and (name.endswith(".sum") or unit in _COUNTED_UNITS)


def _sizes(table: Table, rows: Sequence[Row], metrics: Mapping[str, Metric], kind: str) -> NDArray[np.int64]:
    """The grids or the blocks. Older versions have no columns for them, and at best give them as metrics."""
    dimensions = [f"launch__{kind}_dim_{axis}" for axis in "xyz"]
    if f"{kind}_size" not in table.columns:
        metrics = {name.lower(): metric for name, metric in metrics.items()}
        for names in (dimensions, [f"launch__{kind}_size"], [f"{kind} size"]):
            if all(name in metrics and (metrics[name].values >= 1).all() for name in names):
                return np.column_stack([metrics[name].values for name in names]).astype(np.int64)
    return columns.sizes(table, rows, [f"{kind}_size"])


FORMAT = TableFormat("Nsight Compute's CSV", _is_header, _read)
