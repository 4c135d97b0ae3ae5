"""Give a module's symbols their addresses, and join a kernel's code to the functions that it may call.

A whole-program build keeps those functions inside each kernel. With -rdc or -G they have sections of their
own, and instructions have gaps for their addresses and for those of variables. A code address here is a PC in
the joined listing: the kernel starts at 0, and each function has the same place after every kernel, so that a
pointer to it can be kept in memory.
"""

import dataclasses
from collections.abc import Callable, Mapping
from itertools import accumulate

from gcl_sampler.emulator import services
from gcl_sampler.emulator.cubin import Cubin, Relocation, Symbol
from gcl_sampler.emulator.lowering.control import INSTRUCTION_BYTES
from gcl_sampler.emulator.sass import Operand, Sass, parse_listing
from gcl_sampler.emulator.toolchain import disassemble

_CODE_PREFIX = ".text."
# The disassembler takes half a second to start, so only a large module is read function by function.
_LARGE_MODULE_BYTES = 1 << 20
# The part of an address that each kind of relocation puts into an instruction.
_ADDRESS_PARTS: dict[int, Callable[[int], int]] = {
    0x38: lambda address: address & 0xFFFF_FFFF,
    0x39: lambda address: address >> 32,
    0x3A: lambda address: address,
}
# The last operand of these is a PC within the function, which must move with the function.
_RELATIVE_JUMPS = ("BRA", "BSSY", "CALL.REL", "RET.REL")


class Linker:
    """Links one cubin.

    `sections` has the address of each data section, and `placed` that of each variable that lies elsewhere.
    """

    def __init__(self, cubin: Cubin, sections: Mapping[str, int], placed: Mapping[str, int]) -> None:
        self._cubin = cubin
        self._placed = placed
        self._texts: dict[str, str] = {}
        sizes = {name: len(data) for name, data in cubin.sections.items() if name.startswith(_CODE_PREFIX)}
        self._is_large = sum(sizes.values()) > _LARGE_MODULE_BYTES
        kernels = {_CODE_PREFIX + kernel: 0 for kernel in cubin.kernels}
        self._functions = [name for name in sizes if name not in kernels]
        longest_kernel = max((sizes[name] for name in kernels), default=0)
        starts = accumulate((sizes[name] for name in self._functions), initial=longest_kernel)
        self._sections = {**sections, **kernels, **dict(zip(self._functions, starts, strict=False))}

    def address_of(self, symbol: Symbol) -> int | None:
        """A symbol's address, or None for one that only a real driver defines."""
        if symbol.name in self._placed:
            return self._placed[symbol.name]
        if symbol.section in self._sections:
            return self._sections[symbol.section] + symbol.offset
        return services.ADDRESSES.get(symbol.name)

    def listing(self, kernel: str) -> list[Sass]:
        """One instruction for each PC. Gaps between functions hold instructions that never run."""
        listing = self._code(_CODE_PREFIX + kernel)
        if any(sass.opcode.startswith("CALL.ABS") for sass in listing):
            for section in self._functions:
                gap = range(len(listing) * INSTRUCTION_BYTES, self._sections[section], INSTRUCTION_BYTES)
                listing += [Sass(pc, None, "NOP", (), 0, "NOP") for pc in gap]
                listing += self._code(section)
        return listing

    def _code(self, section: str) -> list[Sass]:
        name = section.removeprefix(_CODE_PREFIX)
        if name not in self._texts:
            self._texts |= disassemble(self._cubin, name if self._is_large else None)
        code = parse_listing(self._texts[name])
        for relocation in self._cubin.relocations(section):
            index = relocation.place // INSTRUCTION_BYTES
            code[index] = self._relocated(code[index], relocation)
        start = self._sections[section]
        return [_moved(sass, start) for sass in code] if start else code

    def _relocated(self, sass: Sass, relocation: Relocation) -> Sass:
        """The instruction with the symbol's address in place of its first immediate."""
        address, part = self.address_of(relocation.symbol), _ADDRESS_PARTS.get(relocation.kind)
        immediates = [number for number, operand in enumerate(sass.operands) if operand.kind == "integer"]
        if address is None or part is None or not immediates:
            # The lowering refuses an operand that it does not know, and names it, if a lane gets here.
            return dataclasses.replace(sass, operands=(Operand("other", relocation.symbol.name),))
        return _with_immediate(sass, immediates[0], part(address + (relocation.addend or 0)))


def _moved(sass: Sass, distance: int) -> Sass:
    if sass.opcode.startswith(_RELATIVE_JUMPS) and sass.operands[-1].kind == "integer":
        sass = _with_immediate(sass, -1, int(sass.operands[-1].name, 0) + distance)
    return dataclasses.replace(sass, pc=sass.pc + distance)


def _with_immediate(sass: Sass, number: int, value: int) -> Sass:
    operands = list(sass.operands)
    operands[number] = Operand("integer", hex(value))
    return dataclasses.replace(sass, operands=tuple(operands))
