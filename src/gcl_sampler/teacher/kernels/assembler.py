"""Collects a kernel's instructions on virtual registers, and then allocates real ones as a compiler does.

Registers matter to timing, since an instruction waits for an earlier write to any register that it names.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from gcl_sampler.teacher.kernels.code import CodeLoop, CodeSection, Statement, Unevenness
from gcl_sampler.teacher.kernels.patterns import Condition, Stream
from gcl_sampler.traces import Instruction
from gcl_sampler.traces.records import ZERO_REGISTER

# A value takes up to four consecutive virtual registers, numbered above all real ones.
_MOST_WORDS = 4
_FIRST_VIRTUAL = 1024
_STACK_POINTER = 1
_INSTRUCTION_BYTES = 16
# Opcodes are given as Turing spells them.
_AMPERE_SPELLINGS = (
    (r"\.SYS$", ""),
    (r"^LDS\.U\b", "LDS"),
    (r"^BAR\.SYNC$", "BAR.SYNC.DEFER_BLOCKING"),
    (r"^HMMA\.1688", "HMMA.16816"),
    (r"^F2F\.F16\.F32$", "F2FP.PACK_AB"),
)


class TraceAssembler:
    def __init__(self, generation: str) -> None:
        self._spellings = () if generation == "turing" else _AMPERE_SPELLINGS
        self._words: list[int] = []  # of each value
        self._kept: set[int] = set()
        self._condition: Condition | None = None
        self._predicated = False
        self._statements: list[Statement] = []
        self._loops: list[CodeLoop] = []
        self._sections: list[CodeSection] = []
        self.emit("MOV", _STACK_POINTER)

    def value(self, words: int = 1, kept: bool = False) -> int:
        """A new value's first register. It is freed after its last use, unless it is `kept` across loops."""
        if kept:
            self._kept.add(len(self._words))
        self._words.append(words)
        return _FIRST_VIRTUAL + _MOST_WORDS * (len(self._words) - 1)

    def compute(self, opcode: str, *sources: int, words: int = 1, kept: bool = False) -> int:
        """Emit an instruction that gives a new value."""
        self.emit(opcode, result := self.value(words, kept), sources)
        return result

    def emit(
        self,
        opcode: str,
        result: int | None = None,
        sources: Sequence[int] = (),
        stream: Stream | None = None,
        copy: int = 0,
    ) -> None:
        for pattern, spelling in self._spellings:
            opcode = re.sub(pattern, spelling, opcode)
        results = () if result is None else (result,)
        instruction = Instruction(0, opcode, results, tuple(sources), stream.width if stream else 0)
        self._statements.append(Statement(instruction, self._condition, self._predicated, stream, copy))

    @contextmanager
    def only_if(self, condition: Condition | None, predicated: bool = False) -> Iterator[None]:
        """What is emitted within is run only by the threads for which the condition holds."""
        outer = self._condition, self._predicated
        self._condition, self._predicated = condition, predicated
        yield
        self._condition, self._predicated = outer

    def end_loop(self, trips: int = 1, copies: int = 1, unevenness: Unevenness = "even") -> None:
        """Make a loop of what was emitted since the last one."""
        if self._statements:
            self._loops.append(CodeLoop(tuple(self._statements), trips, copies, unevenness))
        self._statements = []

    def end_section(self, rounds: int = 1) -> None:
        self.end_loop()
        self._sections.append(CodeSection(tuple(self._loops), rounds))
        self._loops = []

    def finish(self) -> tuple[tuple[CodeSection, ...], int]:
        """The sections with real registers and addresses, and the number of registers that they use."""
        statements = [each for part in self._sections for loop in part.loops for each in loop.statements]
        real = self._allocate([statement.instruction for statement in statements])
        pcs = count(0, _INSTRUCTION_BYTES)

        def placed(statement: Statement) -> Statement:
            _, opcode, results, sources, width, _ = statement.instruction
            results, sources = (tuple(real.get(each, each) for each in group) for group in (results, sources))
            return statement._replace(instruction=Instruction(next(pcs), opcode, results, sources, width))

        def placed_loop(loop: CodeLoop) -> CodeLoop:
            return replace(loop, statements=tuple(map(placed, loop.statements)))

        sections = tuple(replace(part, loops=tuple(map(placed_loop, part.loops))) for part in self._sections)
        return sections, max(real.values()) + 1

    def _allocate(self, instructions: list[Instruction]) -> dict[int, int]:
        """Linear scan: each value takes the lowest aligned registers that are free when it first appears."""
        first_use: dict[int, int] = {}
        last_use: dict[int, int] = {}
        for place, instruction in enumerate(instructions):
            for register in (*instruction.sources, *instruction.destinations):
                if register >= _FIRST_VIRTUAL:
                    value = (register - _FIRST_VIRTUAL) // _MOST_WORDS
                    first_use.setdefault(value, place)
                    last_use[value] = len(instructions) if value in self._kept else place
        busy_until = [0] * ZERO_REGISTER
        busy_until[_STACK_POINTER] = len(instructions)
        real: dict[int, int] = {}
        for value, place in first_use.items():
            words = self._words[value]
            starts = range(0, ZERO_REGISTER - words, words)
            start = next(each for each in starts if max(busy_until[each : each + words]) <= place)
            busy_until[start : start + words] = [max(last_use[value], place + 1)] * words
            real |= {_FIRST_VIRTUAL + _MOST_WORDS * value + word: start + word for word in range(words)}
        return real
