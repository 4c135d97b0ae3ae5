"""The trace formats that can be opened. To add one, write its module and name it in `FORMATS`."""

from pathlib import Path
from typing import Protocol

from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import accel_sim, hyfiss
from gcl_sampler.traces.workload import Workload


class TraceFormat(Protocol):
    """A module that presents each launch as a `TraceFile`, which yields Accel-Sim's text."""

    def recognises(self, path: Path) -> bool:
        """Whether this existing path should be opened as this format."""

    def open_traces(self, path: Path) -> Workload:
        """List the launches. A launch's damage is raised only when that launch is read."""


# The first that recognises a path opens it. Accel-Sim's takes any file or directory, so it stays last.
FORMATS: dict[str, TraceFormat] = {
    "hyfiss": hyfiss,
    "accel-sim": accel_sim,
}


def open_workload(path: Path | str) -> Workload:
    """Open traces of any known format, in place."""
    path = Path(path)
    if not path.exists():
        raise InputError("does not exist.", path)
    for trace_format in FORMATS.values():
        if trace_format.recognises(path):
            return trace_format.open_traces(path)
    raise InputError("is a pipe or a device, but traces are read in place.", path)
