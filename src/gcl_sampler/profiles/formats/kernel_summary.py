"""A row for each kernel with its calls and total time, as Nsight Systems, rocprof and nvprof print it.

These are `nsys stats` with the report cuda_gpu_kern_sum, cuda_gpu_kern_gb_sum or cuda_gpu_sum,
`rocprof --stats`, `rocpd summary`, and `nvprof --csv`.
"""

import re
from itertools import takewhile

import numpy as np

from gcl_sampler.profiles.formats import columns, nvprof
from gcl_sampler.profiles.formats.containers import TableFormat
from gcl_sampler.profiles.profile import TIME_NS, Profile, time_metric
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Row, Table

_TOTAL = re.compile(r"(?:total_?time|total_?duration|duration(?=_?\())_?\(?(\w*)\)?")
_NVPROF_COLUMNS = {"time", "calls", "avg", "name"}
_KERNEL_CATEGORIES = ("gpu activities", "cuda_kernel")
# rocprof summarises API calls and copies under the same header as kernels.
_NOT_A_KERNEL = re.compile(
    r"(__)?hip[A-Z]\w+|hsa_\w+|MEMORY_COPY\w*|Copy\w+To\w+|KERNEL_DISPATCH|[A-Z_]+_API\w*|MEMORY_ALLOCATION\w*"
)


def _is_header(keys: list[str]) -> bool:
    # Nsight Systems counts API calls under "Num Calls", and has no Category in its summary of copies.
    names_kernels = "name" in keys or {"category", "operation"} <= set(keys)
    has_totals = any(map(_TOTAL.fullmatch, keys)) and ("instances" in keys or "calls" in keys)
    return names_kernels and (has_totals or set(keys) >= _NVPROF_COLUMNS)


def _read(table: Table) -> Profile:
    name = table.columns.index("name" if "name" in table.columns else "operation")
    calls = table.columns.index("instances" if "instances" in table.columns else "calls")
    rows: list[Row] = []
    units: list[str] = []
    notes = []
    if set(table.columns) >= _NVPROF_COLUMNS:
        tool, total, notes = nvprof.TOOL, table.columns.index("time"), nvprof.lost_record_notes(table)
        for section in nvprof.result_sections(table):
            kernels = _kernel_rows(table, section.rows, name)
            rows += kernels
            units += [section.units[total]] * len(kernels)
    else:
        tool = "Nsight Systems" if "instances" in table.columns else "rocprof"
        total, unit = next(
            (column, match[1]) for column, key in enumerate(table.columns) if (match := _TOTAL.fullmatch(key))
        )
        # `nsys stats` prints one report after another, and its first versions gave nanoseconds unlabelled.
        own = takewhile(lambda row: not _starts_another_report(row, total), table.rows)
        rows = _kernel_rows(table, [row for row in own if not columns.is_notice(row)], name)
        units = [unit or ("ns" if "instances" in table.columns else "")] * len(rows)
    names = [row.cells[name] for row in rows]
    if names and all(map(_NOT_A_KERNEL.fullmatch, names)):
        hint = "Give the summary of kernels: results.stats.csv, or the file that ends in kernel_stats.csv."
        raise InputError("summarises API calls or copies, not kernels.", table.path, hint=hint)
    no_sizes = np.empty((len(rows), 0), np.int64)
    return Profile(
        path=table.path,
        tool=f"{tool}, summary",
        names=names,
        grids=no_sizes,
        blocks=no_sizes,
        metrics={TIME_NS: time_metric(columns.times_ns(table, rows, total, units))},
        notes=notes,
        calls=np.array([columns.launch_count(table, row, calls) for row in rows], np.int64),
    )


def _starts_another_report(row: Row, total: int) -> bool:
    return columns.first_text(row).startswith("Processing [") or row.cells[total].lower().startswith(
        ("total", "count")
    )


def _kernel_rows(table: Table, rows: list[Row], name: int) -> list[Row]:
    category = columns.find(table.columns, "type", "category")
    return [
        row
        for row in rows
        if not columns.is_bracketed(columns.text(table, row, name))
        and (category is None or row.cells[category].lower().rstrip(":") in _KERNEL_CATEGORIES)
        # A spreadsheet's user may have added the columns up.
        and row.cells[name].lower() != "total"
    ]


FORMAT = TableFormat("a summary by kernel", _is_header, _read)
