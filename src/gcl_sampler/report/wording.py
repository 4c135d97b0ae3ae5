"""Names and numbers as a page's headline shows them."""

import re
from pathlib import Path

from gcl_sampler.report.page import Json

_METRIC_LABELS = {"time_ns": "Time (ns)", "ipc": "IPC"}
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


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def metric_label(name: str) -> str:
    """`l2_hit_rate` is "L2 hit rate". A profiler's own names stay as they are."""
    if "__" in name or not name.islower():
        return name
    label = " ".join(word.upper() if word in _CAPITALS else word for word in name.split("_"))
    return _METRIC_LABELS.get(name) or label[0].upper() + label[1:]


def workload_name(traces: Path) -> str:
    """What people call a workload: not `kernelslist.g` or `traces`, but the directory above those."""
    path = traces.resolve()
    while len(path.parts) > 2 and re.fullmatch(r"kernelslist.*|traces", path.name, re.IGNORECASE):
        path = path.parent
    return re.sub(r"\.(tar(\.\w+)?|t[gx]z)$", "", path.name)
