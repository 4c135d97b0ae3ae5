"""What each SASS instruction means, as steps of the lane machine in _native/emulator/program.hpp."""

from collections.abc import Sequence
from dataclasses import dataclass

from gcl_sampler._native._emulator import Op, Program
from gcl_sampler.emulator.lowering import control, floats, halves, integers, matrices, memory
from gcl_sampler.emulator.lowering.assembler import StepAssembler, Value
from gcl_sampler.emulator.lowering.decoder import AddressLayout, Decoder, Lowering, Unsupported
from gcl_sampler.emulator.sass import Operand, Sass
from gcl_sampler.traces.records import ZERO_REGISTER

__all__ = ["LOWERINGS", "AddressLayout", "Lowered", "lower"]

_FAMILIES = (control, floats, halves, integers, matrices, memory)
LOWERINGS: dict[str, Lowering] = {
    name: each for family in _FAMILIES for name, each in family.LOWERINGS.items()
}
# An operand names the first of its registers, and a call to the host reads R4 to R11 without naming them.
_LONGEST_REGISTER_RUN = 12


@dataclass(frozen=True)
class Lowered:
    program: Program
    # Why an instruction cannot be executed, by its index. That matters only if a lane reaches it.
    unsupported: dict[int, str]


def lower(listing: Sequence[Sass], layout: AddressLayout) -> Lowered:
    named = (operand.register for sass in listing for operand in sass.operands)
    highest = max((number for number in named if number != ZERO_REGISTER), default=0)
    assembler, unsupported = StepAssembler(highest + _LONGEST_REGISTER_RUN), {}
    for index, sass in enumerate(listing):
        decoder = Decoder(sass, assembler, layout)
        try:
            if decoder.name not in LOWERINGS:
                raise Unsupported("the opcode is unknown")
            LOWERINGS[decoder.name](decoder)
            decoder.finish()
        except Unsupported as error:
            unsupported[index] = str(error)
            assembler.discard_instruction()
            assembler.compute(Op.UNSUPPORTED)
        first = sass.operands[0] if sass.operands else None
        written = assembler.register(first.name) if first and first.kind == "register" else None
        assembler.end_instruction(*_guard(assembler, decoder.guard), written)
    return Lowered(assembler.program(), unsupported)


def _guard(assembler: StepAssembler, guard: Operand | None) -> tuple[Value | None, bool]:
    if guard is None:
        return None, False
    # PT's row is never written and so holds zeros, the opposite of its meaning.
    return assembler.register(guard.name), bool(guard.prefix) != guard.name.endswith("T")
