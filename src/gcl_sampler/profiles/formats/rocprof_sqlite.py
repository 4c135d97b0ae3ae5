"""rocprofv3's database (rocpd), which is its default output from ROCm 7 on.

Its tables' names end in an id of the run, so we read the views that it defines over them.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.profiles.formats.amd import dispatch_profile
from gcl_sampler.profiles.formats.containers import Database, DatabaseFormat
from gcl_sampler.profiles.profile import Profile

_KERNELS = "kernels"
_COUNTERS = "counters_collection"
_SIZES = "grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z"


def _is_schema(relations: set[str]) -> bool:
    return _KERNELS in relations and any(name.startswith("rocpd_kernel_dispatch") for name in relations)


def _read(database: Database) -> Profile:
    # Dispatch ids start again in each process, and a merged database holds several.
    present = database.columns(_KERNELS)
    identity = [column for column in ("guid", "pid", "dispatch_id") if column in present]
    rows = database.connection.execute(
        f'SELECT name, CASE WHEN "end" = 0 THEN 0 ELSE "end" - start END, {_SIZES}, {", ".join(identity)} '
        f"FROM {_KERNELS} ORDER BY {', '.join(identity)}, start"
    )
    names, numbers, places = [], [], {}
    for place, row in enumerate(rows):
        names.append(sys.intern(row[0] or ""))
        numbers.append(row[1:8])
        places[row[8:]] = place
    table = np.array(numbers, np.int64).reshape(-1, 7)
    counters = _counters(database, identity, places, len(names))
    return dispatch_profile(database.path, names, table[:, 1:4], table[:, 4:7], table[:, 0], counters)


def _counters(
    database: Database, identity: Sequence[str], places: dict[Any, int], launch_count: int
) -> dict[str, NDArray[np.float64]]:
    """Each counter's value by launch. `places` gives the launch for the values of the `identity` columns."""
    if not database.columns(_COUNTERS) >= {*identity, "counter_name", "value"}:
        return {}
    counters: defaultdict[str, NDArray[np.float64]] = defaultdict(lambda: np.full(launch_count, np.nan))
    keys = ", ".join(["counter_name", *identity])
    for row in database.connection.execute(f"SELECT sum(value), {keys} FROM {_COUNTERS} GROUP BY {keys}"):
        if row[2:] in places:
            counters[str(row[1])][places[row[2:]]] = row[0]
    return counters


FORMAT = DatabaseFormat("rocprofv3's SQLite output", _is_schema, _read)
