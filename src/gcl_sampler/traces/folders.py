"""One interface to a directory and a tar archive, so that the same code finds traces in both."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.archive import Archive, Member, leaves_archive
from gcl_sampler.traces.kernel_list import is_trace_name, read_list, uncompressed_name
from gcl_sampler.traces.reduced_list import parse_name
from gcl_sampler.traces.status import Status, parse_status, read_status, status_name
from gcl_sampler.traces.storage import DiskFile, TraceFile, read_errors_about


class Folder(Protocol):
    """Names are relative to `root`, with `/` between their parts. The top directory's name is empty."""

    root: Path

    def names_in(self, directory: str) -> Iterable[str]:
        """The base names of what the directory holds."""

    def below(self, directory: str) -> Iterable[str]:
        """The directories directly below this one in which traces should be looked for."""

    def list_text(self, name: str) -> str: ...

    def status(self, directory: str) -> Status | None:
        """What our tracer said of its work in this directory, if it worked there."""

    def find(self, name: str) -> TraceFile | None: ...

    def why_missing(self, name: str) -> str:
        """A clause that can follow the name, for a file that `find` did not find."""


class DirectoryFolder:
    _MAX_DEPTH = 3

    def __init__(self, root: Path) -> None:
        self.root = root

    def names_in(self, directory: str) -> Iterable[str]:
        return [entry.name for entry in self._entries(directory)]

    def below(self, directory: str) -> Iterable[str]:
        if len(Path(directory).parts) >= self._MAX_DEPTH:
            return []
        return [posixpath.join(directory, one.name) for one in self._entries(directory) if _is_searched(one)]

    def _entries(self, directory: str) -> list[os.DirEntry[str]]:
        # Only the directory that the user named has to be readable.
        with (
            suppress(OSError) if directory else read_errors_about(self.root),
            os.scandir(self.root / directory) as found,
        ):
            return list(found)
        return []

    def status(self, directory: str) -> Status | None:
        return read_status(self.root / directory)

    def list_text(self, name: str) -> str:
        path = self.root / name
        with read_errors_about(path):
            if not path.is_file():
                raise InputError("is not a regular file.", path)
            with path.open("rb") as file:
                return read_list(file, path, path.stat().st_size)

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


def _is_searched(entry: os.DirEntry[str]) -> bool:
    with suppress(OSError):
        return entry.is_dir() and not entry.name.startswith(".")
    return False


class ArchiveFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._archive = Archive(root)
        index = self._archive.index
        if index.cut_short and not index.lists:
            raise InputError("the archive is cut short or damaged, before any kernel list.", root)
        if index.cut_short:
            notice(f"warning: {root} is cut short or damaged. Only the members before that place count.")
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._below: defaultdict[str, set[str]] = defaultdict(set)
        for directory, name in map(posixpath.split, index.members):
            self._names[directory].append(name)
        for directory in self._names:
            while directory and directory not in self._below[parent := posixpath.dirname(directory)]:
                self._below[parent].add(directory)
                directory = parent

    def names_in(self, directory: str) -> Iterable[str]:
        return self._names.get(directory, ())

    def below(self, directory: str) -> Iterable[str]:
        return self._below.get(directory, ())

    def list_text(self, name: str) -> str:
        if name not in self._archive.index.lists:
            raise InputError("is a link to a file that is no kernel list.", self.root / name)
        return self._archive.index.lists[name]

    def status(self, directory: str) -> Status | None:
        text = self._archive.index.statuses.get(status_name(directory), "")
        return parse_status(text, self.root / directory)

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


def open_folder(path: Path) -> Folder:
    return DirectoryFolder(path) if path.is_dir() else ArchiveFolder(path)


def traces_in(folder: Folder, directory: str) -> list[str]:
    """The base names of a program's traces in the directory. A plan's samples and primers do not count."""
    # macOS keeps a file's attributes in a hidden twin, which has a trace's name too.
    names = (name for name in folder.names_in(directory) if not name.startswith("."))
    return [name for name in names if is_trace_name(name) and not parse_name(uncompressed_name(name))]
