"""A workload: the launches of one traced program, numbered from 1 by their place in the kernel list."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text
from gcl_sampler.traces.archive import Archive, Member, is_archive, leaves_archive
from gcl_sampler.traces.kernel_list import (
    COMPRESSION_SUFFIXES,
    MAX_LAUNCHES,
    MAX_LIST_BYTES,
    Entry,
    choose_lists,
    is_list_name,
    is_trace_name,
    list_entries,
)
from gcl_sampler.traces.storage import DiskFile, MissingFile, TraceFile

Result = TypeVar("Result")

_CONTEXT = re.compile(r"ctx_(0x[0-9a-fA-F]+)[^/]*$")
_BATCH_LAUNCHES = 32
_BATCH_BYTES = 4 << 20
_MAX_MEMBER_BYTES_IN_MEMORY = 32 << 20


@dataclass(frozen=True)
class Launch:
    number: int
    file: TraceFile

    @classmethod
    def from_file(cls, path: Path, number: int = 1) -> "Launch":
        return cls(number, DiskFile(path))

    @property
    def context(self) -> str | None:
        """The CUDA context in the file's name. With it, the tracer's ids count per context."""
        match = _CONTEXT.search(self.file.name)
        return match[1] if match else None

    @property
    def path(self) -> Path | None:
        """The trace's own file, if it has one."""
        return self.file.path if isinstance(self.file, DiskFile) else None


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workload:
    path: Path
    files: Sequence[TraceFile]

    def __len__(self) -> int:
        return len(self.files)

    def launch(self, number: int) -> Launch:
        if not 1 <= number <= len(self):
            raise InputError(f"has launches 1 to {len(self):,}, and no launch {number:,}.", self.path)
        return Launch(number, self.files[number - 1])

    def map(
        self,
        function: Callable[[Launch], Result],
        numbers: Iterable[int] | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """Yield each launch's number and `function` of it, on threads or on the given executor.

        The order is the storage's: launch order, except in an archive, which is read in one pass.
        """
        launches = [
            self.launch(number) for number in (range(1, len(self) + 1) if numbers is None else numbers)
        ]
        launches.sort(key=lambda launch: launch.file.offset if isinstance(launch.file, Member) else 0)
        workers = jobs or available_cores()
        batch_launches = max(1, min(_BATCH_LAUNCHES, len(launches) // (4 * workers)))
        running: deque[Future[list[tuple[int, Result]]]] = deque()
        with ExitStack() as stack:
            pool = executor or stack.enter_context(ThreadPoolExecutor(workers))
            stack.callback(lambda: [future.cancel() for future in running])
            for batch in _batches(launches, batch_launches):
                running.append(pool.submit(_apply, function, batch))
                # A member too large to take out has the archive to itself until it is done.
                limit = 0 if isinstance(batch[-1].file, Member) else 3 * workers
                while len(running) > limit:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()


def _apply(function: Callable[[Launch], Result], batch: list[Launch]) -> list[tuple[int, Result]]:
    return [(launch.number, function(launch)) for launch in batch]


def _batches(launches: list[Launch], most_launches: int) -> Iterator[list[Launch]]:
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


class _Store(Protocol):
    """A directory or an archive. Names are relative to its top."""

    root: Path

    def list_names(self) -> Iterable[str]: ...
    def list_text(self, name: str) -> str: ...
    def find(self, name: str) -> TraceFile | None: ...
    def why_missing(self, name: str) -> str: ...


class _DirectoryStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def list_names(self) -> Iterable[str]:
        for pattern in ("[kK]*", "*/[kK]*", "*/*/[kK]*"):
            paths = (
                path for path in self.root.glob(f"{pattern}[lL][iI][sS][tT]*") if is_list_name(path.name)
            )
            if names := [path.relative_to(self.root).as_posix() for path in paths]:
                return names
        return []

    def list_text(self, name: str) -> str:
        return read_text(self.root / name, MAX_LIST_BYTES)

    def find(self, name: str) -> TraceFile | None:
        path = self.root / name
        return DiskFile(path) if os.path.isfile(path) else None  # noqa: PTH113  Path.is_file raises on long names

    def why_missing(self, name: str) -> str:
        return "which does not exist"


class _ArchiveStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._archive = Archive(root)
        if self._archive.index.cut_short and not self._archive.index.lists:
            raise InputError("the archive is cut short, before any kernel list.", root)

    def list_names(self) -> Iterable[str]:
        return self._archive.index.lists

    def list_text(self, name: str) -> str:
        return self._archive.index.lists[name]

    def find(self, name: str) -> TraceFile | None:
        place = self._archive.index.members.get(posixpath.normpath(name))
        return Member(self._archive, f"{self.root}/{name}", *place) if place else None

    def why_missing(self, name: str) -> str:
        if leaves_archive(name):
            return "which is outside the archive"
        return (
            "but the archive is cut short before it"
            if self._archive.index.cut_short
            else "which is not in the archive"
        )


def _locate(store: _Store, list_name: str, entry: Entry) -> TraceFile:
    name = posixpath.join(posixpath.dirname(list_name), entry.file_name)
    if file := store.find(name):
        return file
    # Traces are often packed or unpacked after the list was written.
    stem, suffix = posixpath.splitext(name)
    plain = stem if suffix in COMPRESSION_SUFFIXES else name
    for other in (plain, *(plain + suffix for suffix in COMPRESSION_SUFFIXES)):
        if not entry.cut and (file := store.find(other)):
            return file
    shown = entry.file_name[:200]
    cause = f"the list is cut short in the middle of a name, {shown!r}." if entry.cut else None
    reason = InputError(
        cause or f"names {shown}, {store.why_missing(name)}.", store.root / list_name, entry.line
    )
    return MissingFile(f"{store.root}/{name}", reason)


def open_workload(path: Path | str) -> Workload:
    """Open a trace directory, a kernel list, a tar archive of one, or one trace. No trace is read yet."""
    path = Path(path)
    if not path.exists():
        raise InputError("does not exist.", path)
    # That module builds a Workload, so it cannot be imported first.
    from gcl_sampler.traces.hyfiss import is_hyfiss, open_hyfiss

    if is_hyfiss(path):
        return open_hyfiss(path)
    store: _Store
    if path.is_dir() or (not is_trace_name(path.name) and is_archive(path)):
        store = _DirectoryStore(path) if path.is_dir() else _ArchiveStore(path)
        list_names = choose_lists(store.list_names(), path)
    elif is_trace_name(path.name):
        return Workload(path, [DiskFile(path)])
    else:
        store, list_names = _DirectoryStore(path.parent), [path.name]

    files: list[TraceFile] = []
    # The first context's grouped list may stand under both its names.
    texts = {(posixpath.dirname(name), store.list_text(name)): name for name in list_names}
    for (_, text), list_name in texts.items():
        for entry in list_entries(text, str(store.root / list_name)):
            if len(files) == MAX_LAUNCHES:
                raise InputError(f"has more than the limit of {MAX_LAUNCHES:,} launches.", path, entry.line)
            files.append(_locate(store, list_name, entry))
    if not files:
        raise InputError("names no launches.", store.root / list_names[0], 1)
    if len(texts) > 1:
        notice(f"note: {path} has {len(texts)} kernel lists (contexts or ranks), taken one after another.")
    return Workload(path, files)
