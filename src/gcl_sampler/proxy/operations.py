"""What a proxy must imitate of each opcode, and which registers it really uses."""

from typing import Literal, cast

from gcl_sampler.gpu.opcodes import GENERIC_ACCESSES, facts_of
from gcl_sampler.gpu.spellings import base_of
from gcl_sampler.traces import Instruction
from gcl_sampler.traces.records import ZERO_REGISTER

Operation = Literal[
    "integer",
    "multiply",
    "convert",
    "shuffle",
    "uniform",
    "float",
    "half",
    "double",
    "special",
    "tensor",
    "load",
    "store",
    "atomic",
    "copy",
    "commit",
    "wait",
    "barrier",
    "control",
]
Space = Literal["global", "shared", "local"]

# Opcodes that a proxy imitates with an operation of their own, whatever unit runs them.
_OWN_OPERATIONS: dict[str, Operation] = {
    **{"IMAD": "multiply", "IMUL": "multiply", "XMAD": "multiply", "SHFL": "shuffle"},
    **{"LDGSTS": "copy", "LDGDEPBAR": "commit", "DEPBAR": "wait", "BAR": "barrier"},
}
_UNIT_OPERATIONS: dict[str, Operation] = {"FP64": "double", "SPECIAL": "special", "TENSOR": "tensor"}
MEMORY_OPERATIONS = ("load", "store", "atomic", "copy")
# Their first operand is a predicate, so a trace lists their result as their first source.
_RESULT_AS_SOURCE = ("ATOM", "ATOMG", "SHFL")


def operation_of(instruction: Instruction) -> Operation:
    operation = _operation(base_of(instruction.opcode))
    return "integer" if operation in MEMORY_OPERATIONS and not instruction.width else operation


def _operation(base: str) -> Operation:
    facts = facts_of(base)
    if operation := _OWN_OPERATIONS.get(base) or _UNIT_OPERATIONS.get(facts.unit):
        return operation
    if facts.access:
        return cast(Operation, facts.access[1])
    if facts.unit == "FP32":
        return "half" if base.startswith("H") else "float"
    if facts.kind == "uniform" or base.startswith("U"):
        return "uniform"
    if facts.kind == "control":
        return "control"
    return "convert" if facts.family == "convert" else "integer"


def named_space(instruction: Instruction) -> Space | None:
    """The address space that the opcode names, or None for a generic access."""
    base = base_of(instruction.opcode)
    access = facts_of(base).access
    return cast(Space, access[0]) if access and base not in GENERIC_ACCESSES else None


def access_width(instruction: Instruction) -> int:
    """Bytes for each lane, as a power of two up to 16. A trace's own figure is wrong for matrix loads."""
    base, *modifiers = instruction.opcode.split(".")
    if base in ("LDSM", "STSM"):
        return 16 if "4" in modifiers else 8 if "2" in modifiers else 4
    return min(16, 1 << max(1, instruction.width).bit_length() - 1)


def registers_of(instruction: Instruction) -> tuple[list[int], list[int], list[int]]:
    """The registers written, those read as data and those read as an address.

    A trace names only the first register of a wide operand; the others are filled in.
    """
    operation, base = operation_of(instruction), base_of(instruction.opcode)
    written, read = list(instruction.destinations[:1]), list(instruction.sources)
    if not written and base in _RESULT_AS_SOURCE:
        written, read = read[:1], read[1:]
    address: list[int] = []
    result_words, source_words = 1, [1] * len(read)
    if operation in MEMORY_OPERATIONS:
        count = 2 if operation == "copy" else 1
        if operation == "store" and len(read) == 1:  # its address is uniform
            count = 0
        address, read = read[:count], read[count:]
        result_words = max(1, access_width(instruction) // 4)
        source_words = [result_words] * len(read)
    elif operation == "double":
        result_words, source_words = 2, [2] * len(read)
    elif operation == "tensor":
        read = read[:3]
        result_words, source_words = 4 if ".F32" in instruction.opcode else 2, [2, 1]
        source_words = [*source_words, result_words][: len(read)]
    return (
        _widened(written, [result_words] * len(written)),
        _widened(read, source_words),
        _widened(address, [1] * len(address)),
    )


def _widened(registers: list[int], words: list[int]) -> list[int]:
    pairs = zip(registers, words, strict=True)
    return [first + word for first, count in pairs if first < ZERO_REGISTER for word in range(count)]
