"""Find Hopper instructions whose records lack fields that Accel-Sim 2.0 needs."""

import mmap
import re
from pathlib import Path

from gcl_sampler.traces.header import VERSION_WITH_VALUES
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.reading import FIRST_HOPPER_VERSION, read_header

# The opcode, its sources, and the fields that follow them.
_RECORD = re.compile(
    rb" ((?:SYNCS|UTMA(?:LDG|STG|PF|REDG)|UBLK(?:CP|PF|RED)|[BHIQ]GMMA)\S*) +\d+(?: +U?[RP]\w+)* +([^\n]*)"
)
# The end-of-group flag, the width and two immediates.
_FIELDS_OF_A_PRODUCT = 4


def first_lack(trace: Path) -> str | None:
    """The first incomplete record of an uncompressed trace, as in "SYNCS without its register values"."""
    header = read_header(Launch.from_file(trace))
    if header.binary_version < FIRST_HOPPER_VERSION:
        return None
    with trace.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = max(0, text.find(b"#BEGIN_TB"))
        while record := _RECORD.search(text, start):
            opcode = record[1].decode(errors="replace")
            if what := _lacking(opcode, record[2].split(), header.tracer_version):
                return f"{opcode} without its {what}"
            start = record.end()
    return None


def _lacking(opcode: str, fields: list[bytes], tracer_version: int) -> str | None:
    if opcode.startswith("SYNCS"):
        return None if tracer_version == VERSION_WITH_VALUES and b"Val" in fields else "register values"
    if opcode.startswith("U"):
        has_barrier_address = any(field.startswith(b"0x") for field in fields[1:2])
        return None if has_barrier_address else "barrier address and byte counts"
    return None if len(fields) >= _FIELDS_OF_A_PRODUCT else "end-of-group flag"
