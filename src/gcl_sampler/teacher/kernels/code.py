"""A generated kernel's code: sections that run in order, each a number of rounds over some loops."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from gcl_sampler.teacher.kernels.patterns import Condition, Stream
from gcl_sampler.traces import Instruction

# Who differs in the number of trips: nobody, random blocks, warps or threads, or later threads make more.
Unevenness = Literal["even", "blocks", "warps", "threads", "triangle"]


class Statement(NamedTuple):
    """An instruction, run by the threads for which `condition` holds.

    A warp that has no such thread jumps over it or, if it is `predicated`, issues it with an empty mask.
    """

    instruction: Instruction
    condition: Condition | None = None
    predicated: bool = False
    stream: Stream | None = None
    copy: int = 0  # which copy of an unrolled body it is in


@dataclass(frozen=True)
class CodeLoop:
    """Straight code is a loop of one trip. `trips` is the mean over threads."""

    statements: tuple[Statement, ...]
    trips: int = 1
    copies: int = 1
    unevenness: Unevenness = "even"


@dataclass(frozen=True)
class CodeSection:
    loops: tuple[CodeLoop, ...]
    rounds: int = 1


@dataclass(frozen=True)
class KernelCode:
    """Every thread runs the first section, which ends with an exit for those that have no work.

    Those are the threads past the end of the data, and those for which `working` does not hold.
    """

    sections: tuple[CodeSection, ...]
    block_threads: int
    registers: int
    shared_bytes: int
    working: Condition | None = None
