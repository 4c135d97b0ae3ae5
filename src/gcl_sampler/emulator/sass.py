"""Parse cuobjdump's listing, and describe each instruction as Accel-Sim's tracer would."""

import re
from dataclasses import dataclass
from typing import Literal

from gcl_sampler.traces.records import ZERO_REGISTER, Instruction

OperandKind = Literal["register", "uniform", "predicate", "integer", "real", "constant", "memory", "other"]

_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@(\S+)\s+)?([\w.]+)\s*([^;]*);\s*/\* 0x([0-9a-f]{8})")
_OPERAND = re.compile(r"([-~!]?)(\|?)(.*?)\2((?:\.\w+)*)")
_KINDS: tuple[tuple[OperandKind, re.Pattern[str]], ...] = (
    ("register", re.compile(r"R(\d+|Z)")),
    ("uniform", re.compile(r"UR(\d+|Z)")),
    ("predicate", re.compile(r"U?P[0-6T]")),
    ("constant", re.compile(r"c\[0x\w+\]\[.*\]")),
    ("memory", re.compile(r"(desc\[UR\d+\])?\[.*\]")),
)
_INTEGER = re.compile(r"-?0x[0-9a-f]+")
_REAL = re.compile(r"[-+]?(\d[\d.]*(e[-+]?\d+)?|INF|[QS]NAN)")
_BASE_REGISTER = re.compile(r"(?<!U)R(\d+)")
# Accel-Sim aborts on these opcodes, so a trace prefixes each with a similar opcode that it knows.
_STAND_INS = {"ARRIVES": "ATOMS.", "QMMA": "HMMA."}
_SIZE_MODIFIER = re.compile(r"U?(\d+)")


@dataclass(frozen=True)
class Operand:
    kind: OperandKind
    name: str
    prefix: str = ""  # -, ~ or !
    absolute: bool = False
    suffix: str = ""  # picks part of a register, such as H1_H1

    @property
    def register(self) -> int:
        """The number of a register, or of the one that an address is based on."""
        match = _BASE_REGISTER.search(self.name)
        return int(match[1]) if match else ZERO_REGISTER


@dataclass(frozen=True)
class Sass:
    pc: int
    guard: Operand | None
    opcode: str
    operands: tuple[Operand, ...]
    # The listing rounds real immediates and drops a NaN's payload, so they are read from the encoding.
    immediate_bits: int
    text: str

    def as_traced(self) -> Instruction:
        """Only operand 0 counts as a destination, and only general registers are listed."""
        listed = [operand for operand in self.operands if operand.kind in ("register", "memory")]
        destinations = listed[:1] if self.operands and self.operands[0].kind == "register" else []
        sizes = (
            int(match[1]) // 8 for part in self.opcode.split(".") if (match := _SIZE_MODIFIER.fullmatch(part))
        )
        has_address = any(operand.kind == "memory" for operand in self.operands)
        # The tracer takes a real immediate that prints without a point for an integer.
        integers = [
            int(operand.name, 0)
            for operand in self.operands
            if operand.kind == "integer" or (operand.kind == "real" and operand.name.lstrip("-").isdigit())
        ]
        return Instruction(
            self.pc,
            _STAND_INS.get(self.opcode.partition(".")[0], "") + self.opcode,
            tuple(operand.register for operand in destinations),
            tuple(operand.register for operand in listed[len(destinations) :]),
            next(sizes, 4) if has_address else 0,
            (integers[-1] + (1 << 31)) % (1 << 32) - (1 << 31) if integers else 0,
        )


def parse_listing(listing: str) -> list[Sass]:
    instructions = []
    for pc, guard, opcode, operands, bits in _LINE.findall(listing):
        # RET and BRX separate their operands with a space.
        words = operands.replace(".reuse", "").replace("] [", "][").replace(",", " ").split()
        parsed, text = tuple(map(parse_operand, words)), f"{opcode} {operands}".strip()
        predicate = parse_operand(guard) if guard else None
        instructions.append(Sass(int(pc, 16), predicate, opcode, parsed, int(bits, 16), text))
    return instructions


def parse_operand(text: str) -> Operand:
    if _INTEGER.fullmatch(text):
        return Operand("integer", text)
    if _REAL.fullmatch(text):
        return Operand("real", text)
    if match := _OPERAND.fullmatch(text):
        prefix, bars, name, suffix = match.groups()
        for kind, pattern in _KINDS:
            if pattern.fullmatch(name):
                return Operand(kind, name, prefix, bool(bars), suffix[1:])
    return Operand("other", text)
