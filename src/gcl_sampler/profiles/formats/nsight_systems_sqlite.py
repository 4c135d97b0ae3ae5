"""Nsight Systems: `nsys export --type sqlite`."""

import numpy as np

from gcl_sampler.profiles.formats.containers import Database, DatabaseFormat
from gcl_sampler.profiles.profile import REGISTERS, TIME_NS, Metric, Profile, registers_metric, time_metric
from gcl_sampler.support.errors import InputError

_STRINGS = "StringIds"
_KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
_GRAPHS = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
_NODE_ADVICE = "To see their kernels, profile with: nsys profile --cuda-graph-trace=node"
# CUPTI leaves a timestamp at zero when it could not take it.
_DURATION = "CASE WHEN end = 0 THEN 0 ELSE end - start END"
_NUMBERS = f"{_DURATION}, registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ"


def _read(database: Database) -> Profile:
    path, graph_ns = database.path, _graph_time_ns(database)
    numbers = _kernel_numbers(database)
    if not len(numbers) and graph_ns:
        cause = f"holds no kernel launches: all {graph_ns:,} ns ran in CUDA graphs."
        raise InputError(cause, path, hint=_NODE_ADVICE)
    if not len(numbers):
        raise InputError("holds no kernel launches.", path, hint="Profile with: nsys profile --trace cuda")
    strings = dict(database.connection.execute(f"SELECT id, value FROM {_STRINGS}"))
    names = [strings.get(key, "") for key in numbers[:, 0].tolist()]
    metrics: dict[str, Metric] = {
        TIME_NS: time_metric(numbers[:, 1]),
        REGISTERS: registers_metric(numbers[:, 2]),
    }
    notes = []
    if graph_ns:
        total_ns = graph_ns + int(numbers[:, 1].sum())
        notes.append(
            f"{graph_ns:,} of {total_ns:,} ns ran in CUDA graphs, and are left out of every figure. "
            + _NODE_ADVICE
        )
    grids, blocks, contexts = numbers[:, 3:6], numbers[:, 6:9], numbers[:, 9:]
    return Profile(path, "Nsight Systems", names, grids, blocks, metrics, notes, contexts=contexts)


def _kernel_numbers(database: Database) -> np.ndarray:
    """For each launch, its name's key, `_NUMBERS` and its context. The table is absent if no kernel ran."""
    if _KERNELS not in database.relations:
        return np.empty((0, 9), np.int64)
    present = database.columns(_KERNELS)
    order = ", ".join(column for column in ("globalPid", "correlationId", "start") if column in present)
    name = "demangledName" if "demangledName" in present else "shortName"
    context = [f", ifnull({column}, 0)" for column in ("globalPid", "contextId") if column in present]
    rows = database.connection.execute(
        f"SELECT {name}, {_NUMBERS}{''.join(context)} FROM {_KERNELS} ORDER BY {order or 'start'}"
    )
    return np.fromiter(rows, np.dtype((np.int64, 9 + len(context))))


def _graph_time_ns(database: Database) -> int:
    """The time in CUDA graphs. By default each is recorded as one span, without its kernels."""
    if _GRAPHS not in database.relations:
        return 0
    (total,) = database.connection.execute(f"SELECT total({_DURATION}) FROM {_GRAPHS}").fetchone()
    return round(float(total))


FORMAT = DatabaseFormat("Nsight Systems' SQLite export", lambda relations: _STRINGS in relations, _read)
