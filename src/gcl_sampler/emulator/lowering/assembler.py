"""Build a program for the native lane machine from expressions over rows of 64-bit lanes."""

from dataclasses import dataclass
from typing import Union

import numpy as np

from gcl_sampler._native._emulator import Input, Op, Program

WORD = 0xFFFF_FFFF
_ALL_BITS = (1 << 64) - 1

Term = Union["Value", int]
Step = tuple[int, int, int, int, int, int, int]


@dataclass(frozen=True)
class Value:
    """A row of the machine. Its operators emit steps and wrap at 64 bits; `>>` is unsigned."""

    assembler: "Assembler"
    row: int

    def apply(self, op: Op, b: Term = 0, c: Term = 0, mode: int = 0, variant: int = 0) -> "Value":
        return self.assembler.compute(op, self, b, c, mode, variant)

    def _unless_zero(self, op: Op, other: Term) -> "Value":
        return self if self.assembler.value(other) == self.assembler.value(0) else self.apply(op, other)

    def __add__(self, other: Term) -> "Value":
        return self._unless_zero(Op.ADD, other)

    def __sub__(self, other: Term) -> "Value":
        return self._unless_zero(Op.SUBTRACT, other)

    def __mul__(self, other: Term) -> "Value":
        return self.apply(Op.MULTIPLY, other)

    def __and__(self, other: Term) -> "Value":
        return self.apply(Op.AND, other)

    def __or__(self, other: Term) -> "Value":
        return self._unless_zero(Op.OR, other)

    def __xor__(self, other: Term) -> "Value":
        return self._unless_zero(Op.XOR, other)

    def __lshift__(self, other: Term) -> "Value":
        return self._unless_zero(Op.SHIFT_LEFT, other)

    def __rshift__(self, other: Term) -> "Value":
        return self._unless_zero(Op.SHIFT_RIGHT, other)

    def __invert__(self) -> "Value":
        return self ^ _ALL_BITS

    def __neg__(self) -> "Value":
        return self.assembler.compute(Op.SUBTRACT, 0, self)

    def less(self, other: Term) -> "Value":
        """Signed."""
        return self.apply(Op.LESS, other)

    def below(self, other: "Value") -> "Value":
        """Unsigned."""
        return (self ^ 1 << 63).less(other ^ 1 << 63)

    def equals(self, other: Term) -> "Value":
        return self.apply(Op.EQUAL, other)

    def choose(self, if_set: Term, if_zero: Term) -> "Value":
        return self.apply(Op.SELECT, if_set, if_zero)

    def minimum(self, other: Term) -> "Value":
        return self.less(other).choose(self, other)

    def maximum(self, other: Term) -> "Value":
        return self.less(other).choose(other, self)

    def field(self, start: Term, bits: int, signed: bool = False) -> "Value":
        return (self >> start).apply(Op.EXTEND, mode=bits) if signed else self >> start & (1 << bits) - 1

    def of_lane(self, lane: Term) -> "Value":
        return self.apply(Op.GATHER, lane)


class Assembler:
    """Collects steps, and numbers the rows: a warp's own from 0 up, the common ones from -1 down."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._prologue: list[Step] = []
        self._instructions: list[tuple[int, int, int, int, int]] = []
        self._warp_rows = {source.name: int(source) for source in Input}
        self._common_rows: dict[object, int] = {}
        self._initial: list[int] = []
        self._first_step = 0
        self._computed: dict[tuple[int, ...], Value] = {}

    def register(self, name: str) -> Value:
        return Value(self, self._warp_rows.setdefault(name, len(self._warp_rows)))

    def value(self, term: Term) -> Value:
        return term if isinstance(term, Value) else self._common(term & _ALL_BITS, term & _ALL_BITS)

    def constant(self, address: int, size: int) -> Value:
        """Memory that is read once, when a launch starts."""
        known = (address, size) in self._common_rows
        constant = self._common((address, size))
        if not known:
            self._prologue.append(
                (Op.LOAD, constant.row, self.value(address).row, self.value(1).row, 0, size, 0)
            )
        return constant

    def compute(
        self, op: Op, a: Term = 0, b: Term = 0, c: Term = 0, mode: int = 0, variant: int = 0
    ) -> Value:
        """The result of a step, which is emitted once however often an instruction asks for it."""
        key = (op, self.value(a).row, self.value(b).row, self.value(c).row, mode, variant)
        if key not in self._computed:
            self._computed[key] = self._common(("temporary", len(self._computed)))
            self._steps.append((op, self._computed[key].row, *key[1:]))
        return self._computed[key]

    def write(self, name: str, value: Term, uniform: bool) -> None:
        op = Op.WRITE_UNIFORM if uniform else Op.WRITE
        self._steps.append((op, self.register(name).row, self.value(value).row, 0, 0, 0, 0))

    def discard_instruction(self) -> None:
        del self._steps[self._first_step :]
        self._computed.clear()

    def end_instruction(self, guard: Value | None, negated: bool, destination: Value | None) -> None:
        rows = [-1 if value is None else value.row for value in (guard, destination)]
        self._instructions.append((self._first_step, len(self._steps), rows[0], negated, rows[1]))
        self._first_step = len(self._steps)
        self._computed.clear()

    def program(self) -> Program:
        return Program(
            np.array(self._steps, np.int32),
            np.array(self._prologue, np.int32),
            np.array(self._instructions, np.int32),
            np.array(self._initial, np.uint64),
            len(self._warp_rows),
        )

    def _common(self, key: object, initial: int = 0) -> Value:
        if key not in self._common_rows:
            self._common_rows[key] = ~len(self._initial)
            self._initial.append(initial)
        return Value(self, self._common_rows[key])
