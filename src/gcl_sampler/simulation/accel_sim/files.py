"""The files that Accel-Sim is given: its kernel list, and traces relabelled for older builds."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from gcl_sampler.support.files import atomic_write

KERNEL_LIST = "kernelslist.g"
# Builds from before Ada refuse these versions, whose opcodes are all but the same as Ampere's.
STAND_IN_VERSIONS = {87: 86, 89: 86}

_BINARY_VERSION = re.compile(rb"-binary version = \d+")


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


def stand_in_notice(binary_version: int) -> str:
    return (
        f"sm_{binary_version} traces are simulated as sm_{STAND_IN_VERSIONS[binary_version]}, "
        "because Accel-Sim builds without their opcode table refuse them."
    )
