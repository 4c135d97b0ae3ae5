"""Build a program for the native lane machine from expressions over rows of 64-bit lanes."""

from dataclasses import dataclass
from typing import NamedTuple, Union

import numpy as np

from gcl_sampler._native._emulator import Element, Input, Op, Program

WORD = 0xFFFF_FFFF
_ALL_BITS = (1 << 64) - 1

Term = Union["Value", int]


class Step(NamedTuple):
    op: Op
    result: int
    a: int
    b: int
    c: int
    mode: int = 0
    variant: int = 0

    @property
    def operands(self) -> tuple[int, int, int]:
        return self.a, self.b, self.c

    @property
    def is_pure(self) -> bool:
        """Whether its result is all that it changes."""
        return self.op <= Op.LOAD


class Product(NamedTuple):
    """What a MATRIX step computes; program.hpp explains the fields."""

    rows: int
    depth: int
    left: Element
    right: Element
    sum: Element
    saturates: bool = False
    differs: bool = False


@dataclass(frozen=True)
class Value:
    """A row of the machine. Its operators emit steps and wrap at 64 bits; `>>` is unsigned."""

    assembler: "StepAssembler"
    row: int

    def apply(self, op: Op, b: Term = 0, c: Term = 0, mode: int = 0, variant: int = 0) -> "Value":
        return self.assembler.compute(op, self, b, c, mode, variant)

    @property
    def is_zero(self) -> bool:
        return self.row == self.assembler.zero.row

    def _unless_zero(self, op: Op, other: Term) -> "Value":
        return self if self.assembler.value(other).is_zero else self.apply(op, other)

    def __add__(self, other: Term) -> "Value":
        """Where this value is itself a sum or a product, the addition joins its step."""
        assembler, addend = self.assembler, self.assembler.value(other)
        if self.is_zero or addend.is_zero:
            return addend if self.is_zero else self
        step = assembler.step_of(self)
        if step and step.op in (Op.ADD, Op.MULTIPLY) and step.c == assembler.zero.row:
            op = Op.ADD if step.op == Op.ADD else Op.MULTIPLY_ADD
            return assembler.compute(op, Value(assembler, step.a), Value(assembler, step.b), addend)
        return self.apply(Op.ADD, addend)

    def __sub__(self, other: Term) -> "Value":
        return self._unless_zero(Op.SUBTRACT, other)

    def __mul__(self, other: Term) -> "Value":
        return self if self.is_zero else self.apply(Op.MULTIPLY, other)

    def __and__(self, other: Term) -> "Value":
        return self.apply(Op.AND, other)

    def __or__(self, other: Term) -> "Value":
        return self.assembler.value(other) if self.is_zero else self._unless_zero(Op.OR, other)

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
        """Compare as signed numbers."""
        return self.apply(Op.LESS, other)

    def below(self, other: "Value") -> "Value":
        """Compare as unsigned numbers."""
        return (self ^ 1 << 63).less(other ^ 1 << 63)

    def equals(self, other: Term) -> "Value":
        return self.apply(Op.EQUAL, other)

    def choose(self, if_set: Term, if_zero: Term) -> "Value":
        """`if_set` in the lanes where this value is not zero, and `if_zero` in the others."""
        return self.apply(Op.SELECT, if_set, if_zero)

    def minimum(self, other: Term) -> "Value":
        return self.less(other).choose(self, other)

    def maximum(self, other: Term) -> "Value":
        return self.less(other).choose(other, self)

    def field(self, start: Term, bits: int, signed: bool = False) -> "Value":
        return (self >> start).apply(Op.EXTEND, mode=bits) if signed else self >> start & (1 << bits) - 1

    def of_lane(self, lane: Term) -> "Value":
        """In each lane, the value that the lane numbered `lane` holds."""
        return self.apply(Op.GATHER, lane)


