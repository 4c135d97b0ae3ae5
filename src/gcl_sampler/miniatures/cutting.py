"""Write the instructions that ran between two moments of a launch as a trace of their own.

Records are copied as text, so every field of every tracer version survives.
"""

import re
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.simulation.builtin.course import Snapshot
from gcl_sampler.traces import Header, Launch, read_header

_CHUNK_BYTES = 1 << 20
# The index has the place of every so many records of a warp.
_INDEX_STRIDE = 64
_BLOCK_START = b"#BEGIN_TB"
_WARP_START = b"warp = "
_WARP_LENGTH = re.compile(rb"\ninsts = *(\d+)")
_SPIN_MARKER = b"0000 ffffffff 0 REPLAY_"
_IDLE_EXIT = b" 00000000 0 EXIT"
_COORDINATES = re.compile(rb"thread block = .*")
_OPEN_GROUPS = re.compile(rb" DEPBAR\S* \d+(?: U?R\d+)* 0(?: (\d+))?")


@dataclass(frozen=True, eq=False)
class _IndexedWarp:
    """`offsets` has the file offset of every `_INDEX_STRIDE`-th record, and then of the warp's end.

    `exits` has the records by which lanes leave, with their positions in the warp.
    """

    number: int
    length: int
    offsets: NDArray[np.int64]
    exits: list[tuple[int, bytes]]

    @classmethod
    def parse(cls, text: bytes, offset: int) -> "_IndexedWarp":
        """`text` starts at the line `warp = N`, which lies at `offset` in the file."""
        declared = _WARP_LENGTH.search(text)
        assert declared is not None, "a staged trace gives each warp's length"
        end = text.find(b"#") if b"#" in text else len(text)
        newlines = np.flatnonzero(np.frombuffer(text, np.uint8, end) == ord("\n"))
        edges = newlines[newlines >= declared.end()] + 1
        starts = edges[:-1][np.diff(edges) > 1]
        if len(starts) != int(declared[1]) or _SPIN_MARKER in text:
            starts = starts[np.array([_is_record(_line_at(text, start)) for start in starts], bool)]
        exits = [(place, _line_at(text, place)) for place in _places(text, b" EXIT")]
        return cls(
            int(text[len(_WARP_START) : declared.start()]),
            len(starts),
            offset + np.append(starts[::_INDEX_STRIDE], end),
            [(int(starts.searchsorted(place)) - 1, line) for place, line in exits if _IDLE_EXIT not in line],
        )

    def cut(self, source: BinaryIO, first: int, limit: int) -> list[bytes]:
        """The records from `first` up to `limit`. Every lane must exit, so exits outside them stay too."""
        before = [line for position, line in self.exits if position < first]
        after = [line for position, line in self.exits if position >= limit]
        kept = [*before, *_without_early_waits(self._read(source, first, limit)), *after]
        return kept or self._read(source, max(0, self.length - 1), self.length)

    def _read(self, source: BinaryIO, first: int, limit: int) -> list[bytes]:
        start, end = self.offsets[[first // _INDEX_STRIDE, -(-limit // _INDEX_STRIDE)]].tolist()
        source.seek(start)
        records = list(filter(_is_record, source.read(end - start).splitlines(keepends=True)))
        return records[first % _INDEX_STRIDE :][: limit - first]


@dataclass(frozen=True, eq=False)
class IndexedTrace:
    """A staged trace: plain, grouped text. Block number `turn` starts at byte `block_offsets[turn]`.

    A block's warps are indexed when a window first cuts it, so later windows read only what they keep.
    """

    path: Path
    header: Header
    block_offsets: NDArray[np.int64]
    _warps: dict[int, list[_IndexedWarp]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "IndexedTrace":
        offsets, start = array("q"), 0
        with path.open("rb") as file:
            for chunk in _chunks(file):
                # A search for one byte is many times faster than one for a word.
                signs = _places(chunk, _BLOCK_START[:1])
                offsets.extend(start + place for place in signs if chunk.startswith(_BLOCK_START, place))
                start += len(chunk)
        header = read_header(Launch.from_file(path))
        # The kernel's name could hold anything, so the blocks are counted from the end.
        return cls(path, header, np.array([*offsets[-header.block_count :], start], np.int64))

    @cached_property
    def warp_instructions(self) -> int:
        with self.path.open("rb") as file:
            file.seek(self.block_offsets[0])
            return sum(map(_declared_instructions, _chunks(file)))

    def write_window(self, start: Snapshot, end: Snapshot, path: Path, extra: Mapping[str, str]) -> int:
        """Write the miniature, with `extra` in its header, and return its number of warp instructions."""
        firsts = dict(zip(start.resident[:, 0].tolist(), start.positions.tolist(), strict=True))
        limits = dict(zip(end.resident[:, 0].tolist(), end.positions.tolist(), strict=True))
        turns = [*_in_dealing_order(start), *range(start.blocks_dealt, end.blocks_dealt)]
        header = replace(self.header, kernel_id=1, extra={**self.header.extra, **extra})
        has_new_grid = len(turns) < header.block_count or len(start.resident) > 0
        header = replace(header, grid=(len(turns), 1, 1)) if has_new_grid else header
        written = 0
        with self.path.open("rb") as source, path.open("wb") as target:
            target.write(header.text().encode())
            for number, turn in enumerate(turns):
                if turn in firsts or turn in limits:
                    pieces = self._cut_block(source, turn, firsts.get(turn), limits.get(turn))
                else:
                    pieces = self._block_chunks(source, turn)
                for place, piece in enumerate(pieces):
                    renumbers = has_new_grid and place == 0
                    coordinates = b"thread block = %d,0,0" % number
                    target.write(_COORDINATES.sub(coordinates, piece, 1) if renumbers else piece)
                    written += _declared_instructions(piece)
        return written

    def _block_chunks(self, source: BinaryIO, turn: int) -> Iterator[bytes]:
        start, end = self.block_offsets[turn : turn + 2].tolist()
        source.seek(start)
        return _chunks(source, end)

    def _cut_block(
        self, source: BinaryIO, turn: int, firsts: list[int] | None, limits: list[int] | None
    ) -> Iterator[bytes]:
        """The block's opening lines, and then each warp. Without `firsts` or `limits`, that side is whole."""
        if turn not in self._warps:
            self._warps[turn] = list(self._index_block(source, turn))
        yield next(self._block_chunks(source, turn)).partition(_WARP_START)[0].partition(b"#END_TB")[0]
        for warp in self._warps[turn]:
            first = firsts[warp.number] if firsts else 0
            kept = warp.cut(source, first, limits[warp.number] if limits else warp.length)
            yield b"warp = %d\ninsts = %d\n%s\n" % (warp.number, len(kept), b"".join(kept))
        yield b"#END_TB\n\n"

    def _index_block(self, source: BinaryIO, turn: int) -> Iterator[_IndexedWarp]:
        """Only one warp's text is in memory at a time."""
        edges, offset = [], int(self.block_offsets[turn])
        for chunk in self._block_chunks(source, turn):
            letters = _places(chunk, _WARP_START[:1])
            edges += [offset + place for place in letters if chunk.startswith(_WARP_START, place)]
            offset += len(chunk)
        for start, end in pairwise([*edges, offset]):
            source.seek(start)
            yield _IndexedWarp.parse(source.read(end - start), start)


def _chunks(file: BinaryIO, end: int = 1 << 62) -> Iterator[bytes]:
    """Whole lines, from the file's position to the start of a line at `end`."""
    while chunk := file.read(min(_CHUNK_BYTES, end - file.tell())):
        yield chunk if chunk.endswith(b"\n") else chunk + file.readline()


def _places(text: bytes, wanted: bytes) -> Iterator[int]:
    place = -1
    while (place := text.find(wanted, place + 1)) >= 0:
        yield place


def _in_dealing_order(snapshot: Snapshot) -> list[int]:
    """The resident blocks, in an order in which dealing them round the SMs puts the same ones together."""
    by_sm: dict[int, list[int]] = {}
    for turn, sm in sorted(snapshot.resident.tolist()):
        by_sm.setdefault(sm, []).append(turn)
    hands = [turns for _, turns in sorted(by_sm.items(), key=lambda hand: (-len(hand[1]), hand[0]))]
    rounds = range(max(map(len, hands), default=0))
    return [turns[place] for place in rounds for turns in hands if place < len(turns)]


def _declared_instructions(lines: bytes) -> int:
    return sum(map(int, _WARP_LENGTH.findall(b"\n" + lines)))


def _line_at(text: bytes, place: int) -> bytes:
    return text[text.rfind(b"\n", 0, place) + 1 : text.index(b"\n", place) + 1]


def _is_record(line: bytes) -> bool:
    """A cut warp loses its spin-lock markers: they are no instructions, and half of a pair would mislead."""
    return not (line.isspace() or line.startswith(_SPIN_MARKER))


def _without_early_waits(records: list[bytes]) -> list[bytes]:
    """A wait for all but the last n groups of copies needs n groups, which a cut may have removed."""
    if b" DEPBAR" not in b"".join(records):
        return records
    kept, groups = [], 0
    for record in records:
        groups += b" LDGDEPBAR" in record
        wait = _OPEN_GROUPS.search(record)
        if wait is None or int(wait[1] or 0) <= groups:
            kept.append(record)
    return kept
