"""Where a launch's text comes from: a file or an archive's member, plain or compressed."""

import bz2
import errno
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO, Any, Protocol

import zstandard

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import CHUNK_BYTES
from gcl_sampler.traces.tracez import tracez_chunks

DECODING_ERRORS = (EOFError, lzma.LZMAError, zlib.error, zstandard.ZstdError, gzip.BadGzipFile)
_ZSTD_INPUT_BYTES = 1 << 10  # zstd can inflate 32,000-fold, and its decoder takes no output limit
_TRACEZ_NAME = re.compile(r"\.tracez(\.\w+)?$", re.IGNORECASE)
# These say nothing of the trace, so they must not get a launch skipped as damaged.
_MACHINE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM)

# Set once nobody waits for this thread's reading, so that an interrupt need not sit out a huge launch.
abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


class TraceFile(Protocol):
    """One launch's trace, whatever holds it."""

    @property
    def name(self) -> str:
        """The name by which messages refer to the trace."""

    def identity(self) -> str:
        """Text that changes whenever the content may have changed. Making it reads no content."""

    def chunks(self) -> Iterator[bytes]:
        """The trace as Accel-Sim text."""


class _ZstdReader(io.RawIOBase):
    """Reads zstd data and notices a cut frame, which zstandard's own reader takes for a normal end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._decoder: Any = None
        self._input = b""
        self._output = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._output:
            data = self._input or self._file.read(_ZSTD_INPUT_BYTES)
            between_frames = self._decoder is None or self._decoder.eof
            if not data:
                if between_frames:
                    return 0
                raise EOFError
            if between_frames:
                self._decoder = zstandard.ZstdDecompressor().decompressobj()
            self._output = memoryview(self._decoder.decompress(data))
            self._input = self._decoder.unused_data
        size = min(len(buffer), len(self._output))
        buffer[:size] = self._output[:size]
        self._output = self._output[size:]
        return size


_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\xfd7zXZ\0": lzma.LZMAFile,
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(_ZstdReader(file)),
    b"\x50\x2a\x4d\x18": lambda file: io.BufferedReader(_ZstdReader(file)),  # as pzstd starts
    b"BZh": bz2.BZ2File,
}


def decompressed(file: io.BufferedReader) -> IO[bytes]:
    """The file itself, or a reader of its content. The first bytes decide, since names can be wrong."""
    start = file.peek(8)
    for magic, decompressor in _DECOMPRESSORS.items():
        if start.startswith(magic):
            reader: IO[bytes] = decompressor(file)
            return reader
    return file


@contextmanager
def read_errors_about(name: str | Path) -> Iterator[None]:
    """Turn the failures of reading and decompressing into messages about `name`."""
    try:
        yield
    except EOFError:
        raise InputError("the data ends early: the file is cut short.", name) from None
    except DECODING_ERRORS as error:
        raise InputError(f"the compressed data is damaged: {error}.", name) from None
    except OSError as error:
        if error.errno in _MACHINE_FAILURES:
            raise
        raise InputError(f"cannot read: {error.strerror or error}.", name) from None


def _decompressed_chunks(file: Any) -> Iterator[bytes]:
    """Yield the content. What precedes a cut is yielded too, so that the message names the right line."""
    pieces, size = [], 0
    try:
        while piece := file.read1(CHUNK_BYTES):
            pieces.append(piece)
            size += len(piece)
            if size >= CHUNK_BYTES:
                yield b"".join(pieces)
                pieces, size = [], 0
    except EOFError:
        yield b"".join(pieces)
        raise
    yield b"".join(pieces)


def text_chunks(open_stored: Callable[[], io.BufferedReader], name: str) -> Iterator[bytes]:
    with read_errors_about(name), open_stored() as stored:
        file = decompressed(stored)
        if _TRACEZ_NAME.search(name):
            chunks = tracez_chunks(file, name, seekable=file is stored and stored.seekable())
        elif file is stored:
            chunks = iter(lambda: stored.read(CHUNK_BYTES), b"")
        else:
            chunks = _decompressed_chunks(file)
        for chunk in chunks:
            if (event := abandoned.get()) and event.is_set():
                raise CancelledError
            yield chunk


def path_identity(path: Path) -> str:
    with read_errors_about(path):
        status = path.stat()
    # The change time catches an edit that restored the modification time.
    return f"{path.absolute()}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


@dataclass(frozen=True)
class DiskFile:
    path: Path

    @property
    def name(self) -> str:
        return str(self.path)

    def identity(self) -> str:
        return path_identity(self.path)

    def chunks(self) -> Iterator[bytes]:
        return text_chunks(lambda: self.path.open("rb"), self.name)


@dataclass(frozen=True)
class MemoryFile:
    """A member already taken out of its archive."""

    name: str
    stored_identity: str
    data: bytes

    def identity(self) -> str:
        return self.stored_identity

    def chunks(self) -> Iterator[bytes]:
        return text_chunks(lambda: io.BufferedReader(io.BytesIO(self.data)), self.name)


@dataclass(frozen=True)
class MissingFile:
    """A launch that the kernel list names and that cannot be read. Any use of it raises the reason."""

    name: str
    reason: InputError

    def identity(self) -> str:
        raise self.reason

    def chunks(self) -> Iterator[bytes]:
        raise self.reason
