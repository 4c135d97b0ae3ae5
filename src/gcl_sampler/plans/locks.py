"""Let several commands work in one plan's directory. Where a file system has no locks, they go without."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SCRATCH_PREFIX = ".gcl-sampler-scratch-"


@contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """Wait until no other command is changing the directory."""
    with _opened(directory) as descriptor:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def scratch_directory(parent: Path) -> Iterator[Path]:
    """An empty directory that is removed afterwards. Those that killed runs left behind are removed first."""
    _clear_abandoned(parent)
    directory = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent)).absolute()
    try:
        with _opened(directory) as descriptor:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    for earlier in parent.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError), _opened(earlier) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(earlier)


@contextmanager
def _opened(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
