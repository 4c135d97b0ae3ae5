"""Nsight Systems: the cuda_gpu_trace and cuda_kern_exec_trace reports of `nsys stats --format csv`."""

import re

from gcl_sampler.profiles.formats import columns
from gcl_sampler.profiles.formats.containers import TableFormat
from gcl_sampler.profiles.profile import REGISTERS, TIME_NS, Profile, registers_metric, time_metric
from gcl_sampler.support.tables import Row, Table

_DURATION = re.compile(r"(?:duration|kernel_dur)_?\((\w+)\)")
_START = re.compile(r"(api_|kernel_)?start_?\(\w+\)")
_GRIDS = (("grdx", "grdy", "grdz"), ("gridxyz",))
_BLOCKS = (("blkx", "blky", "blkz"), ("blockxyz",))


def _is_header(keys: list[str]) -> bool:
    has_name = "name" in keys or "kernel_name" in keys
    # Without a grid or a stream this is a report on API calls or on ranges, not on kernels.
    return (
        has_name
        and any(map(_DURATION.fullmatch, keys))
        and bool(columns.find_all(keys, "grdx", "gridxyz", "strm"))
    )


def _read(table: Table) -> Profile:
    name = table.columns.index("kernel_name" if "kernel_name" in table.columns else "name")
    duration, unit = next(
        (column, match[1]) for column, key in enumerate(table.columns) if (match := _DURATION.fullmatch(key))
    )
    starts = sorted(filter(_START.fullmatch, table.columns))
    rows = columns.sorted_by_launch(table, _kernel_rows(table, name), ["pid", "corrid", *starts])
    metrics = {TIME_NS: time_metric(columns.times_ns(table, rows, duration, [unit] * len(rows)))}
    if (registers := columns.find(table.columns, "reg/trd")) is not None:
        metrics[REGISTERS] = registers_metric(columns.numbers(table, rows, registers))
    names = [row.cells[name] for row in rows]
    grids, blocks = columns.sizes(table, rows, *_GRIDS), columns.sizes(table, rows, *_BLOCKS)
    contexts = columns.contexts(table, rows, "pid", "ctx")
    return Profile(table.path, "Nsight Systems", names, grids, blocks, metrics, contexts=contexts)


def _kernel_rows(table: Table, name: int) -> list[Row]:
    """Leave out notices, and copies and fills, which have names in brackets and no grid."""
    grid = columns.find_all(table.columns, *(key for keys in _GRIDS for key in keys))
    return [
        row
        for row in table.rows
        if not columns.is_notice(row)
        and not columns.is_bracketed(columns.text(table, row, name))
        and (not grid or any(row.cells[column] for column in grid))
    ]


FORMAT = TableFormat("Nsight Systems' kernel trace", _is_header, _read)
