"""The parts of a cubin, an ELF file, that a driver reads to launch its kernels."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_NO_BITS = 8
_ADDRESS_RELOCATIONS = (2, 4)  # a symbol's 64-bit global or generic address
_SIZED_ATTRIBUTE = 4
_MAX_THREADS, _PARAMETER_BANK, _REQUIRED_THREADS, _FRAME_SIZE, _STACK_SIZE = 0x05, 0x0A, 0x10, 0x11, 0x12
_PARAMETER, _REGISTERS, _LARGE_PARAMETER = 0x17, 0x2F, 0x45
_OBJECT_TYPES = (1, 13)  # ELF's, and CUDA's own
_ENTRY_POINT = 0x10  # a bit of a symbol's `other` field
_ABI_VERSION_PLACE, _FLAGS_PLACE = 8, 48


class Symbol(NamedTuple):
    name: str
    section: str  # empty when it is defined elsewhere
    offset: int
    size: int
    is_variable: bool
    is_kernel: bool


class Relocation(NamedTuple):
    """A place in a section that must hold a symbol's address, or the part of it that `kind` says."""

    place: int
    kind: int
    symbol: Symbol
    addend: int | None  # None if the place itself holds it


@dataclass(frozen=True)
class Cubin:
    image: bytes
    sections: dict[str, bytes]
    symbols: tuple[Symbol, ...]

    @classmethod
    def parse(cls, image: bytes) -> "Cubin":
        table, entry_bytes, count, names_index = struct.unpack_from("<40xQ10xHHH", image)
        entries = [struct.unpack_from("<II16xQQ", image, table + i * entry_bytes) for i in range(count)]
        names = [_string(image, entries[names_index][2] + name) for name, *_ in entries]
        sections = {
            name: bytes(size) if kind == _NO_BITS else image[offset : offset + size]
            for name, (_, kind, offset, size) in zip(names, entries, strict=True)
        }
        symbols = tuple(
            Symbol(
                _string(sections[".strtab"], name),
                names[section] if section < count else "",
                offset,
                size,
                info & 0xF in _OBJECT_TYPES,
                bool(other & _ENTRY_POINT),
            )
            for name, info, other, section, offset, size in struct.iter_unpack("<IBBHQQ", sections[".symtab"])
        )
        return cls(image, sections, symbols)

    @property
    def binary_version(self) -> int:
        """The SM version that it was compiled for, such as 86. Version 8 of the ABI moved it by a byte."""
        return self.image[_FLAGS_PLACE + (self.image[_ABI_VERSION_PLACE] >= 8)]

    @property
    def kernels(self) -> list[str]:
        return [symbol.name for symbol in self.symbols if symbol.is_kernel and symbol.section]

    def max_threads(self, kernel: str) -> int | None:
        """The most threads in a block, if the kernel was compiled with a bound."""
        bounds = (
            math.prod(struct.unpack("<3I", data))
            for kind in (_MAX_THREADS, _REQUIRED_THREADS)
            for data in self._attributes(f".nv.info.{kernel}", kind)
        )
        return min(bounds, default=None)

    def registers(self, kernel: str) -> int:
        return self._function_attribute(kernel, _REGISTERS)

    def stack_bytes(self, kernel: str) -> int:
        """The stack that the compiler knows the kernel to need. It marks unbounded recursion with -1."""
        return max(self._function_attribute(kernel, kind) for kind in (_FRAME_SIZE, _STACK_SIZE))

    def shared_bytes(self, kernel: str) -> int:
        return len(self.sections.get(f".nv.shared.{kernel}", b""))

    def parameters(self, kernel: str) -> list[tuple[int, int]]:
        """Each parameter's offset in constant bank 0, and its size."""
        section = f".nv.info.{kernel}"
        base = sum(struct.unpack_from("<4xH", data)[0] for data in self._attributes(section, _PARAMETER_BANK))
        places = {}
        for kind in (_PARAMETER, _LARGE_PARAMETER):
            for data in self._attributes(section, kind):
                number, offset, flags = struct.unpack_from("<4xHHI", data)
                places[number] = base + offset, flags >> 18 if kind == _PARAMETER else flags & 0xFFFF
        return [places[number] for number in sorted(places)]

    def relocations(self, section: str) -> Iterator[Relocation]:
        for prefix, layout in ((".rel", "<QII"), (".rela", "<QIIq")):
            table = self.sections.get(prefix + section, b"")
            for place, kind, symbol, *addend in struct.iter_unpack(layout, table):
                yield Relocation(place, kind, self.symbols[symbol], addend[0] if addend else None)

    def pointers(self, section: str) -> Iterator[tuple[int, Symbol, int]]:
        """The place, symbol and addend of each address that a data section must hold.

        A relocation of an unknown kind gets a symbol without a section, so that it stays unresolved.
        """
        for place, kind, symbol, addend in self.relocations(section):
            if addend is None:
                (addend,) = struct.unpack_from("<q", self.sections[section], place)
            yield place, symbol if kind in _ADDRESS_RELOCATIONS else symbol._replace(section=""), addend

    def _function_attribute(self, kernel: str, wanted: int) -> int:
        pairs = (struct.unpack("<Ii", data) for data in self._attributes(".nv.info", wanted))
        return max((value for symbol, value in pairs if self.symbols[symbol].name == kernel), default=0)

    def _attributes(self, section: str, wanted: int) -> Iterator[bytes]:
        data, start = self.sections.get(section, b""), 0
        while start < len(data):
            form, attribute, size = struct.unpack_from("<BBH", data, start)
            end = start + 4 + (size if form == _SIZED_ATTRIBUTE else 0)
            if attribute == wanted:
                yield data[start + 4 : end]
            start = end


class Code(NamedTuple):
    cubin: Cubin
    ptx: str  # what it was assembled from; empty if that is unknown


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode()
