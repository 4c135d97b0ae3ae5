"""A generated program: one kernel, launched at several sizes on fresh and on reused arrays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.l2 import SECTOR_BYTES
from gcl_sampler.gpu.presets import GENERATIONS
from gcl_sampler.teacher.kernels.code import KernelCode
from gcl_sampler.teacher.kernels.compiler import compile_outline
from gcl_sampler.teacher.kernels.dice import Dice
from gcl_sampler.teacher.kernels.execution import LaunchSize, execute
from gcl_sampler.teacher.kernels.outlines import draw_outline
from gcl_sampler.traces import Header, Workload, trace_text

# Raise it whenever a seed gives other traces than before, since stored labels name only the seed.
GENERATOR_VERSION = 1
_GENERATION_WEIGHTS = {"turing": 5, "ampere": 3, "ada": 2}
# Work is what a launch costs to label, counted in warp instructions. This is that of the largest launch.
_WORK = (8_000, 90_000)
_WORK_OF_A_SECTOR = 2
_WAVES = (0.6, 8.0)
_FULL_SIZE_SHARE = 0.2
_FEWEST_SMS = 2


@dataclass(frozen=True)
class GeneratedProgram:
    """`scale` is the size of the GPU that the launches are meant for, as a share of its preset."""

    name: str
    plan: str
    generation: str
    scale: float
    code: KernelCode
    sizes: tuple[LaunchSize, ...]

    def header(self, number: int) -> Header:
        return Header(
            name=f"{self.plan}_{self.name}",
            kernel_id=number,
            grid=(self.sizes[number - 1].blocks, 1, 1),
            block=(self.code.block_threads, 1, 1),
            shared_bytes=self.code.shared_bytes,
            registers=self.code.registers,
            binary_version=GENERATIONS[self.generation].binary_version,
        )

    def workload(self) -> Workload:
        """The program in memory. A launch's text is made each time that it is read."""
        return Workload(Path(self.name), [_GeneratedTrace(self, n) for n in range(1, len(self.sizes) + 1)])


@dataclass(frozen=True)
class _GeneratedTrace:
    program: GeneratedProgram
    number: int

    @property
    def name(self) -> str:
        return f"{self.program.name}/kernel-{self.number}.traceg"

    def identity(self) -> str:
        return f"{self.name}:{GENERATOR_VERSION}"

    def chunks(self) -> Iterator[bytes]:
        program = self.program
        return trace_text(
            program.header(self.number), [execute(program.code, program.sizes[self.number - 1])]
        )


def generated_workload(seed: int) -> Workload:
    return generate_program(seed).workload()


def generate_program(seed: int) -> GeneratedProgram:
    """The program of this seed. Its GPU is made small enough for its launches to fill it cheaply."""
    dice = Dice(f"program-{seed}")
    generation = dice.weighted(_GENERATION_WEIGHTS)
    outline = draw_outline(dice)
    code = compile_outline(outline, generation, dice)
    gpu = PRESETS[generation]

    work, length = dice.log_uniform(*_WORK), 1.0
    resident = gpu.resident_blocks(code.block_threads, code.registers, code.shared_bytes)
    blocks_per_sm = resident * dice.log_uniform(*_WAVES)
    block_work = _work_of_a_block(code, length)
    sm_count: float = gpu.sm_count
    if not dice.chance(_FULL_SIZE_SHARE):
        sm_count = min(max(work / block_work / blocks_per_sm, _FEWEST_SMS), gpu.sm_count)
        # If even the smallest GPU is too dear to fill, the loops are shortened and the work may double.
        wanted = sm_count * blocks_per_sm * block_work
        length = min(1.0, max(2 * work / wanted, 0.25))
        block_work, work = _work_of_a_block(code, length), min(wanted, 2 * work)
    most_blocks = max(1, round(work / block_work))

    has_barriers = any(phase.barrier for phase in outline.phases)
    sizes = _draw_sizes(
        dice, LaunchSize(most_blocks, length=length), 0 if has_barriers else code.block_threads
    )
    scale = round(sm_count) / gpu.sm_count
    return GeneratedProgram(f"generated-{seed:06}", outline.plan, generation, scale, code, sizes)


def _work_of_a_block(code: KernelCode, length: float) -> float:
    """Measured on a few blocks, none of which exits early."""
    blocks = math.ceil(128 / code.block_threads)
    records = execute(replace(code, working=None), LaunchSize(blocks, length=length))
    is_global = records.addresses >= Header.local_base  # the heap lies above the other spaces
    sectors = records.addresses[is_global] // SECTOR_BYTES
    return (len(records) + _WORK_OF_A_SECTOR * np.count_nonzero(np.diff(sectors))) / blocks


def _draw_sizes(dice: Dice, largest: LaunchSize, most_idle_threads: int) -> tuple[LaunchSize, ...]:
    """The largest launch, two within a factor of six of it, and one of any smaller size."""
    shares = [
        1,
        dice.uniform(0.3, 1),
        dice.log_uniform(1 / 6, 0.6),
        dice.log_uniform(1 / largest.blocks, 1) / 2,
    ]
    # In falling order, a launch that reuses the arrays finds all of its data touched before.
    if dice.chance(0.5):
        dice.shuffle(shares)
    varies_length, varies_activity = dice.chance(0.5), dice.chance(0.5)
    sizes, buffers = [], 0
    for share in shares:
        buffers += dice.chance(0.3)
        sizes.append(
            LaunchSize(
                blocks=max(1, round(largest.blocks * share)),
                idle_threads=dice.randrange(most_idle_threads)
                if most_idle_threads and dice.chance(0.4)
                else 0,
                length=largest.length * (dice.log_uniform(0.4, min(share**-0.5, 3)) if varies_length else 1),
                activity=dice.log_uniform(0.3, 2) if varies_activity else 1,
                buffers=buffers,
            )
        )
    return tuple(sizes)
