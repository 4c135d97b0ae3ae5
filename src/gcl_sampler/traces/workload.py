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
from threading import Event
from typing import Protocol, TypeVar

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.archive import Archive, Member, is_archive, leaves_archive
from gcl_sampler.traces.kernel_list import (
    COMPRESSION_SUFFIXES,
    Entry,
    choose_lists,
    is_list_name,
    is_trace_name,
    list_entries,
    read_list,
    uncompressed_name,
)
from gcl_sampler.traces.storage import DiskFile, MissingFile, TraceFile, abandoned, reading

Result = TypeVar("Result")

_CONTEXT = re.compile(r"ctx_(0x[0-9a-fA-F]+)[^/]*$")
_MAX_LIST_DEPTH = 3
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
            stop = Event()
            pool = executor or stack.enter_context(
                ThreadPoolExecutor(workers, initializer=abandoned.set, initargs=(stop,))
            )
            stack.callback(stop.set)
            stack.callback(lambda: [future.cancel() for future in running])
            for batch in _batches(launches, batch_launches):
                running.append(pool.submit(_apply, function, batch))
                # A member too large to take out has a compressed archive to itself until it is done.
                last = batch[-1].file
                limit = 0 if isinstance(last, Member) and last.archive.index.compressed else 3 * workers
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
    def names_in(self, directory: str) -> Iterable[str]: ...
    def find(self, name: str) -> TraceFile | None: ...
    def why_missing(self, name: str) -> str: ...


def _entries(directory: Path, required: bool = False) -> list[os.DirEntry[str]]:
    with reading(directory) if required else suppress(OSError), os.scandir(directory) as entries:
        return list(entries)
    return []


def _is_open_directory(entry: os.DirEntry[str]) -> bool:
    with suppress(OSError):
        return entry.is_dir() and not entry.name.startswith(".")
    return False


def _is_plan(entries: list[os.DirEntry[str]]) -> bool:
    """A plan's directory has a kernel list too, but no traces beside it."""
    names = [entry.name for entry in entries]
    return "plan.json" in names and not any(map(is_trace_name, names))


class _DirectoryStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def list_names(self) -> Iterable[str]:
        names: list[str] = []
        directories = [self.root]
        for _ in range(_MAX_LIST_DEPTH + 1):
            below: list[Path] = []
            for directory in directories:
                entries = _entries(directory, required=directory is self.root)
                if directory is not self.root and _is_plan(entries):
                    continue
                lists = [Path(entry.path) for entry in entries if is_list_name(entry.name)]
                names += [path.relative_to(self.root).as_posix() for path in lists]
                below += [] if lists else [Path(entry.path) for entry in entries if _is_open_directory(entry)]
            directories = below
        return names

    def list_text(self, name: str) -> str:
        path = self.root / name
        with reading(path):
            if not path.is_file():
                raise InputError("is not a regular file.", path)
            with path.open("rb") as file:
                return read_list(file, path, path.stat().st_size)

    def names_in(self, directory: str) -> Iterable[str]:
        return (entry.name for entry in _entries(self.root / directory))

    def find(self, name: str) -> TraceFile | None:
        path = self.root / name
        return DiskFile(path) if os.path.isfile(path) else None  # noqa: PTH113  Path.is_file raises on long names

    def why_missing(self, name: str) -> str:
        path = self.root / name
        try:
            path.stat()
        except FileNotFoundError:
            return "a link to a file that does not exist" if path.is_symlink() else "which does not exist"
        except OSError as error:
            return f"which cannot be read: {error.strerror}"
        return "which is not a regular file"


class _ArchiveStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._archive = Archive(root)
        if self._archive.index.cut_short and not self._archive.index.lists:
            raise InputError("the archive is cut short or damaged, before any kernel list.", root)
        if self._archive.index.cut_short:
            notice(f"warning: {root} is cut short or damaged. Only the members before that place count.")

    def list_names(self) -> Iterable[str]:
        return self._archive.index.lists

    def list_text(self, name: str) -> str:
        return self._archive.index.lists[name]

    def names_in(self, directory: str) -> Iterable[str]:
        places = map(posixpath.split, self._archive.index.members)
        return (name for parent, name in places if parent == directory)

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
    plain = uncompressed_name(name)
    for other in (plain, *(plain + suffix for suffix in COMPRESSION_SUFFIXES)):
        if not entry.cut and (file := store.find(other)):
            return file
    shown = entry.file_name[:200]
    cause = f"the list is cut short in the middle of a name, {shown!r}." if entry.cut else None
    reason = InputError(
        cause or f"names {shown}, {store.why_missing(name)}.", store.root / list_name, entry.line
    )
    return MissingFile(f"{store.root}/{name}", reason)


def _listed_files(store: _Store, list_names: list[str]) -> list[TraceFile]:
    # The first context's grouped list may stand under both its names.
    texts = {(posixpath.dirname(name), store.list_text(name)): name for name in list_names}
    files = [
        _locate(store, list_name, entry)
        for (_, text), list_name in texts.items()
        for entry in list_entries(text, str(store.root / list_name))
    ]
    if not files:
        raise InputError("names no launches.", store.root / list_names[0], 1)
    if len(texts) > 1:
        notice(
            f"note: {store.root} has {len(texts)} kernel lists (contexts or ranks), taken one after another."
        )
    return files


def _note_unlisted(store: _Store, list_names: list[str], files: list[TraceFile]) -> None:
    """A list cut at a line's end, or one of several contexts left ungrouped, looks whole but for this."""
    listed = {posixpath.basename(file.name).partition(".")[0] for file in files}
    unlisted = {
        stem: posixpath.join(directory, name)
        for directory in set(map(posixpath.dirname, list_names))
        for name in store.names_in(directory)
        if (stem := name.partition(".")[0]) and stem not in listed and is_trace_name(name)
    }
    if unlisted:
        count = f"{len(unlisted):,} of its traces, such as {min(unlisted.values())}"
        notice(f"note: the kernel list of {store.root} leaves out {count}.")


def open_workload(path: Path | str) -> Workload:
    """Open a trace directory, a kernel list, a tar archive of one, or one trace. No trace is read yet."""
    path = Path(path)
    if not path.exists():
        raise InputError("does not exist.", path)
    # That module builds a Workload, so it cannot be imported first.
    from gcl_sampler.traces.hyfiss import is_hyfiss, open_hyfiss

    if is_hyfiss(path):
        return open_hyfiss(path)
    if not path.is_dir() and not path.is_file():
        raise InputError("is a pipe or a device, but traces are read in place.", path)
    if path.is_file() and is_trace_name(path.name):
        return Workload(path, [DiskFile(path)])
    if path.is_file() and not is_archive(path):
        return Workload(path, _listed_files(_DirectoryStore(path.parent), [path.name]))
    store = _DirectoryStore(path) if path.is_dir() else _ArchiveStore(path)
    list_names = choose_lists(store.list_names(), path)
    files = _listed_files(store, list_names)
    _note_unlisted(store, list_names, files)
    return Workload(path, files)
