"""Small generated launches whose behaviour is known by construction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcl_sampler.traces import Header, Instruction, Records

BASE = 0x7F10_0000_0000
LINE = 128


class Step(NamedTuple):
    """One executed instruction. Its lanes are the first len(addresses), or all without addresses."""

    instruction: Instruction
    addresses: Sequence[int] = ()


@dataclass(frozen=True)
class Kernel:
    header: Header
    records: Records


def compute(opcode, destination, *sources, pc=0x10):
    return Step(Instruction(pc, opcode, (destination,), sources))


def load(destination, address, *, after=1, stride=4, opcode="LDG.E", width=4, lanes=32, pc=0x20):
    """A load whose address is in register `after`."""
    instruction = Instruction(pc, opcode, (destination,), (after,), width)
    return Step(instruction, [address + stride * lane for lane in range(lanes)])


def store(source, address, *, stride=4, opcode="STG.E", width=4, lanes=32, pc=0x30):
    return Step(Instruction(pc, opcode, (), (1, source), width), [address + stride * n for n in range(lanes)])


BARRIER = Step(Instruction(0x40, "BAR.SYNC"))
EXIT = Step(Instruction(0x50, "EXIT"))


def kernel(
    program: Callable[[int, int], Iterable[Step]], blocks=1, warps=1, name="generated", **header
) -> Kernel:
    """A launch in which warp w of block b runs `program(b, w)` and then exits."""
    places = [(block, warp) for block in range(blocks) for warp in range(warps)]
    traces = [[*program(*place), EXIT] for place in places]
    steps = [step for trace in traces for step in trace]
    numbers = {instruction: n for n, instruction in enumerate(dict.fromkeys(s.instruction for s in steps))}
    records = Records(
        instructions=tuple(numbers),
        warp_block=np.array([block for block, _ in places], np.int64),
        warp_index=np.array([warp for _, warp in places], np.int32),
        warp_offsets=np.cumsum([0, *map(len, traces)]),
        instruction=np.array([numbers[step.instruction] for step in steps], np.uint32),
        mask=np.array([(1 << (len(step.addresses) or 32)) - 1 for step in steps], np.uint32),
        address_offsets=np.cumsum([0, *(len(step.addresses) for step in steps)]),
        addresses=np.array([address for step in steps for address in step.addresses], np.uint64),
    )
    fields = {"kernel_id": 1, "registers": 16, "binary_version": 75} | header
    return Kernel(Header(name=name, grid=(blocks, 1, 1), block=(32 * warps, 1, 1), **fields), records)


def latency_bound(blocks=4, loads=24) -> Kernel:
    """Each warp chases pointers through memory that nothing has touched."""

    def chase(block, warp):
        start = BASE + (2 * block + warp) * loads * LINE
        for hop in range(loads):
            yield load(2, start + hop * LINE, after=3)
            yield compute("IMAD", 3, 2)

    return kernel(chase, blocks, warps=2, name="pointer_chase")


def barrier_bound(blocks=4, rounds=8) -> Kernel:
    """In every round, seven warps wait at a barrier for the one that has work."""

    def take_turns(block, warp):
        for turn in range(rounds):
            yield from [compute("FFMA", 2, 2)] * (20 if turn % 8 == warp else 1)
            yield BARRIER

    return kernel(take_turns, blocks, warps=8, name="uneven_rounds")


def compute_bound(blocks=2, rounds=8) -> Kernel:
    """Eight warps a scheduler, each with eight independent chains of multiply-adds."""
    chains = [compute("FFMA", 2 + chain, 2 + chain, pc=0x100 + 0x10 * chain) for chain in range(8)]
    return kernel(lambda block, warp: chains * rounds, blocks, warps=32, name="multiply_add")
