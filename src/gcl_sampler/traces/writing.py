"""Write records as a grouped Accel-Sim trace of tracer version 5."""

import dataclasses
import lzma
from collections.abc import Iterable, Iterator
from pathlib import Path

from gcl_sampler._native import _scan
from gcl_sampler.support.files import atomic_write
from gcl_sampler.traces.header import Header
from gcl_sampler.traces.reading import native_shape
from gcl_sampler.traces.records import UNIFORM_REGISTERS, Instruction, Records


def _registers(numbers: tuple[int, ...]) -> str:
    names = (
        f"R{number}" if number < UNIFORM_REGISTERS else f"UR{number - UNIFORM_REGISTERS}"
        for number in numbers
    )
    return " ".join([str(len(numbers)), *names])


def _text(instruction: Instruction) -> tuple[int, str, str, bool, str]:
    pc, opcode, destinations, sources, width, immediate = instruction
    return (
        pc,
        opcode,
        f"{_registers(destinations)} {opcode} {_registers(sources)} {width} ",
        width > 0,
        f"{immediate} \n",
    )


def format_records(header: Header, records: Records) -> bytes:
    """The text of these whole blocks."""
    return _scan.format_records(
        native_shape(header), [_text(instruction) for instruction in records.instructions], *records.columns
    )


def trace_text(header: Header, batches: Iterable[Records]) -> Iterator[bytes]:
    """A whole trace, from batches of whole blocks."""
    yield dataclasses.replace(header, tracer_version=5, line_info=False).text().encode()
    for records in batches:
        yield format_records(header, records)


def write_trace(path: Path, header: Header, batches: Iterable[Records]) -> None:
    """Write one launch atomically, compressed if `path` ends in `.xz`."""
    with atomic_write(path, "wb") as file:
        if path.suffix == ".xz":
            with lzma.LZMAFile(file, "w", preset=1) as compressed:
                compressed.writelines(trace_text(header, batches))
        else:
            file.writelines(trace_text(header, batches))
