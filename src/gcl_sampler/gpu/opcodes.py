"""What is known of each opcode. The table is `_native/opcodes/table.hpp`, so that the scanner shares it."""

from typing import NamedTuple

from gcl_sampler._native import _opcodes

INSTRUCTION_KINDS = tuple(_opcodes.KINDS)


class OpcodeFacts(NamedTuple):
    kind: str  # what it counts as in a launch's instruction mix: one of `INSTRUCTION_KINDS`
    family: str  # its token in a graph
    unit: str  # what runs it in the built-in model: a key of `Machine.units`

    @property
    def access(self) -> tuple[str, str] | None:
        """Such as ("shared", "load"), for what the memory unit loads, stores or updates atomically.

        A generic access counts as global here, though its address decides.
        """
        space, _, action = self.kind.partition("_")
        return (space, action) if self.unit == "MEMORY" and action else None


OPCODES = {
    base: OpcodeFacts(kind, family, unit)
    for kind, family, unit, bases in _opcodes.ROWS
    for base in bases.split()
}
GENERIC_ACCESSES = ("LD", "ST", "ATOM")


def facts_of(opcode: str) -> OpcodeFacts:
    """Look an opcode up. An unknown one runs on the integer unit, or the uniform one if it starts with U."""
    base = opcode.partition(".")[0]
    return OPCODES.get(base) or OpcodeFacts("other", "other", "UNIFORM" if base[:1] == "U" else "INTEGER")
