"""Run a simulator's binary: no user text in a shell, output to files, and nothing left running afterwards."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from gcl_sampler.support.errors import InputError, SimulationError

_GROUP_LEADER = ("/bin/sh", "-c", "read -r _; kill -s KILL 0")
_WATCH_INTERVAL_S = 1


def find_binary(binary: Path) -> Path:
    """The executable that a path, or a name on PATH, stands for."""
    found = shutil.which(binary.absolute()) or shutil.which(binary)
    if found is None:
        raise InputError("is not an executable file.", binary)
    return Path(found).absolute()


def run_binary(
    command: Sequence[str | Path],
    directory: Path,
    stdout: Path,
    stderr: Path,
    timeout_s: float | None,
    environment: Mapping[str, str],
    watch: Callable[[], None] | None = None,
) -> int:
    """Return the exit status, negative for a signal.

    `environment` adds to our own. `watch` is called about once a second, and when the process has ended.
    """
    with stdout.open("wb") as output, stderr.open("wb") as errors, _process_group() as group:
        try:
            process = subprocess.Popen(
                command,
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env={**os.environ, **environment},
                process_group=group,
            )
        except OSError as error:
            raise InputError(f"cannot be started: {error.strerror}.", command[0]) from error
        try:
            return process.wait(timeout_s) if watch is None else _wait_watching(process, timeout_s, watch)
        except subprocess.TimeoutExpired:
            raise SimulationError(f"timed out after {timeout_s:g} s") from None
        finally:
            process.kill()
            process.wait()


def _wait_watching(
    process: "subprocess.Popen[bytes]", timeout_s: float | None, watch: Callable[[], None]
) -> int:
    started = time.monotonic()
    while process.returncode is None:
        if timeout_s is not None and time.monotonic() - started > timeout_s:
            raise subprocess.TimeoutExpired(process.args, timeout_s)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_WATCH_INTERVAL_S)
        watch()
    return process.returncode


class GrowingFile:
    """A text file that another process appends to, and may not have made yet."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def new_lines(self) -> list[str]:
        """The whole lines that were added since the last call, stripped."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._position)
                lines = list(takewhile(lambda line: line.endswith(b"\n"), file))
        except OSError:
            return []
        self._position += sum(map(len, lines))
        return [line.decode(errors="replace").strip() for line in lines]


@contextmanager
def _process_group() -> Iterator[int]:
    """A group whose leader kills it, a wrapper script's children included, once our end of a pipe closes.

    That also happens when this process is killed, which no handler of ours would see.
    """
    with subprocess.Popen(_GROUP_LEADER, stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid


def describe_exit(status: int, stderr: Path) -> str:
    """How the process ended, with its last words."""
    ending = f"exit status {status}" if status >= 0 else signal.strsignal(-status) or f"signal {-status}"
    with stderr.open("rb") as file:
        file.seek(max(0, stderr.stat().st_size - 4096))
        lines = file.read().decode(errors="replace").splitlines()
    telling = [line for line in lines if "Assertion" in line] or [
        line for line in lines if line.strip() and "Broken pipe" not in line
    ]
    return f"{ending}: {telling[-1].strip()[-240:].rstrip('.')}" if telling else ending
