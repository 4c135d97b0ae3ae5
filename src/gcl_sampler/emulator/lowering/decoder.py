"""Hand out one instruction's modifiers and operands in order. Whatever is left over makes it unsupported."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from gcl_sampler._native._emulator import Input, Op
from gcl_sampler.emulator.lowering.assembler import WORD, StepAssembler, Term, Value
from gcl_sampler.emulator.sass import Operand, OperandKind, Sass

_CONSTANT_REGISTERS = {"RZ": 0, "URZ": 0, "PT": 1, "UPT": 1}


class Unsupported(Exception):
    """Says which part of an instruction the emulator does not know."""


@dataclass(frozen=True)
class AddressLayout:
    """Where a kernel's address spaces lie within generic addresses."""

    shared_base: int
    local_base: int
    banks: Mapping[int, int]
    # What the emulator cannot supply, by bank and offset.
    unknown_constants: Mapping[tuple[int, int], str]


class Decoder:
    def __init__(self, sass: Sass, assembler: StepAssembler, layout: AddressLayout) -> None:
        self.sass = sass
        self.assembler = assembler
        self.layout = layout
        self.name, *self._modifiers = sass.opcode.split(".")
        self.guard = sass.guard
        self._operands = list(sass.operands)
        self._writes: list[tuple[str, Term]] = []

    def flag(self, *names: str) -> bool:
        """Take these modifiers, and say whether any was there."""
        kept = [modifier for modifier in self._modifiers if modifier not in names]
        found, self._modifiers = len(kept) < len(self._modifiers), kept
        return found

    def option(self, names: Collection[str], default: str | None = None) -> str:
        """Take the first modifier that is one of these."""
        for modifier in self._modifiers:
            if modifier in names:
                self._modifiers.remove(modifier)
                return modifier
        if default is None:
            raise Unsupported(f"none of its modifiers is one of {', '.join(names)}")
        return default

    def next_is(self, *kinds: OperandKind) -> bool:
        return bool(self._operands) and self._operands[0].kind in kinds

    def operand(self, *kinds: OperandKind) -> Operand:
        if not self._operands or (kinds and not self.next_is(*kinds)):
            raise Unsupported("its operands have an unknown form")
        return self._operands.pop(0)

    def output_predicates(self) -> list[Operand]:
        return [self.operand(), *self.output_predicates()] if self.next_is("predicate") else []

    def immediate(self) -> int:
        return int(self.operand("integer").name, 16)

    def predicate(self, default: int | None = None) -> Value:
        if default is not None and not self.next_is("predicate"):
            return self.value(default)
        return self._truth_of(self.operand("predicate"))

    def guard_as_operand(self) -> Value:
        """The guard's value, for an instruction that also acts on the lanes where it fails."""
        guard, self.guard = self.guard, None
        return self._truth_of(guard) if guard else self.value(1)

    def _truth_of(self, operand: Operand) -> Value:
        negated = int(operand.prefix == "!")
        if operand.name in _CONSTANT_REGISTERS:
            return self.value(1 - negated)
        return self.register(operand.name) ^ negated

    def integer(self, signed: bool = False, bits: int = 32) -> Value:
        """The next operand. A negated 32-bit one is `~x + 1` in 33 bits, so sums carry as in hardware."""
        operand = self.operand()
        value = self.bits(dataclasses.replace(operand, prefix=""), bits)
        if operand.prefix:
            value = (value ^ (1 << bits) - 1) + int(operand.prefix == "-")
        return value.field(0, bits, signed=True) if signed and bits < 64 else value

    def part(self, bits: int, signed: bool = False) -> Value:
        """The next operand, of which a suffix such as B2 or H1 picks a byte or a half."""
        starts = {"": 0, "B0": 0, "B1": 8, "B2": 16, "B3": 24, "H0": 0, "H1": 16}
        if bits >= 32 or not self._operands or self._operands[0].suffix not in starts:
            return self.integer(signed, max(bits, 32))
        operand = self.operand()
        return self.bits(dataclasses.replace(operand, suffix="")).field(starts[operand.suffix], bits, signed)

    def bits(self, operand: Operand, bits: int = 32) -> Value:
        """An operand without any decoration, as it is stored."""
        if operand.prefix or operand.absolute or operand.suffix:
            raise Unsupported(f"the operand {operand.name} has an unknown modifier")
        if operand.kind in ("register", "uniform"):
            low = self.register(operand.name)
            return low.apply(Op.PAIR, self.word(operand, 1)) if bits == 64 else low
        if operand.kind == "real":
            return self.value(self.sass.immediate_bits << bits - 32)
        if operand.kind == "integer" and (bits == 32 or operand.name[0] != "-"):
            return self.value(int(operand.name, 16) & WORD)
        if operand.kind == "constant":
            bank, offset = self.bank(operand)
            if offset.startswith("0x"):
                if what := self.layout.unknown_constants.get((bank, int(offset, 16))):
                    raise Unsupported(f"it needs {what}")
                return self.assembler.constant(self.layout.banks[bank] + int(offset, 16), bits // 8)
        raise Unsupported(f"the operand {operand.name} has an unknown form")

    def bank(self, operand: Operand) -> tuple[int, str]:
        bank, _, offset = operand.name[2:-1].partition("][")
        if int(bank, 16) not in self.layout.banks:
            raise Unsupported(f"constant bank {bank} is unknown")
        return int(bank, 16), offset

    def word(self, operand: Operand, index: int) -> Value:
        """One of the consecutive registers that hold a wide operand."""
        return self.register(_following(operand.name, index))

    def register(self, name: str) -> Value:
        if name in _CONSTANT_REGISTERS:
            return self.value(_CONSTANT_REGISTERS[name])
        return self.assembler.register(name)

    def value(self, term: Term) -> Value:
        return self.assembler.value(term)

    def input(self, source: Input) -> Value:
        return self.assembler.register(source.name)

    def destination(self) -> Operand:
        return self.operand("register", "uniform")

    def write(self, operand: Operand, value: Term, bits: int = 32, index: int = 0) -> None:
        """Write a destination, or the register `index` places after it, once the instruction is done."""
        if operand.prefix or operand.suffix:
            raise Unsupported(f"the destination {operand.name} has an unknown modifier")
        if operand.name not in _CONSTANT_REGISTERS:
            self._writes.append((_following(operand.name, index), value))
            if bits == 64:
                self.write(operand, self.value(value) >> 32, index=index + 1)

    def finish(self) -> None:
        """Results are written last, since a destination may also be a source."""
        if self._modifiers:
            raise Unsupported(f"the modifier .{self._modifiers[0]} is unknown")
        if self._operands:
            raise Unsupported(f"the operand {self._operands[0].name} is unexpected")
        for name, value in self._writes:
            self.assembler.write(name, value, uniform=name.startswith("U"))


Lowering = Callable[[Decoder], None]


def _following(name: str, index: int) -> str:
    if index == 0 or name in _CONSTANT_REGISTERS:
        return name
    file, _, number = name.rpartition("R")
    return f"{file}R{int(number) + index}"
