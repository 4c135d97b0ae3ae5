"""Hold numerical libraries to one thread, so that `--jobs N` uses N cores.

We work in parallel only through our own N workers. BLAS, OpenMP and torch would each start a thread for every
core inside every worker. One thread also makes their sums, and with them our plans, the same on any number of
cores.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

from gcl_sampler.support.errors import InputError

# A library reads these once, when it is loaded. threadpoolctl reaches those that are loaded already.
_ONE_QUIET_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "BLIS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # Where more threads are asked for later, as training may do, the idle ones sleep instead of spinning.
    "OMP_WAIT_POLICY": "passive",
    "KMP_BLOCKTIME": "0",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(jobs: int | None) -> int:
    """How many workers `jobs` asks for. None, like 0, means one for each core."""
    if jobs is not None and jobs < 0:
        raise InputError(f"the number of jobs is {jobs}, but must be at least 1.")
    return jobs or available_cores()


class _Limit:
    """The limit on this process's libraries. It may be held many times, and ends with the last release."""

    def __init__(self) -> None:
        self._holders = 0
        self._threads_before: dict[str, int] = {}
        self.variables_before: dict[str, str] = {}
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    @property
    def held(self) -> bool:
        return self._holders > 0

    def hold(self) -> None:
        with self._lock:
            self._holders += 1
            if self._holders > 1:
                return
            self.variables_before = {
                name: os.environ[name] for name in _ONE_QUIET_THREAD if name in os.environ
            }
            os.environ.update(_ONE_QUIET_THREAD)
            libraries = ThreadpoolController()
            self._threads_before = {one.filepath: one.num_threads for one in libraries.lib_controllers}
            libraries.limit(limits=1)

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders:
                return
            for name in _ONE_QUIET_THREAD:
                os.environ.pop(name, None)
            os.environ.update(self.variables_before)
            for library in ThreadpoolController().lib_controllers:
                before = self._threads_before.get(library.filepath)
                library.set_num_threads(before or _threads_if_unlimited(library.internal_api))


def _threads_if_unlimited(library: str) -> int:
    """What a library that was loaded under the limit would have chosen without it."""
    for name in (f"{library.upper()}_NUM_THREADS", "OMP_NUM_THREADS"):
        if (value := os.environ.get(name, "")).isdecimal() and int(value):
            return int(value)
    return available_cores()


_LIMIT = _Limit()
# Another thread may hold the lock at the moment of a fork, and the child would wait for it for ever.
os.register_at_fork(after_in_child=_LIMIT.renew_lock)


def limit_library_threads() -> None:
    """Hold the libraries to one thread for good. Our programs call this before they load NumPy."""
    _LIMIT.hold()


@contextmanager
def one_library_thread() -> Iterator[None]:
    """Hold the libraries to one thread for a while, and then give the caller's process its settings back.

    Every public function that computes is decorated with `@one_library_thread()`. The limit also covers the
    libraries that are loaded, and the worker processes that are started, in the meantime.
    """
    _LIMIT.hold()
    try:
        yield
    finally:
        _LIMIT.release()


def users_environment() -> dict[str, str]:
    """The environment without our limit, for a program of the user's, which chooses its own threads."""
    if not _LIMIT.held:
        return dict(os.environ)
    others = {name: value for name, value in os.environ.items() if name not in _ONE_QUIET_THREAD}
    return others | _LIMIT.variables_before
