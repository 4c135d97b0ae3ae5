"""Write the instructions that ran between two moments of a launch as a trace of their own.

Records are copied as text, so every field of every tracer version survives.
"""

import re
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.simulation.builtin.course import Snapshot
from gcl_sampler.traces import Header, Launch, read_header

_CHUNK_BYTES = 4 << 20
_BLOCK_START = b"#BEGIN_TB"
_WARP_START = b"\nwarp = "
_WARP_LENGTH = b"\ninsts = "
_MARKER = b"0000 ffffffff 0 REPLAY_"
_IDLE_EXIT = b" 00000000 0 EXIT"
_COORDINATES = re.compile(rb"thread block = .*")
_OPEN_GROUPS = re.compile(rb" DEPBAR\S* \d+(?: U?R\d+)* 0(?: (\d+))?")


@dataclass(frozen=True, eq=False)
class IndexedTrace:
    """A staged trace: plain, grouped text. Block number `turn` starts at byte `block_offsets[turn]`."""

    path: Path
    header: Header
    block_offsets: NDArray[np.int64]
    warp_instructions: int

    @classmethod
    def read(cls, path: Path) -> "IndexedTrace":
        offsets, instructions, start = array("q"), 0, 0
        with path.open("rb") as file:
            for chunk in _chunks(file):
                offsets.extend(start + place for place in _places(chunk, _BLOCK_START))
                for place in _places(chunk, _WARP_LENGTH[1:]):
                    count = chunk[place : chunk.index(b"\n", place)].partition(b"=")[2].strip()
                    instructions += int(count) if count.isdigit() else 0
                start += len(chunk)
        header = read_header(Launch.from_file(path))
        # The kernel's name could hold anything, so the blocks are counted from the end.
        block_offsets = np.array([*offsets[-header.block_count :], start], np.int64)
        return cls(path, header, block_offsets, instructions)

    def write_window(self, start: Snapshot, end: Snapshot, path: Path, extra: Mapping[str, str]) -> int:
        """Write the miniature, with `extra` in its header, and return its number of warp instructions."""
        firsts = dict(zip(start.resident[:, 0].tolist(), start.positions.tolist(), strict=True))
        limits = dict(zip(end.resident[:, 0].tolist(), end.positions.tolist(), strict=True))
        turns = [*_in_dealing_order(start), *range(start.blocks_dealt, end.blocks_dealt)]
        header = replace(self.header, kernel_id=1, extra={**self.header.extra, **extra})
        is_cut = len(turns) < header.block_count or len(start.resident) > 0
        header = replace(header, grid=(len(turns), 1, 1)) if is_cut else header
        written = 0
        with self.path.open("rb") as source, path.open("wb") as target:
            target.write(header.text().encode())
            for number, turn in enumerate(turns):
                pieces = self._pieces(source, turn)
                opening = next(pieces)
                target.write(
                    _COORDINATES.sub(b"thread block = %d,0,0" % number, opening) if is_cut else opening
                )
                for text in pieces:
                    warp, records = _parse_warp(text)
                    first = firsts[turn][warp] if turn in firsts else 0
                    kept = _kept(records, first, limits[turn][warp] if turn in limits else None)
                    target.write(b"\nwarp = %d\ninsts = %d\n%s" % (warp, kept.count(b"\n"), kept))
                    written += kept.count(b"\n")
                target.write(b"\n#END_TB\n\n")
        return written

    def _pieces(self, source: BinaryIO, turn: int) -> Iterator[bytes]:
        """A block's opening lines, and then the text of each warp. Only one warp is in memory at a time."""
        start, end = self.block_offsets[turn : turn + 2].tolist()
        source.seek(start)
        parts: list[bytes] = []
        for chunk in _chunks(source, end):
            first, *others = (b"\n" + chunk.removesuffix(b"\n")).split(_WARP_START)
            parts.append(first)
            for other in others:
                yield b"".join(parts).lstrip()
                parts = [other]
        yield b"".join(parts)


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


def _parse_warp(text: bytes) -> tuple[int, bytes]:
    """The warp's number and its records, each with its line end.

    Spin-lock markers are left out: they are no instructions, and half of a pair would mislead.
    """
    start = text.index(b"\n", text.index(_WARP_LENGTH) + 1) + 1
    (number, _, _, count), end = text[:start].split(), text.find(b"#", start)
    records = text[start : end if end >= 0 else None].rstrip(b"\n") + b"\n"
    if records.count(b"\n") != int(count) or _MARKER in records:
        lines = records.splitlines(keepends=True)
        records = b"".join(line for line in lines if line.strip() and not line.startswith(_MARKER))
    return int(number), records


def _kept(records: bytes, first: int, limit: int | None) -> bytes:
    """The records from `first` to `limit`, with those outside by which lanes exit, since every lane must."""
    starts = np.concatenate([[0], np.flatnonzero(np.frombuffer(records, np.uint8) == ord("\n")) + 1])
    start, end = starts[first], starts[-1 if limit is None else limit]
    kept = _exits(records[:start]) + _without_early_waits(records[start:end]) + _exits(records[end:])
    return kept or records[starts[-2] :]


def _exits(records: bytes) -> bytes:
    places = _places(records, b" EXIT")
    lines = (records[records.rfind(b"\n", 0, at) + 1 : records.index(b"\n", at) + 1] for at in places)
    return b"".join(line for line in lines if _IDLE_EXIT not in line)


def _without_early_waits(records: bytes) -> bytes:
    """A wait for all but the last n groups of copies needs n groups, which a cut may have removed."""
    if b" DEPBAR" not in records:
        return records
    kept, groups = [], 0
    for record in records.splitlines(keepends=True):
        groups += b" LDGDEPBAR" in record
        wait = _OPEN_GROUPS.search(record)
        if wait is None or int(wait[1] or 0) <= groups:
            kept.append(record)
    return b"".join(kept)
