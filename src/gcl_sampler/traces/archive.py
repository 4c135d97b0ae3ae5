"""Tar archives, read in place: nothing is ever unpacked to disk."""

import io
import json
import posixpath
import tarfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import CHUNK_BYTES, decode_text, text_digest
from gcl_sampler.support.store import open_store
from gcl_sampler.traces.kernel_list import MAX_LIST_BYTES, is_list_name, read_list
from gcl_sampler.traces.status import MAX_STATUS_BYTES, STATUS_FILE, starts_like_status
from gcl_sampler.traces.storage import (
    DECODING_ERRORS,
    MemoryFile,
    decompressed,
    path_identity,
    read_errors_about,
    text_chunks,
)

_INDEX_VERSION = 3
_END_OF_ARCHIVE = bytes(tarfile.BLOCKSIZE)


def is_archive(path: Path) -> bool:
    with read_errors_about(path), path.open("rb") as file:
        return decompressed(file).read(262)[257:] == b"ustar"


def leaves_archive(name: str) -> bool:
    return posixpath.isabs(name) or posixpath.normpath(name).split("/")[0] == ".."


class _Stream:
    """The archive's uncompressed bytes. Going back in a compressed one means starting again."""

    def __init__(self, path: Path) -> None:
        self._stored = path.open("rb")
        self._file: IO[bytes] = decompressed(self._stored)
        self.compressed = self._file is not self._stored
        self._position = 0
        self.read_end_marker = False

    def __del__(self) -> None:
        if hasattr(self, "_stored"):
            self._stored.close()

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if not self.compressed:
            self._position = self._file.seek(position)
        elif position < self._position:
            self._position = self._stored.seek(0)
            self._file = decompressed(self._stored)
        while self._position < position and self.read(min(position - self._position, CHUNK_BYTES)):
            pass

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_LIST_BYTES:
            raise ValueError("a member's header gives an impossible size")
        data = self._file.read(size)
        self._position += len(data)
        self.read_end_marker = data == _END_OF_ARCHIVE
        return data


@dataclass
class _Index:
    """What one pass over an archive finds, by member name."""

    members: dict[str, tuple[int, int]] = field(default_factory=dict)  # offset and size
    lists: dict[str, str] = field(default_factory=dict)  # the text of the kernel lists
    statuses: dict[str, str] = field(default_factory=dict)  # the text of our tracer's status files
    compressed: bool = False
    cut_short: bool = False


def _read_index(path: Path) -> _Index:
    stream: Any = _Stream(path)
    index, links = _Index(compressed=stream.compressed), {}
    try:
        tar = tarfile.TarFile(fileobj=stream)
        while member := tar.next():
            name = posixpath.normpath(member.name)
            target = posixpath.join(posixpath.dirname(name) if member.issym() else "", member.linkname)
            if leaves_archive(name) or (member.linkname and leaves_archive(target)):
                raise InputError(f"its member {member.name[:200]!r} points outside the archive.", path)
            if member.size < 0:
                raise ValueError("a member's header gives an impossible size")
            if member.issym() or member.islnk():
                links[name] = posixpath.normpath(target)
            elif member.isfile() and not member.issparse():
                if is_list_name(posixpath.basename(name)):
                    if member.size > MAX_LIST_BYTES:
                        cause = f"is larger than the limit of {MAX_LIST_BYTES >> 20} MiB for a kernel list."
                        raise InputError(cause, f"{path}/{name}")
                    data = stream.read(member.size)
                    if len(data) < member.size:
                        raise EOFError
                    index.lists[name] = read_list(io.BufferedReader(io.BytesIO(data)), f"{path}/{name}")
                elif (
                    posixpath.basename(name) == STATUS_FILE
                    and member.size <= MAX_STATUS_BYTES
                    and starts_like_status(data := stream.read(member.size))
                ):
                    index.statuses[name] = decode_text(data, f"{path}/{name}")
                index.members[name] = (member.offset_data, member.size)
            # tarfile would keep every member, a gigabyte for a million of them.
            tar.members.clear()  # type: ignore[attr-defined]
        # tarfile takes a cut or damaged header for the end.
        index.cut_short = not stream.read_end_marker
        # The checksum of compressed data comes last, and shows damage anywhere before it.
        stream.seek(stream.tell() + CHUNK_BYTES)
    except (EOFError, tarfile.ReadError) as error:
        if isinstance(error.__context__, DECODING_ERRORS) and not isinstance(error.__context__, EOFError):
            raise error.__context__ from None
        index.cut_short = True
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"the archive is damaged: {error}.", path) from None
    for name, target in links.items():
        if target in index.members:
            index.members[name] = index.members[target]
        if target in index.lists and is_list_name(posixpath.basename(name)):
            index.lists[name] = index.lists[target]
    return index


class Archive:
    """An open tar archive. Listing a compressed one costs a pass over all of it, so the listing is cached."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity = path_identity(path)
        self._lock = threading.Lock()
        self._stream: _Stream | None = None
        self._last_read = (0, b"")
        key = text_digest(_INDEX_VERSION, self.identity)
        with open_store("archives", path.resolve()) as store:
            if cached := store.get(key):
                self.index = _Index(**json.loads(cached))
            else:
                with read_errors_about(path):
                    self.index = _read_index(path)
                store.put(key, json.dumps(vars(self.index)).encode())

    def __reduce__(self) -> tuple[type["Archive"], tuple[Path]]:
        return Archive, (self.path.absolute(),)

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            # A member that is listed or linked twice must not send a compressed archive back to its start.
            if (offset, size) == (self._last_read[0], len(self._last_read[1])):
                return self._last_read[1]
            stream, self._stream = self._stream or _Stream(self.path), None
            stream.seek(offset)
            data = stream.read(size)
            self._stream = stream  # kept only after a read that did not fail
            self._last_read = (offset, data)
        if len(data) < size:
            raise EOFError
        return data


@dataclass(frozen=True)
class Member:
    """A `TraceFile` in an archive. `offset` counts in the archive's uncompressed bytes."""

    archive: Archive
    name: str
    offset: int
    size: int

    def identity(self) -> str:
        return f"{self.archive.identity}:{self.offset}"

    def chunks(self) -> Iterator[bytes]:
        return text_chunks(lambda: io.BufferedReader(_MemberReader(self)), self.name)

    def in_memory(self) -> MemoryFile:
        with read_errors_about(self.name):
            return MemoryFile(self.name, self.identity(), self.archive.read(self.offset, self.size))


class _MemberReader(io.RawIOBase):
    def __init__(self, member: Member) -> None:
        self._member = member
        self._done = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._member.size - self._done)
        buffer[:size] = self._member.archive.read(self._member.offset + self._done, size)
        self._done += size
        return size
