"""The files that Accel-Sim is given: its kernel list, and traces rewritten for older builds."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from gcl_sampler.support.files import atomic_write
from gcl_sampler.traces import Launch, read_header
from gcl_sampler.traces.header import VERSION_WITH_VALUES
from gcl_sampler.traces.kernel_list import KERNEL_LIST

# Builds from before Ada refuse these versions, whose opcodes are all but the same as Ampere's.
STAND_IN_VERSIONS = {87: 86, 89: 86}

_BINARY_VERSION = re.compile(rb"-binary version = \d+")
_LINE_INFO = b"-enable lineinfo ="
# A spin-lock marker has no line number, and so has no PC and mask after its first number.
_LINE_NUMBER = re.compile(rb"^\d+ +(?=[0-9a-fA-F]+ +[0-9a-fA-F]{8} +\d+ )")


def write_kernel_list(directory: Path, names: Iterable[str]) -> None:
    with atomic_write(directory / KERNEL_LIST) as file:
        file.writelines(f"{name}\n" for name in names)


def relabel(path: Path, binary_version: int) -> None:
    """Replace a staged trace, or a link to one, by a copy that claims another binary version."""
    with path.open("rb") as source, atomic_write(path, "wb") as copy:
        for line in source:
            if _BINARY_VERSION.match(line):
                copy.write(b"-binary version = %d\n" % binary_version)
                break
            copy.write(line)
        shutil.copyfileobj(source, copy)


def drop_line_numbers(path: Path) -> None:
    """Replace a staged trace that has source line numbers, or a link to one, by a copy without them.

    They change no result, and releases up to 1.2.0 take them for the PC. Those cannot run version 6 anyway.
    """
    header = read_header(Launch.from_file(path))
    if not header.line_info or header.tracer_version == VERSION_WITH_VALUES:
        return
    with path.open("rb") as source, atomic_write(path, "wb") as copy:
        for line in source:
            copy.write(_LINE_INFO + b" 0\n" if line.startswith(_LINE_INFO) else _LINE_NUMBER.sub(b"", line))


def stand_in_notice(binary_version: int) -> str:
    return (
        f"sm_{binary_version} traces are simulated as sm_{STAND_IN_VERSIONS[binary_version]}, "
        "because Accel-Sim builds without their opcode table refuse them."
    )
