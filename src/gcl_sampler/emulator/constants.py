"""The start of constant bank 0, through which a GPU's driver tells a kernel about its launch."""

import struct
from collections.abc import Mapping

from gcl_sampler.traces.header import Header

# Local addresses count down from here, as in real traces.
STACK_TOP = 0xFF_FCC0

_DRIVER_BYTES = 0x160  # the kernel's parameters follow
_USER_BANK = 3  # holds the `__constant__` variables
# The offset and layout of each field, as the code that nvcc 13 makes for sm_75 to sm_89 reads them.
_FIELDS = {
    "block": (0x00, "<3I"),
    "grid": (0x0C, "<3I"),
    "windows": (0x18, "<2Q"),
    "stack top": (0x28, "<I"),
    "dynamic shared bytes": (0x2C, "<I"),
    "grid id": (0x30, "<Q"),
    "generic address of bank 0": (0x40, "<Q"),
    "generic address of the user's bank": (0x50, "<Q"),
    "grid barrier, upper word first": (0x8C, "<2I"),
    "SM count": (0x10C, "<I"),
    "reserved shared bytes": (0x114, "<I"),
    "memory descriptor": (0x118, "<Q"),  # passed on to loads and stores, which ignore it here
}

UNKNOWN_OFFSETS = frozenset(range(_DRIVER_BYTES)).difference(
    *(range(offset, offset + struct.calcsize(layout)) for offset, layout in _FIELDS.values())
)


def driver_constants(
    header: Header, dynamic_shared_bytes: int, banks: Mapping[int, int], sm_count: int, grid_barrier: int
) -> bytearray:
    """The bytes before a kernel's parameters. `grid_barrier` is 0 unless the launch is cooperative."""
    values: dict[str, tuple[int, ...]] = {
        "block": header.block,
        "grid": header.grid,
        "windows": (header.shared_base, header.local_base),
        "stack top": (STACK_TOP,),
        "dynamic shared bytes": (dynamic_shared_bytes,),
        "grid id": (header.kernel_id,),
        "generic address of bank 0": (banks[0],),
        "generic address of the user's bank": (banks.get(_USER_BANK, 0),),
        "grid barrier, upper word first": divmod(grid_barrier, 1 << 32),
        "SM count": (sm_count,),
    }
    data = bytearray(_DRIVER_BYTES)
    for name, numbers in values.items():
        offset, layout = _FIELDS[name]
        struct.pack_into(layout, data, offset, *numbers)
    return data