class StepAssembler:
    """Collects steps, and numbers the rows: a warp's own from 0 up, the common ones from -1 down."""

    def __init__(self, register_count: int) -> None:
        self._steps: list[Step] = []
        self._instructions: list[tuple[int, int, int, int, int]] = []
        self._constants: list[tuple[int, int, int]] = []
        self._products: list[Product] = []
        # General registers lie in order, so that a step can name a run of them by the first.
        names = [*Input.__members__, *(f"R{number}" for number in range(register_count))]
        self._warp_rows = {name: row for row, name in enumerate(names)}
        self._common_rows: dict[object, Value] = {}
        self._initial: list[int] = []
        # The steps of the current instruction, and their results by what they compute.
        self._pending: list[Step] = []
        self._computed: dict[tuple[int, ...], Value] = {}
        self.zero = self.value(0)

    def register(self, name: str) -> Value:
        return Value(self, self._warp_rows.setdefault(name, len(self._warp_rows)))

    def value(self, term: Term) -> Value:
        return term if isinstance(term, Value) else self._common(term & _ALL_BITS, term & _ALL_BITS)

    def constant(self, address: int, size: int) -> Value:
        """A value from a constant bank, which is read once when a launch starts."""
        if (address, size) not in self._common_rows:
            self._constants.append((self._common((address, size)).row, address, size))
        return self._common((address, size))

    def compute(
        self, op: Op, a: Term = 0, b: Term = 0, c: Term = 0, mode: int = 0, variant: int = 0
    ) -> Value:
        """The result of a step, which is emitted once however often an instruction asks for it."""
        inputs = self.value(a).row, self.value(b).row, self.value(c).row, mode, variant
        result = self._computed.get((op, *inputs))
        if result is None:
            result = self._computed[op, *inputs] = self._common(("temporary", len(self._computed)))
            self._pending.append(Step(op, result.row, *inputs))
        return result

    def step_of(self, value: Value) -> Step | None:
        return next((step for step in self._pending if step.result == value.row), None)

    def multiply_matrices(self, product: Product, a: Value, b: Value, c: Value, d: Value) -> None:
        """Each matrix is given by its first register."""
        self.compute(Op.MATRIX, a, b, c, len(self._products), d.row)
        self._products.append(product)

    def write(self, name: str, value: Term, uniform: bool) -> None:
        op, zero = Op.BROADCAST if uniform else Op.MOVE, self.zero.row
        self._pending.append(Step(op, self.register(name).row, self.value(value).row, zero, zero))

    def discard_instruction(self) -> None:
        self._pending.clear()
        self._computed.clear()

    def end_instruction(self, guard: Value | None, negated: bool, destination: Value | None) -> None:
        first_step = len(self._steps)
        self._steps += _without_moves(_without_dead_steps(self._pending))
        rows = [-1 if value is None else value.row for value in (guard, destination)]
        self._instructions.append((first_step, len(self._steps), rows[0], negated, rows[1]))
        self.discard_instruction()

    def program(self) -> Program:
        return Program(
            np.array(self._steps, np.int32),
            np.array(self._instructions, np.int32),
            np.array(self._constants, np.int64),
            np.array(self._products, np.int32),
            np.array(self._initial, np.uint64),
            len(self._warp_rows),
        )

    def _common(self, key: object, initial: int = 0) -> Value:
        if key not in self._common_rows:
            self._common_rows[key] = Value(self, ~len(self._initial))
            self._initial.append(initial)
        return self._common_rows[key]


def _without_dead_steps(steps: list[Step]) -> list[Step]:
    kept: list[Step] = []
    needed: set[int] = set()
    for step in reversed(steps):
        if step.result >= 0 or step.result in needed or not step.is_pure:
            kept.append(step)
            needed.update(step.operands)
    return kept[::-1]


def _without_moves(steps: list[Step]) -> list[Step]:
    """Drop a move by letting the step before it write the register, if no later step uses either row."""
    for move in [step for step in steps if step.op == Op.MOVE and step.a < 0]:
        others = [step for step in steps if step is not move]
        place = next((place for place, step in enumerate(others) if step.result == move.a), None)
        if place is None or not others[place].is_pure:
            continue
        used_later = {row for step in others[place + 1 :] for row in (step.result, *step.operands)}
        if used_later.isdisjoint((move.a, move.result)):
            others[place] = others[place]._replace(result=move.result)
            steps = others
    return steps
