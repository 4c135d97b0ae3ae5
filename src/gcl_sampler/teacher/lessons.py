"""Which programs the encoder learns from, and on which designs."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from gcl_sampler.gpu.random_designs import random_designs, stock_design
from gcl_sampler.teacher.kernels import generate_program
from gcl_sampler.teacher.labels import Lesson

# One generated program in this many is held out for validation.
_VALIDATION_EVERY = 10
# One in this many has only random designs, so that the encoder also meets traces counted for such a GPU.
_NO_STOCK_EVERY = 3


class LabelSettings(BaseModel):
    """How much to label. A generated kernel takes about a tenth of a CPU-second on each design."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    generated_kernels: NonNegativeInt  # those of the seeds from 0
    designs_per_kernel: PositiveInt
    designs_per_workload: PositiveInt  # for each training and validation workload
    skipped_workloads: tuple[str, ...] = ()  # those that would take too long; they keep their own truth


def generated_lesson(seed: int, designs: int) -> Lesson:
    """The program of this seed on so many designs of its own, all near the size that it is meant for."""
    program = generate_program(seed)
    drawn = random_designs(designs, f"teach-{seed}", program.generation, program.scale)
    if seed % _NO_STOCK_EVERY:
        drawn[0] = stock_design(program.generation, program.scale)
    split = "train" if seed % _VALIDATION_EVERY else "validation"
    return Lesson(program.name, split, seed, tuple(drawn))


def traced_lesson(name: str, split: str, traces: Path, generation: str, designs: int) -> Lesson:
    """A traced program on so many designs: its generation's preset first, and then random ones."""
    drawn = random_designs(designs - 1, f"teach-{name}", generation)
    return Lesson(name, split, traces, (stock_design(generation), *drawn))
