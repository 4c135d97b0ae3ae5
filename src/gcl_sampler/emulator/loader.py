"""Place a compiled module in emulated memory, as a GPU's driver would."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gcl_sampler._native._emulator import Memory
from gcl_sampler.emulator.lowering import Layout, Lowered, lower
from gcl_sampler.emulator.sass import Sass, parse_listing
from gcl_sampler.emulator.toolchain import Kernel, Module, disassemble
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Header
from gcl_sampler.traces.records import Instruction

MAX_MEMORY_BYTES = 16 << 30

_HEAP_BASE = 0x7F10_0000_0000
_BANKS_BASE = 0x7E00_0000_0000
_ALIGNMENT = 512  # as cudaMalloc's
_BANK_BYTES = 1 << 16
_GLOBAL_SECTIONS = (".nv.global", ".nv.global.init")
# Of bank 0, the emulator fills the start; the memory descriptor at 0x118 is passed on but never examined.
_DRIVER_CONSTANTS = frozenset(range(0x30, 0x160)) - frozenset(range(0x118, 0x120))


class Heap:
    def __init__(self) -> None:
        self.memory = Memory()
        self._next_address = _HEAP_BASE
        self._next_bank = _BANKS_BASE

    def allocate(self, size: int) -> int:
        address = self._next_address
        if address + size - _HEAP_BASE > MAX_MEMORY_BYTES:
            raise InputError(
                f"{size:,} more bytes would pass the emulator's limit of {MAX_MEMORY_BYTES >> 30} GiB."
            )
        self.memory.allocate(address, size)
        self._next_address += max(1, -(-size // _ALIGNMENT)) * _ALIGNMENT
        return address

    def allocate_bank(self) -> int:
        self._next_bank += _BANK_BYTES
        self.memory.allocate(self._next_bank, _BANK_BYTES)
        return self._next_bank


@dataclass(frozen=True)
class LoadedKernel:
    module: Module
    kernel: Kernel
    listing_text: str
    banks: dict[int, int]
    # Bank and offset of each pointer to something outside the module, such as printf, with its name.
    unresolved: dict[tuple[int, int], str]

    @cached_property
    def header(self) -> Header:
        name, cubin = self.kernel.name, self.module.cubin
        return Header(name, 0, (1, 1, 1), (1, 1, 1), cubin.shared_bytes(name), cubin.registers(name))

    @cached_property
    def stack_bytes(self) -> int:
        return self.module.cubin.stack_bytes(self.kernel.name)

    @cached_property
    def listing(self) -> list[Sass]:
        return parse_listing(self.listing_text)

    @cached_property
    def instructions(self) -> tuple[Instruction, ...]:
        return tuple(sass.as_traced() for sass in self.listing)

    @cached_property
    def lowered(self) -> Lowered:
        unknown = {(0, offset): "a real driver's data" for offset in _DRIVER_CONSTANTS} | self.unresolved
        return lower(
            self.listing, Layout(self.header.shared_base, self.header.local_base, self.banks, unknown)
        )

    @cached_property
    def _parameter_offsets(self) -> dict[int, int]:
        return self.module.cubin.parameter_offsets(self.kernel.name)

    def set_constants(self, heap: Heap, launch_constants: bytes, arguments: Sequence[bytes]) -> None:
        heap.memory.write(self.banks[0], launch_constants)
        for number, argument in enumerate(arguments):
            heap.memory.write(self.banks[0] + self._parameter_offsets[number], argument)

    def explain(self, fault: str, instruction: int, launch: int, block: int) -> InputError:
        sass = self.listing[instruction]
        cause = fault or f"cannot be emulated: {self.lowered.unsupported[instruction]}"
        place = f"launch {launch} ({self.kernel.signature}), block {block}, PC 0x{sass.pc:04x}"
        return InputError(f"{place}: `{sass.text}` {cause}.", self.module.source)


def load_module(module: Module, heap: Heap) -> dict[str, LoadedKernel]:
    cubin = module.cubin
    addresses = {
        name: heap.allocate(len(cubin.sections[name])) for name in _GLOBAL_SECTIONS if name in cubin.sections
    }
    addresses |= {name: heap.allocate_bank() for name in cubin.sections if name.startswith(".nv.constant")}
    unresolved: dict[str, dict[int, str]] = {name: {} for name in addresses}
    for name, address in addresses.items():
        heap.memory.write(address, cubin.sections[name])
        for place, symbol, addend in cubin.pointers(name):
            if symbol.section in addresses:
                target = addresses[symbol.section] + symbol.offset + addend
                heap.memory.write(address + place, target.to_bytes(8, "little"))
            else:
                unresolved[name][place] = f"the address of {symbol.name}"

    listings, loaded = disassemble(cubin), {}
    for kernel in module.kernels:
        # A bank belongs to the whole module, or to the kernel that its section's name ends with.
        sections = {
            bank: name
            for bank in range(18)
            for name in (f".nv.constant{bank}", f".nv.constant{bank}.{kernel.name}")
            if name in addresses
        }
        banks = {bank: addresses[name] for bank, name in sections.items()}
        missing = {
            (bank, place): what for bank, name in sections.items() for place, what in unresolved[name].items()
        }
        loaded[kernel.name] = LoadedKernel(module, kernel, listings[kernel.name], banks, missing)
    return loaded
