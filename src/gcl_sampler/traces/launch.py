"""One kernel invocation of a workload, and the file that holds its trace."""

import re
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.traces.storage import DiskFile, TraceFile

_CONTEXT = re.compile(r"ctx_(0x[0-9a-fA-F]+)[^/]*$")


def context_of(file_name: str) -> str | None:
    """The CUDA context in a trace's name. Where there is one, the tracer's ids count per context."""
    match = _CONTEXT.search(file_name)
    return match[1] if match else None


@dataclass(frozen=True)
class Launch:
    number: int
    file: TraceFile

    @classmethod
    def from_file(cls, path: Path, number: int = 1) -> "Launch":
        return cls(number, DiskFile(path))

    @property
    def context(self) -> str | None:
        return context_of(self.file.name)

    @property
    def path(self) -> Path | None:
        """The trace's own file, if it has one."""
        return self.file.path if isinstance(self.file, DiskFile) else None
