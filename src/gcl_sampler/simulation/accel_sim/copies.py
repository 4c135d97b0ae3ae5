"""Fill Accel-Sim's L2 in no cycles, with `MemcpyHtoD` lines in its kernel list.

A copy makes its sectors valid and clean, in the order of the list, and evicts lines without writing them
back. It does not refresh a sector that is already there. Accel-Sim cuts a copy's address to 32 bits, but not
a kernel's, so the two meet only if the trace is moved below 4 GiB.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES, Footprint
from gcl_sampler.traces import Header, Launch, Records, read_launch, write_trace
from gcl_sampler.traces.reduced_list import COPY_COMMAND

# Addresses move by multiples of this. It is a multiple of 12, 16, 24 and 32 DRAM channels and of their rows,
# so lines that shared a slice, a set or a row still do.
MODULUS = 3 << 30
# The gigabyte above it holds no moved address, so its lines can take up room without ever being hit.
SPARE_LINE = MODULUS // LINE_BYTES
# Shared, local and constant memory have addresses below this, or in a window of this size. Those stay.
_WINDOW_BYTES = 1 << 24
_OFFSETS = range(0, MODULUS, MODULUS // 16)
# A few lines that come to share an address change next to nothing.
_TOLERATED_CLASHES = 1e-3

Addresses = NDArray[np.uint64]


@dataclass(frozen=True)
class AddressShift:
    """Moves a global address to (address + offset) modulo MODULUS."""

    offset: int

    @classmethod
    def find(cls, lines: Addresses) -> "AddressShift | None":
        """One that keeps these lines apart from one another and from the other memories, if there is one."""
        lines = np.unique(lines)
        if len(np.unique(cls(0).lines(lines))) < (1 - _TOLERATED_CLASHES) * len(lines):
            return None
        high = lines[lines >= _WINDOW_BYTES // LINE_BYTES]
        fitting = (
            one for one in map(cls, _OFFSETS) if (one.lines(high) >= _WINDOW_BYTES // LINE_BYTES).all()
        )
        return next(fitting, None)

    def lines(self, lines: Addresses) -> Addresses:
        return self._move(lines * np.uint64(LINE_BYTES)) // np.uint64(LINE_BYTES)

    def footprint(self, footprint: Footprint) -> Footprint:
        lines, read, written = footprint.lines()
        return Footprint.from_lines(self.lines(lines), read, written, footprint.filled())

    def write(self, trace: Path, moved: Path) -> None:
        """Write the trace with its global addresses moved. The two paths may be the same."""
        header, batches = read_launch(Launch.from_file(trace))
        write_trace(moved, header, (self._records(records, header) for records in batches))

    def _records(self, records: Records, header: Header) -> Records:
        addresses = records.addresses
        moved = self._move(addresses)
        for base in filter(None, (header.shared_base, header.local_base)):
            np.copyto(moved, addresses, where=addresses - np.uint64(base) < _WINDOW_BYTES)
        return replace(records, addresses=moved)

    def _move(self, addresses: Addresses) -> Addresses:
        moved = (addresses + np.uint64(self.offset)) % np.uint64(MODULUS)
        return np.where(addresses < _WINDOW_BYTES, addresses, moved)


def copy_commands(copied: Footprint) -> Iterator[str]:
    """The list's lines that copy the footprint's read sectors, in order. Adjacent sectors share one."""
    lines, sectors, _ = copied.lines()
    sector_bytes = np.arange(0, LINE_BYTES, SECTOR_BYTES, dtype=np.uint64)
    present = (sectors[:, None] >> np.arange(len(sector_bytes), dtype=np.uint8) & 1).astype(bool)
    addresses = (lines[:, None] * np.uint64(LINE_BYTES) + sector_bytes)[present].astype(np.int64)
    starts = np.flatnonzero(np.diff(addresses, prepend=-1) != SECTOR_BYTES)
    sizes = np.diff(starts, append=len(addresses)) * SECTOR_BYTES
    return map(copy_command, addresses[starts].tolist(), sizes.tolist())


def copy_command(address: int, size: int) -> str:
    return f"{COPY_COMMAND},{address:#x},{size}"
