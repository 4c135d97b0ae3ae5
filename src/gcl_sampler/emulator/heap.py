"""The emulated device's address space. A program's addresses depend only on the order of its allocations."""

import mmap

from gcl_sampler._native._emulator import Memory
from gcl_sampler.support.errors import InputError

MAX_MEMORY_BYTES = 16 << 30

_HEAP_BASE = 0x7F10_0000_0000
_BANKS_BASE = 0x7E00_0000_0000
_ALIGNMENT = 512  # as cudaMalloc's
_BANK_BYTES = 1 << 16

HostBytes = bytes | bytearray | memoryview | mmap.mmap


class Heap:
    """Device memory. Reading or writing a range that no single allocation holds raises IndexError."""

    def __init__(self) -> None:
        self.memory = Memory()
        self.used_bytes = 0
        self._sizes: dict[int, int] = {}
        self._next_address = _HEAP_BASE
        self._next_bank = _BANKS_BASE

    def allocate(self, size: int) -> int:
        """The address of this many zero bytes. No address is used twice, so a use after `free` is caught."""
        if self.used_bytes + size > MAX_MEMORY_BYTES:
            raise InputError(
                f"{size:,} more bytes would pass the emulator's limit of {MAX_MEMORY_BYTES >> 30} GiB."
            )
        address = self._next_address
        self._next_address += max(1, -(-size // _ALIGNMENT)) * _ALIGNMENT
        self.memory.allocate(address, size)
        self._sizes[address] = size
        self.used_bytes += size
        return address

    def allocate_bank(self) -> int:
        """The address of a new constant bank."""
        self._next_bank += _BANK_BYTES
        self.memory.allocate(self._next_bank, _BANK_BYTES)
        return self._next_bank

    def map(self, address: int, buffer: HostBytes) -> None:
        """Let kernels use writable host memory at an address that the heap itself never hands out."""
        self.memory.map(address, buffer)
        self._sizes[address] = 0

    def free(self, address: int) -> None:
        """Release what `allocate` or `map` put at this address."""
        if address not in self._sizes:
            raise IndexError("not the start of an allocation")
        self.used_bytes -= self._sizes.pop(address)
        self.memory.release(address)

    def read(self, address: int, size: int) -> bytes:
        return self.memory.read(address, size)

    def write(self, address: int, data: HostBytes) -> None:
        self.memory.write(address, data)

    def fill(self, address: int, byte: int, size: int) -> None:
        self.memory.fill(address, byte, size)

    def copy(self, target: int, origin: int, size: int) -> None:
        self.memory.copy(target, origin, size)
