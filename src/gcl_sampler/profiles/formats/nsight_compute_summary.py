"""`ncu --csv --print-summary per-kernel`: each metric's mean over the launches of a kernel and shape."""

from dataclasses import replace

import numpy as np

from gcl_sampler.profiles.formats import columns, nsight_compute
from gcl_sampler.profiles.formats.containers import TableFormat
from gcl_sampler.profiles.profile import Profile
from gcl_sampler.support.tables import Row, Table

_GROUP = ("process_id", "kernel_name", "block_size", "grid_size", "device", "invocations")


def _is_header(keys: list[str]) -> bool:
    return {"kernel_name", "invocations", "metric_name", "average"} <= set(keys)


def _read(table: Table) -> Profile:
    """Read each group as one mean launch of the long format, and multiply its counts by its launches."""
    group_columns = columns.find_all(table.columns, *_GROUP)
    invocations, average = table.columns.index("invocations"), table.columns.index("average")
    process = columns.find(table.columns, "process_id")
    ids: dict[tuple[str, ...], int] = {}
    rows, calls = [], []
    for row in table.rows:
        if not columns.is_log_line(row):
            group = tuple(row.cells[column] for column in group_columns)
            if group not in ids:
                ids[group] = len(ids)
                calls.append(columns.launch_count(table, row, invocations))
            rows.append(Row(row.line, [*row.cells, str(ids[group])]))
    # Without a process, the long format's launches come in the order of these ids.
    renamed = {average: "Metric Value", process: "Process"}
    titles = [renamed.get(column, title) for column, title in enumerate(table.titles)]
    means = nsight_compute.read_long(replace(table, titles=[*titles, "ID"], rows=rows))
    metrics = {
        name: replace(metric, values=metric.values * calls) if metric.additive else metric
        for name, metric in means.metrics.items()
    }
    return replace(means, tool=f"{means.tool}, summary", metrics=metrics, calls=np.array(calls, np.int64))


FORMAT = TableFormat("Nsight Compute's summary", _is_header, _read)
