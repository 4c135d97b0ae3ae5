"""Where a launch's text comes from: a file or an archive's member, plain or compressed."""

import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import zstandard

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import CHUNK_BYTES
from gcl_sampler.traces.tracez import tracez_chunks

DECODING_ERRORS = (EOFError, lzma.LZMAError, zlib.error, zstandard.ZstdError, gzip.BadGzipFile)
_ZSTD_INPUT_BYTES = 1 << 10  # zstd can inflate 32,000-fold, and its decoder takes no output limit


class TraceFile(Protocol):
    """One launch's trace, whatever holds it."""

    @property
    def name(self) -> str:
        """How messages name it."""

    def identity(self) -> str:
        """Changes whenever the content may have changed, and costs no reading."""

    def chunks(self) -> Iterator[bytes]:
        """The trace as Accel-Sim text."""


class _ZstdReader(io.RawIOBase):
    """zstandard's own reader takes a cut frame for a normal end."""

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
def reading(name: str | Path) -> Iterator[None]:
    """Turn the failures of reading and decompressing into messages about `name`."""
    try:
        yield
    except EOFError:
        raise InputError("the compressed data ends early: the file is cut short.", name) from None
    except DECODING_ERRORS as error:
        raise InputError(f"the compressed data is damaged: {error}.", name) from None
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}.", name) from None


def text_chunks(open_stored: Callable[[], io.BufferedReader], name: str) -> Iterator[bytes]:
    with reading(name), open_stored() as stored:
        file = decompressed(stored)
        if name.lower().endswith(".tracez"):
            yield from tracez_chunks(file, name)
        else:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk


def path_identity(path: Path) -> str:
    with reading(path):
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
