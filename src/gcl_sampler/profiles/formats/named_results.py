"""A results or truth file that also names each launch's kernel, such as a script makes from any other tool.

It is not among `FORMATS`, since the commands that take results must go on reading it by launch number.
"""

import numpy as np

from gcl_sampler.plans.results import COUNTS
from gcl_sampler.profiles.formats import columns
from gcl_sampler.profiles.formats.containers import TableFormat
from gcl_sampler.profiles.profile import CYCLES, TIME_NS, Metric, Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import Table

_NAMES = ("name", "kernel_name", "kernel")


def _is_header(keys: list[str]) -> bool:
    return (
        "launch" in keys and columns.find(keys, *_NAMES) is not None and (CYCLES in keys or TIME_NS in keys)
    )


def _read(table: Table) -> Profile:
    launch = table.columns.index("launch")
    numbered = [(columns.whole_number(table, row, launch), row) for row in table.rows]
    numbered.sort(key=lambda pair: pair[0])
    for expected, (number, row) in enumerate(numbered, 1):
        if number != expected:
            cause = f"has launch {number:,} where launch {expected:,} should be."
            raise InputError(cause, table.path, row.line, "A plan needs every launch once, numbered from 1.")
    rows = [row for _, row in numbered]
    if rows and table.rows[-1].cut:
        raise InputError("the file ends in the middle of a row.", table.path, table.rows[-1].line)
    metrics = {}
    for name in (TIME_NS, *COUNTS):
        if name in table.columns:
            values = columns.numbers(table, rows, table.columns.index(name), whole=name != TIME_NS)
            if (values < 0).any():
                raise InputError(f"{name} is negative.", table.path, rows[int(np.argmax(values < 0))].line)
            metrics[name] = Metric(values, "ns" if name == TIME_NS else "", additive=True)
    name_column = columns.find_all(table.columns, *_NAMES)[0]
    grids, blocks = (
        columns.sizes(table, rows, [f"{size}_{axis}" for axis in "xyz"], [size]) for size in ("grid", "block")
    )
    names = [columns.text(table, row, name_column) for row in rows]
    return Profile(table.path, "a table of launches", names, grids, blocks, metrics)


FORMAT = TableFormat("a table of launches with their names", _is_header, _read)
