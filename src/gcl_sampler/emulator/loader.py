"""Place a compiled module in emulated memory, as a GPU's driver would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gcl_sampler._native._emulator import FaultKind
from gcl_sampler.emulator.constants import UNKNOWN_OFFSETS
from gcl_sampler.emulator.cubin import Cubin
from gcl_sampler.emulator.device import Variable
from gcl_sampler.emulator.heap import Heap
from gcl_sampler.emulator.linking import Linker
from gcl_sampler.emulator.lowering import AddressLayout, Lowered, lower
from gcl_sampler.emulator.sass import Sass
from gcl_sampler.emulator.toolchain import source_names
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Header
from gcl_sampler.traces.records import Instruction

_GLOBAL_SECTIONS = (".nv.global", ".nv.global.init")


class KernelFault(InputError):
    """A kernel stopped, as it would on a GPU or because the emulator cannot go on."""

    def __init__(self, kind: FaultKind, cause: str, path: Path) -> None:
        super().__init__(cause, path)
        self.kind = kind


@dataclass(frozen=True)
class LoadedKernel:
    name: str  # mangled
    cubin: Cubin
    origin: Path
    linker: Linker
    banks: dict[int, int]
    # Bank and offset of each pointer to something that only a real driver has, with its name.
    unresolved: dict[tuple[int, int], str]

    @cached_property
    def header(self) -> Header:
        name, cubin = self.name, self.cubin
        return Header(name, 0, (1, 1, 1), (1, 1, 1), cubin.shared_bytes(name), cubin.registers(name))

    @cached_property
    def stack_bytes(self) -> int:
        return self.cubin.stack_bytes(self.name)

    @cached_property
    def max_threads(self) -> int | None:
        return self.cubin.max_threads(self.name)

    @property
    def parameter_sizes(self) -> list[int]:
        return [size for _, size in self._parameters]

    @cached_property
    def listing(self) -> list[Sass]:
        return self.linker.listing(self.name)

    @cached_property
    def instructions(self) -> tuple[Instruction, ...]:
        return tuple(sass.as_traced() for sass in self.listing)

    @cached_property
    def lowered(self) -> Lowered:
        unknown = {(0, offset): "a real driver's data" for offset in UNKNOWN_OFFSETS} | self.unresolved
        return lower(
            self.listing, AddressLayout(self.header.shared_base, self.header.local_base, self.banks, unknown)
        )

    @cached_property
    def _parameters(self) -> list[tuple[int, int]]:
        return self.cubin.parameters(self.name)

    def set_constants(self, heap: Heap, launch_constants: bytearray, arguments: Sequence[bytes]) -> None:
        heap.write(self.banks[0], launch_constants)
        for (offset, _), argument in zip(self._parameters, arguments, strict=True):
            heap.write(self.banks[0] + offset, argument)

    def explain(self, kind: FaultKind, fault: str, instruction: int, launch: int, block: int) -> KernelFault:
        sass = self.listing[instruction]
        cause = fault or f"cannot be emulated: {self.lowered.unsupported[instruction]}"
        place = f"launch {launch} ({source_names([self.name])[0]}), block {block}, PC 0x{sass.pc:04x}"
        return KernelFault(kind, f"{place}: `{sass.text}` {cause}.", self.origin)


@dataclass(frozen=True)
class LoadedModule:
    """A module's kernels and variables, both by mangled name."""

    kernels: dict[str, LoadedKernel]
    variables: dict[str, Variable]


def load_module(
    cubin: Cubin, origin: Path, heap: Heap, placed: Mapping[str, int] | None = None
) -> LoadedModule:
    """Place a cubin's data in the heap. `placed` gives some variables an address that already exists."""
    placed = placed or {}
    addresses = {
        name: heap.allocate(len(cubin.sections[name])) for name in _GLOBAL_SECTIONS if name in cubin.sections
    }
    addresses |= {name: heap.allocate_bank() for name in cubin.sections if name.startswith(".nv.constant")}
    linker = Linker(cubin, addresses, placed)
    unresolved: dict[str, dict[int, str]] = {name: {} for name in addresses}
    for name, address in addresses.items():
        heap.write(address, cubin.sections[name])
        for place, symbol, addend in cubin.pointers(name):
            if (target := linker.address_of(symbol)) is not None:
                heap.write(address + place, (target + addend).to_bytes(8, "little"))
            else:
                unresolved[name][place] = f"the address of {symbol.name}"

    loaded = {}
    for kernel in cubin.kernels:
        # A bank belongs to the whole module, or to the kernel that its section's name ends with.
        sections = {
            bank: name
            for bank in range(18)
            for name in (f".nv.constant{bank}", f".nv.constant{bank}.{kernel}")
            if name in addresses
        }
        banks = {bank: addresses[name] for bank, name in sections.items()}
        missing = {
            (bank, place): what for bank, name in sections.items() for place, what in unresolved[name].items()
        }
        loaded[kernel] = LoadedKernel(kernel, cubin, origin, linker, banks, missing)
    variables = {
        symbol.name: Variable(addresses[symbol.section] + symbol.offset, symbol.size)
        for symbol in cubin.symbols
        if symbol.is_variable and symbol.section in addresses
    }
    for name in placed.keys() & variables.keys():
        heap.copy(placed[name], *variables[name])
        variables[name] = Variable(placed[name], variables[name].size)
    return LoadedModule(loaded, variables)
