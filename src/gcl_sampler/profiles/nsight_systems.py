"""Nsight Systems: the SQLite export, and the cuda_gpu_trace and cuda_kern_exec_trace CSV reports."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from gcl_sampler.profiles import columns
from gcl_sampler.profiles.profile import TIME, Metric, Profile
from gcl_sampler.profiles.units import to_base
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table

_TOOL = "Nsight Systems"
_DURATION = re.compile(r"(?:duration|kernel_dur)_?\((\w+)\)")
_GRIDS = (("grdx", "grdy", "grdz"), ("gridxyz",))
_BLOCKS = (("blkx", "blky", "blkz"), ("blockxyz",))
_KERNEL_TABLE = "CUPTI_ACTIVITY_KIND_KERNEL"
_REGISTERS = "launch__registers_per_thread"


def is_header(keys: list[str]) -> bool:
    has_name = "name" in keys or "kernel_name" in keys
    # Without a grid or a stream this is a report on API calls or on ranges, not on kernels.
    return has_name and any(map(_DURATION.fullmatch, keys)) and bool({"grdx", "gridxyz", "strm"} & set(keys))


def read_csv(table: Table) -> Profile:
    name = table.columns.index("kernel_name" if "kernel_name" in table.columns else "name")
    duration, unit = next(
        (column, match[1]) for column, key in enumerate(table.columns) if (match := _DURATION.fullmatch(key))
    )
    factor, base = to_base(unit)
    if base != "ns":
        raise InputError(
            f"gives durations in {unit!r}, which is not a unit of time.", table.path, table.header_line
        )
    rows = _in_launch_order(table, [row for row in table.rows if _is_kernel(table, row, name)])
    times = np.array([table.number(row, duration, whole=factor == 1) for row in rows])
    if len(negative := np.flatnonzero(times < 0)):
        raise InputError("has a negative duration.", table.path, rows[negative[0]].line)
    metrics = {TIME: Metric((times * factor).round(6), "ns", additive=True)}
    if (registers := columns.find(table.columns, "reg/trd")) is not None:
        counts = np.array([table.number(row, registers) for row in rows])
        metrics[_REGISTERS] = Metric(counts, "register/thread", additive=False)
    names = [row.cells[name] for row in rows]
    grids, blocks = columns.sizes(table, rows, *_GRIDS), columns.sizes(table, rows, *_BLOCKS)
    return Profile(table.path, _TOOL, names, grids, blocks, metrics)


def _is_kernel(table: Table, row: Row, name: int) -> bool:
    """Copies and fills have names in brackets and no grid, and the tool's notices fill one cell."""
    if not any(row.cells[1:]) and not row.cells[0][:1].isdigit():
        return False
    is_copy = re.fullmatch(r"\[.*\]", columns.text(table, row, name))
    grid = columns.find(table.columns, *(keys[0] for keys in _GRIDS))
    return not is_copy and (grid is None or any(row.cells[grid : grid + 3]))


def _in_launch_order(table: Table, rows: list[Row]) -> list[Row]:
    """Streams overtake each other on the GPU, while a tracer sees launches as the host makes them."""
    starts = [key for key in table.columns if re.fullmatch(r"(api_|kernel_)?start_?\(\w+\)", key)]
    order = [table.columns.index(key) for key in ("pid", "corrid", *sorted(starts)) if key in table.columns]
    places = np.array([[table.number(row, column, whole=True) for row in rows] for column in order])
    places = places[~np.isnan(places).any(axis=1)] if order else places
    return [rows[index] for index in np.lexsort(places[::-1])] if places.size else rows


def read_sqlite(path: Path) -> Profile:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            rows = _kernel_rows(database, path)
        numbers = np.array([row[1:] for row in rows], dtype=np.int64).reshape(-1, 8)
    except (sqlite3.Error, TypeError, ValueError) as error:
        raise InputError(f"cannot be read as an export of Nsight Systems: {error}.", path) from error
    if (numbers < 0).any() or not all(isinstance(row[0], str) for row in rows):
        raise InputError("has a kernel without a name, or one that ends before it starts.", path)
    metrics = {
        TIME: Metric(numbers[:, 0].astype(np.float64), "ns", additive=True),
        _REGISTERS: Metric(numbers[:, 1].astype(np.float64), "register/thread", additive=False),
    }
    return Profile(path, _TOOL, [str(row[0]) for row in rows], numbers[:, 2:5], numbers[:, 5:8], metrics)


def _kernel_rows(database: sqlite3.Connection, path: Path) -> list[tuple[object, ...]]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if "StringIds" not in tables:
        raise InputError("is an SQLite database, but not an export of Nsight Systems.", path)
    if _KERNEL_TABLE not in tables:
        raise InputError("holds no kernel launches.", path, hint="Profile with: nsys profile --trace cuda")
    present = {row[1] for row in database.execute(f"PRAGMA table_info({_KERNEL_TABLE})")}
    order = ", ".join(column for column in ("globalPid", "correlationId", "start") if column in present)
    name = "demangledName" if "demangledName" in present else "shortName"
    return database.execute(
        "SELECT value, end - start, registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ "
        f"FROM {_KERNEL_TABLE} LEFT JOIN StringIds ON StringIds.id = {name} ORDER BY {order or 'start'}"
    ).fetchall()
