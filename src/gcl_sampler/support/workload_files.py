"""Conventions for the names of a workload's files."""

import re
from pathlib import Path

_ARCHIVE_SUFFIX = re.compile(r"(?<=.)\.(tar(\.\w+)?|t[gx]z|tbz2?|tzst)$", re.IGNORECASE)


def without_archive_suffix(name: str) -> str:
    """`lu.tar.xz` and `lu.tgz` give `lu`. Any other name stays as it is."""
    return _ARCHIVE_SUFFIX.sub("", name)


def truth_beside(traces: Path) -> Path | None:
    """NAME.truth.csv beside a trace directory or archive called NAME, if it exists."""
    named = traces.resolve() if traces.name in ("", "..") else traces
    beside = named.parent / f"{without_archive_suffix(named.name)}.truth.csv"
    return beside if beside.is_file() else None
