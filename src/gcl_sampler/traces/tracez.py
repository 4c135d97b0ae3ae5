"""`.tracez`: a text header, each warp's records in zstd frames, and an index of blocks at the end."""

import io
import shutil
import struct
import tempfile
from collections.abc import Iterator
from typing import IO

import zstandard

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import CHUNK_BYTES

MAX_HEADER_BYTES = 1 << 22
_MAX_PART_BYTES = 1 << 26
_MAX_BLOCK_WARPS = 64


class _Fields:
    """Little-endian fields from one part of the file, at a position of its own."""

    def __init__(self, file: IO[bytes], name: str, position: int, end: int) -> None:
        self._file, self._name, self.position, self._end = file, name, position, end

    def damaged(self, cause: str) -> InputError:
        return InputError(
            f"at byte {self.position:,}, {cause}: the file is cut short or damaged.", self._name
        )

    def take(self, size: int) -> bytes:
        if self.position + size > self._end or size > _MAX_PART_BYTES:
            raise self.damaged(f"a part of {size:,} bytes does not fit")
        self._file.seek(self.position)
        self.position += size
        return self._file.read(size)

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))


def tracez_chunks(file: IO[bytes], name: str, seekable: bool = True) -> Iterator[bytes]:
    """The trace as grouped text. A file in which seeking is impossible or slow is copied first."""
    if not seekable:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield from tracez_chunks(copy, name)
        return
    gathered = bytearray()
    for piece in _pieces(file, name):
        gathered += piece
        if len(gathered) >= CHUNK_BYTES:
            yield bytes(gathered)
            gathered.clear()
    yield bytes(gathered)


def _pieces(file: IO[bytes], name: str) -> Iterator[bytes]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    header, terminator, _ = file.read(MAX_HEADER_BYTES).partition(b"\0")
    if not terminator or size < len(header) + 21:
        raise InputError("has no header and index: it is cut short, or not a .tracez file.", name, 1)
    yield header + b"\n"

    footer = _Fields(file, name, size - 8, size)
    (index_offset,) = footer.numbers("Q")
    if not len(header) < index_offset <= size - 12:
        raise footer.damaged("the last bytes do not point at an index")
    body = _Fields(file, name, len(header) + 1, index_offset)
    dictionary = body.take(body.numbers("II")[0])
    decompressor = zstandard.ZstdDecompressor(
        zstandard.ZstdCompressionDict(dictionary) if dictionary else None
    )

    index = _Fields(file, name, index_offset, size - 8)
    for _ in range(index.numbers("I")[0]):
        *place, warps = index.numbers("11I")
        if warps > _MAX_BLOCK_WARPS:
            raise index.damaged(f"the index gives a block {warps:,} warps")
        yield (
            b"#BEGIN_TB\nthread block = %d,%d,%d\n"
            b"cluster id = %d,%d,%d\ncluster cta = %d,%d,%d\ncluster rank = %d\n" % tuple(place)
        )
        for warp in range(warps):
            records, frames, body.position = index.numbers("IIQ")
            index.take(4 * frames)
            if body.numbers("II") != (records, frames):
                raise body.damaged("a warp disagrees with the index")
            yield b"warp = %d\ninsts = %d\n" % (warp, records)
            for _ in range(frames):
                with decompressor.stream_reader(body.take(body.numbers("I")[0])) as frame:
                    yield from iter(lambda: frame.read(1 << 17), b"")
                yield b"\n"
        yield b"#END_TB\n"
