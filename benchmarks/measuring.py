"""Time and peak memory of whole commands, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_mib: float


def measure(command: Sequence[object], cwd: Path | None = None, **environment: object) -> Usage:
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command[:6]))} exited with {process.returncode}")
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure_sample(
    traces: Path, *options: object, cache: Path | None = None, plan: Path | None = None
) -> Usage:
    """One `gcl-sampler sample`, with an empty cache unless one is given. `plan` keeps the output."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "gcl_sampler", "sample", traces, "-o", plan or Path(scratch, "plan")]
        return measure([*command, *options], XDG_CACHE_HOME=cache or Path(scratch, "cache"))
