"""Where a workload's truth is by convention."""

from pathlib import Path


def truth_beside(traces: Path) -> Path | None:
    """NAME.truth.csv beside a trace directory or archive called NAME, if it exists."""
    beside = traces.parent / f"{traces.name.partition('.tar')[0]}.truth.csv"
    return beside if beside.is_file() else None
