"""What a proxy must imitate of each opcode, and which registers it really uses."""

from typing import Literal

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

_OPCODES: dict[Operation, str] = {
    "multiply": "IMAD IMUL XMAD",
    "convert": "F2F F2FP F2I F2IP FRND I2F I2FP",
    "shuffle": "SHFL",
    "uniform": "LDCU R2UR S2UR VOTEU",
    "float": "FADD FCHK FCMP FFMA FMNMX FMUL FSEL FSET FSETP FSWZADD",
    "half": "HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2",
    "double": "DADD DFMA DMNMX DMUL DSET DSETP",
    "special": "MUFU",
    "tensor": "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA QGMMA QMMA",
    "load": "LD LDG LDL LDS LDSM",
    "store": "ST STG STL STS STSM",
    "atomic": "ATOM ATOMG ATOMS RED REDG",
    "copy": "LDGSTS",
    "commit": "LDGDEPBAR",
    "wait": "DEPBAR",
    "barrier": "BAR",
    "control": "BMOV BPT BRA BREAK BRK BRX BRXU BSSY BSYNC CAL CALL CONT EXIT JCAL JMP JMX JMXU KILL "
    "NANOSLEEP NOP PBK PCNT RET SSY SYNC WARPSYNC YIELD",
}
_OPERATIONS = {base: operation for operation, bases in _OPCODES.items() for base in bases.split()}
_SPACES: dict[Space, str] = {
    "global": "ATOMG LDG LDGSTS RED REDG STG",
    "shared": "ATOMS LDS LDSM STS STSM",
    "local": "LDL STL",
}
_NAMED_SPACES = {base: space for space, bases in _SPACES.items() for base in bases.split()}
MEMORY_OPERATIONS = ("load", "store", "atomic", "copy")
# Their first operand is a predicate, so a trace lists their result as their first source.
_RESULT_AS_SOURCE = ("ATOM", "ATOMG", "SHFL")


def base_of(instruction: Instruction) -> str:
    return instruction.opcode.partition(".")[0].removesuffix("32I").removesuffix("_")


def operation_of(instruction: Instruction) -> Operation:
    base = base_of(instruction)
    operation = _OPERATIONS.get(base, "uniform" if base.startswith("U") else "integer")
    return "integer" if operation in MEMORY_OPERATIONS and not instruction.width else operation


def named_space(instruction: Instruction) -> Space | None:
    """None for a generic access, whose address tells."""
    return _NAMED_SPACES.get(base_of(instruction))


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
    operation, base = operation_of(instruction), base_of(instruction)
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
