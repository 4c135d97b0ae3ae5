"""An opcode as family, base and modifiers, so that a new one still resembles its relatives."""

from typing import NamedTuple

from gcl_sampler.gpu.opcodes import facts_of

# A family's place here is its token, on which stored encoders depend.
FAMILIES = (
    *("integer", "float", "half", "double", "special", "convert", "tensor", "compare", "move", "uniform"),
    *("collective", "constant", "load", "store", "atomic", "shared load", "shared store", "shared atomic"),
    *("branch", "converge", "barrier", "other"),
)


class Opcode(NamedTuple):
    family: str
    base: str
    modifiers: tuple[str, ...]

    @property
    def shared(self) -> bool:
        return self.family.startswith("shared")

    @property
    def reads(self) -> bool:
        """Whether its memory operand, if it has one, is read."""
        return not self.family.endswith("store")

    @property
    def writes(self) -> bool:
        return self.family.endswith(("store", "atomic"))


def split_opcode(text: str) -> Opcode:
    base, *modifiers = text.split(".")
    return Opcode(facts_of(base).family, base, tuple(modifiers))
