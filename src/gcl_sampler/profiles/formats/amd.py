"""What rocprof's formats share: AMD's counters, and its way of giving a grid."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gcl_sampler.profiles.formats import columns
from gcl_sampler.profiles.profile import CYCLES, TIME_NS, Metric, Profile, time_metric
from gcl_sampler.support.tables import column_key

_BUSY_CYCLES = "grbm_gui_active"
_BYTES = {"dram_read_bytes": ("fetch_size", "fetchsize"), "dram_write_bytes": ("write_size", "writesize")}
_IN_KIB = frozenset(name for names in _BYTES.values() for name in names)
_FASTEST_CLOCK_GHZ = 3.0


def dispatch_profile(
    path: Path,
    names: Sequence[str],
    threads: NDArray[np.int64],
    blocks: NDArray[np.int64],
    times_ns: ArrayLike | None,
    counters: Mapping[str, ArrayLike],
) -> Profile:
    """Make the profile of these dispatches. `threads` is the grid as AMD gives it, in threads."""
    metrics = {name: _counter(name, readings) for name, readings in counters.items()}
    timed = {} if times_ns is None else {TIME_NS: time_metric(times_ns)}
    common: dict[str, Sequence[str]] = dict(_BYTES)
    notes = []
    if busy := next((metric for name, metric in metrics.items() if column_key(name) == _BUSY_CYCLES), None):
        if doubt := _doubt_about_cycles(busy, timed.get(TIME_NS)):
            notes.append(
                f"GRBM_GUI_ACTIVE is not taken as cycles: a GPU with several chiplets, such as the MI300, "
                f"adds it up over them, and {doubt}."
            )
        else:
            common = {CYCLES: (_BUSY_CYCLES,), **common}
    grids = -(-threads // np.maximum(blocks, 1)) if threads.shape == blocks.shape else threads[:, :0]
    return Profile(
        path, "rocprof", names, grids, blocks, timed | columns.with_common_names(metrics, common), notes
    )


def _doubt_about_cycles(busy: Metric, times: Metric | None) -> str | None:
    """The reason not to take the busy count for cycles, or None.

    An export does not say how many chiplets were counted, but a sum over them implies too fast a clock.
    """
    if np.isnan(busy.values).all():
        return None
    if times is None or not (known := (times.values > 0) & ~np.isnan(busy.values)).any():
        return "this profile has no times to check it against"
    clock_ghz = busy.values[known].sum() / times.values[known].sum()
    return f"here it would mean a clock of {clock_ghz:.1f} GHz" if clock_ghz > _FASTEST_CLOCK_GHZ else None


def _counter(name: str, readings: ArrayLike) -> Metric:
    values = np.asarray(readings, np.float64)
    if column_key(name) in _IN_KIB:
        return Metric(values * 1024, "byte", additive=True)
    # Raw counters are named after their block (SQ_WAVES); derived ones (VALUBusy) are mostly ratios.
    is_count = re.match(r"[A-Z][A-Z0-9]+_[A-Z]|Wavefronts", name) and not name.endswith(
        ("_avr", "_min", "_max")
    )
    return Metric(values, "cycle" if column_key(name) == _BUSY_CYCLES else "", bool(is_count))
