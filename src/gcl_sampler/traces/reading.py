"""Stream a launch's text through the native scanner."""

import codecs
import dataclasses
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import xxhash

from gcl_sampler._native import _scan
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.traces.header import Header, parse_header
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.records import Instruction, Records
from gcl_sampler.traces.tracez import MAX_HEADER_BYTES

_REGROUP_MEMORY_BYTES = 128 << 20
_FIRST_VERSION_WITHOUT_PREFIX = 3
FIRST_HOPPER_VERSION = 90
# Settings, comments and blank lines, up to the first record or block.
_HEADER = re.compile(rb"(?:[ \t\r]*+(?:-[^\n]*+|#(?!BEGIN_TB)[^\n]*+)?\n)*+", re.IGNORECASE)
_PLAIN_HEADER = re.compile(r"(?:(?:-[a-z][a-z0-9_ ]* = [^\r\n]*|#traces[^\r\n]*)?\n)*+")
_GROUPED = re.compile(rb"\s*#")


def native_shape(header: Header) -> _scan.Shape:
    return _scan.Shape(
        header.grid,
        header.block_warps,
        header.line_info,
        header.one_sm,
        header.shared_base,
        header.local_base,
    )


class TraceText:
    """A trace with its header read and its body still to come."""

    def __init__(self, chunks: Iterable[bytes], name: str) -> None:
        self._name = name
        self._chunks = iter(chunks)
        self._digest = xxhash.xxh3_128()
        self._start = b""
        self._body_at = self._read_to_body()
        text = self._start[: self._body_at].decode("utf-8-sig", errors="replace")
        lines = [line.strip() for line in text.split("\n")]
        self.header_lines = len(lines) - 1
        settings = [(number, line) for number, line in enumerate(lines, 1) if line.startswith("-")]
        if not settings:
            if self._start.startswith(b"version https://git-lfs"):
                raise InputError(
                    "is a Git LFS pointer, not the trace itself.", name, 1, "Run `git lfs pull`."
                )
            cause = "does not start with a trace's `-kernel name = …` header."
            raise InputError(cause if self._start.strip() else "is empty.", name, 1)
        self.header = parse_header(settings, name)
        self.grouped = bool(_GROUPED.match(self._start, self._body_at))
        comments = [number for number, line in enumerate(lines, 1) if line.startswith("#")]
        # A simulator reads settings up to the first comment, drops that line, and allows no other.
        self.plain_header = (
            self._start.startswith(b"-")
            and _PLAIN_HEADER.fullmatch(text) is not None
            and len(comments) == 1
            and comments[0] > settings[-1][0]
        )

    def _read_to_body(self) -> int:
        """Read chunks until the header has ended, and return the offset at which the body starts."""
        end = 0
        for chunk in self._chunks:
            self._start += chunk
            if self._start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError("is UTF-16 text.", self._name, 1, "Save it as UTF-8.")
            if b"\n" not in self._start and b"\r-" in self._start:
                raise InputError(
                    "ends its lines with bare carriage returns.", self._name, 1, "Use LF or CRLF."
                )
            if end == 0 and self._start.startswith(codecs.BOM_UTF8):
                end = len(codecs.BOM_UTF8)
            match = _HEADER.match(self._start, end)
            end = match.end() if match else end
            if self._start.find(b"\n", end) >= 0:
                break
            if len(self._start) > MAX_HEADER_BYTES:
                raise InputError("has a header or first line beyond the limit of 4 MiB.", self._name, 1)
        else:
            if self._start.startswith(b"-", end):
                raise InputError(
                    "the file ends in the middle of its header.", self._name, self._start.count(b"\n") + 1
                )
        return end

    @property
    def digest(self) -> str:
        """The digest of all the text that has been scanned."""
        return self._digest.hexdigest()

    def scan(self, reader: "_scan._Reader") -> Iterator[None]:
        """Feed the body to `reader` and finish it, pausing after each step for the caller to take output."""
        start = self._body_at
        try:
            for chunk in chain([self._start], self._chunks):
                self._digest.update(chunk)
                reader.feed(chunk, start)
                start = 0
                yield
            reader.finish()
        except _scan.Damage as damage:
            raise InputError(str(damage), self._name, reader.line) from None
        except InputError as error:
            raise InputError(error.cause, error.path, error.line or reader.line + 1, error.hint) from None
        yield


def open_text(launch: Launch) -> TraceText:
    return TraceText(launch.file.chunks(), launch.file.name)


def read_header(launch: Launch) -> Header:
    return open_text(launch).header


def _regrouped(text: TraceText) -> Iterator[bytes]:
    header = text.header
    # Records lose their prefix, which a simulator expects in the oldest version.
    version = max(header.tracer_version, _FIRST_VERSION_WITHOUT_PREFIX)
    yield dataclasses.replace(header, tracer_version=version).text().encode()
    # Simulators too old for cluster lines abort on them, but refuse such code anyway.
    keep_clusters = header.binary_version >= FIRST_HOPPER_VERSION
    with tempfile.TemporaryFile() as spill:
        regrouper = _scan.Regrouper(
            native_shape(header), text.header_lines, keep_clusters, spill.fileno(), _REGROUP_MEMORY_BYTES
        )
        for _ in text.scan(regrouper):
            yield from iter(regrouper.take, b"")


def grouped_text(launch: Launch) -> Iterator[bytes]:
    """The launch as a simulator takes it: the header in one piece, then grouped, repaired records."""
    return _regrouped(open_text(launch))


def write_grouped(launch: Launch, path: Path) -> None:
    with atomic_write(path, "wb") as file:
        file.writelines(grouped_text(launch))


def read_launch(launch: Launch) -> tuple[Header, Iterator[Records]]:
    """The header, and the records in batches of whole blocks with EXIT masks repaired."""
    text = open_text(launch)
    return text.header, _batches(text if text.grouped else TraceText(_regrouped(text), launch.file.name))


def read_records(launch: Launch) -> Iterator[Records]:
    return read_launch(launch)[1]


def _batches(text: TraceText) -> Iterator[Records]:
    collector = _scan.Collector(native_shape(text.header), text.header_lines)
    instructions: tuple[Instruction, ...] = ()
    for _ in text.scan(collector):
        for columns in collector.take():
            # The table only grows, so an index means the same in every later batch.
            instructions += tuple(map(Instruction._make, collector.instructions(len(instructions))))
            yield Records(instructions, *columns)
