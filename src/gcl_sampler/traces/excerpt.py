"""Copy some of a launch's records as text, so that fields which `Records` does not hold survive."""

import dataclasses
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.support.files import atomic_write
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.reading import TraceText, grouped_text

_WARP_LENGTH = b"insts = "
_MARKER = b"0000 ffffffff 0 REPLAY_"
_HIGH_ADDRESS_DIGITS = re.compile(rb"(?<= 0x)[0-9a-fA-F]+(?=[0-9a-fA-F]{8} )")


class Fate(IntEnum):
    DROPPED = 0
    KEPT = 1
    LOWERED = 2  # kept, with only the low 32 bits of its addresses


def write_excerpt(
    path: Path, launch: Launch, fates: Iterable[NDArray[np.uint8]], extra: Mapping[str, str]
) -> None:
    """Write a grouped trace of launch id 1, with `extra` added to its header.

    `fates` holds a `Fate` for each record of `read_records(launch)`, in batches of any size.
    """
    pieces = grouped_text(launch)
    header = TraceText([next(pieces)], launch.file.name).header
    header = dataclasses.replace(header, kernel_id=1, extra={**header.extra, **extra})
    lines, remaining = _lines(pieces), chain.from_iterable(batch.tobytes() for batch in fates)
    with atomic_write(path, "wb") as file:
        file.write(header.text().encode())
        for line in lines:
            if line.startswith(_WARP_LENGTH):
                kept = _kept(list(islice(lines, int(line[len(_WARP_LENGTH) :]))), remaining)
                file.writelines([b"%s%d\n" % (_WARP_LENGTH, len(kept)), *kept])
            else:
                file.write(line)


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each piece of `grouped_text` ends with a whole line."""
    return chain.from_iterable(map(io.BytesIO, pieces))


def _kept(lines: list[bytes], remaining: Iterator[int]) -> list[bytes]:
    """Of one warp's lines, those to write. It takes the warp's fates from `remaining`."""
    if _MARKER in b"".join(lines):
        # Spin-lock markers are not among the records that were read, and so have no fate.
        fates = bytes(Fate.KEPT if line.startswith(_MARKER) else next(remaining) for line in lines)
    else:
        fates = bytes(islice(remaining, len(lines)))
    return [
        _HIGH_ADDRESS_DIGITS.sub(b"", line) if fate == Fate.LOWERED else line
        for line, fate in zip(compress(lines, fates), filter(None, fates), strict=True)
    ]
