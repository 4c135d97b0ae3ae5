"""Apply a function to many launches, in the order that their storage reads fastest."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from threading import Event, Semaphore
from typing import TypeVar

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.threads import worker_count
from gcl_sampler.traces.archive import Member
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.storage import DiskFile, MissingFile, abandoned

Result = TypeVar("Result")
_Batch = list[Launch]

_BATCH_LAUNCHES = 32
_BATCH_BYTES = 4 << 20
_MAX_MEMBER_BYTES_IN_MEMORY = 32 << 20


def map_launches(
    function: Callable[[Launch], Result],
    launches: Iterable[Launch],
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield each launch's number and `function` of it, on `jobs` cores or on the given executor.

    The launches keep their order, except in an archive, which is read in one pass.
    """
    ordered = sorted(launches, key=lambda one: one.file.offset if isinstance(one.file, Member) else 0)
    workers = worker_count(jobs)
    batches = _batches(ordered, max(1, min(_BATCH_LAUNCHES, len(ordered) // (4 * workers))))
    if executor is not None:
        yield from _pipelined(executor, partial(_apply, function), batches, workers)
    elif workers == 1:
        yield from ((launch.number, function(launch)) for batch in batches for launch in batch)
    else:
        yield from _on_threads(function, batches, workers)


def _apply(function: Callable[[Launch], Result], batch: _Batch) -> list[tuple[int, Result]]:
    return [(launch.number, function(launch)) for launch in batch]


def _on_threads(
    function: Callable[[Launch], Result], batches: Iterator[_Batch], workers: int
) -> Iterator[tuple[int, Result]]:
    # Making a batch unpacks an archive's members, so the calling thread needs a core as the workers do.
    cores, stop = Semaphore(workers), Event()

    def next_batch() -> _Batch | None:
        with cores:
            return next(batches, None)

    def apply(batch: _Batch) -> list[tuple[int, Result]]:
        with cores:
            return _apply(function, batch)

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(workers, initializer=abandoned.set, initargs=(stop,)))
        stack.callback(stop.set)
        results = _pipelined(pool, apply, iter(next_batch, None), workers)
        yield from stack.enter_context(closing(results))


def _pipelined(
    executor: Executor,
    apply: Callable[[_Batch], list[tuple[int, Result]]],
    batches: Iterator[_Batch],
    workers: int,
) -> Generator[tuple[int, Result], None, None]:
    """Keep a few batches ahead of the workers, and yield the results in order."""
    running: deque[Future[list[tuple[int, Result]]]] = deque()
    try:
        for batch in batches:
            running.append(executor.submit(apply, batch))
            # A member too large for memory is read by its worker. Reading on meanwhile would rewind a
            # compressed archive, so wait for it.
            last = batch[-1].file
            limit = 0 if isinstance(last, Member) and last.archive.index.compressed else 3 * workers
            while len(running) > limit:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def _batches(launches: list[Launch], most_launches: int) -> Iterator[_Batch]:
    """Group launches for the workers. An archive's small members are read here, in their stored order."""
    batch: list[Launch] = []
    batch_bytes = 0
    for launch in launches:
        file = launch.file
        if isinstance(file, Member):
            batch_bytes += file.size
            if file.size <= _MAX_MEMBER_BYTES_IN_MEMORY:
                try:
                    launch = replace(launch, file=file.in_memory())
                except InputError as error:
                    launch = replace(launch, file=MissingFile(file.name, error))
        elif isinstance(file, DiskFile):
            with suppress(OSError):
                batch_bytes += file.path.stat().st_size
        batch.append(launch)
        if len(batch) == most_launches or batch_bytes >= _BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch
