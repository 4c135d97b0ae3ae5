"""Names and numbers as a page's headline shows them."""

import re
from pathlib import Path

from gcl_sampler.plans.estimates import FRACTIONS
from gcl_sampler.plans.paired import Ratio
from gcl_sampler.plans.results import COUNTS
from gcl_sampler.plans.verdicts import change_text
from gcl_sampler.report.page import Json, number
from gcl_sampler.support.workload_files import without_archive_suffix

_METRIC_LABELS = {"time_ns": "Time (ns)", "time_seconds": "Time (s)", "ipc": "IPC"}
_CAPITALS = frozenset({"l1", "l2", "dram", "ipc"})


def card(label: str, value: str, note: str, suffix: str = "") -> Json:
    return {"label": label, "value": value, "note": note, "suffix": suffix}


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:#.3g}".rstrip(".") + "×"


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:,.2f} {unit}"
    return f"{nanoseconds:.0f} ns"


def percent_change(fraction: float) -> str:
    """Such as "−1.04%", with a true minus sign."""
    return change_text(1 + fraction).replace("-", "−")


def ratio_bounds(ratio: Ratio | None) -> list[float | None] | None:
    """A ratio with its bounds for the scripts. It keeps nine digits, since they subtract 1 from it."""
    return None if ratio is None else [number(value, 9) for value in (ratio.ratio, ratio.low, ratio.high)]


def reason_label(name: str) -> str:
    """`busy_unit` is "busy unit", and `l2` is "L2"."""
    return " ".join(word.upper() if word in _CAPITALS else word for word in name.split("_"))


def describe_metric(name: str) -> Json:
    return {"label": metric_label(name), "isShare": name in FRACTIONS, "isCount": name in COUNTS}


def metric_label(name: str) -> str:
    """`l2_hit_rate` is "L2 hit rate". A profiler's own names stay as they are."""
    if "__" in name or not name.islower():
        return name
    label = reason_label(name)
    return _METRIC_LABELS.get(name) or label[0].upper() + label[1:]


def workload_name(traces: Path) -> str:
    """What people call a workload: not `kernelslist.g` or `traces`, but the directory above those."""
    path = traces.resolve()
    while len(path.parts) > 2 and re.fullmatch(r"kernelslist.*|traces", path.name, re.IGNORECASE):
        path = path.parent
    return without_archive_suffix(path.name)
