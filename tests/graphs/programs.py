"""Small generated launches for the tests of graphs, the encoder, training and the pipeline."""

import numpy as np

from gcl_sampler.traces import Header, Instruction, Records, write_trace

ALL_LANES = 0xFFFFFFFF
BASE = 0x7F00_0000_0000
HEADER = Header("kernel", 1, (1, 1, 1), (32, 1, 1), binary_version=75)

BODIES = {
    "scale": ["FMUL"],
    "sum": ["FADD"],
    "horner": ["FFMA", "FFMA", "FFMA", "FADD"],
    "hash": ["LOP3.LUT", "SHF.L.U32", "IMAD", "LOP3.LUT"],
    "root": ["MUFU.RSQ", "FMUL", "FMNMX"],
    "count": ["POPC", "IADD3", "SHFL.DOWN"],
    "future": ["FFMA.NEW", "QUANTUM.X"],
}


def records_of(warps, block_warps=1):
    """Each warp is a list of (instruction, mask, addresses)."""
    steps = [step for warp in warps for step in warp]
    table = tuple(dict.fromkeys(instruction for instruction, _, _ in steps))
    return Records(
        instructions=table,
        warp_block=np.arange(len(warps), dtype=np.int64) // block_warps,
        warp_index=np.arange(len(warps), dtype=np.int32) % block_warps,
        warp_offsets=np.cumsum([0, *map(len, warps)], dtype=np.int64),
        instruction=np.array([table.index(instruction) for instruction, _, _ in steps], np.uint32),
        mask=np.array([mask for _, mask, _ in steps], np.uint32),
        address_offsets=np.cumsum([0, *(len(addresses) for _, _, addresses in steps)], dtype=np.int64),
        addresses=np.array([address for _, _, addresses in steps for address in addresses], np.uint64),
    )


def loop_warp(body="scale", trips=4, stride=4, lanes=32, base=BASE, rename=lambda register: register):
    """Load, run the body and store, `trips` times."""
    lines = [("S2R", (0,), ()), ("IMAD.WIDE", (2,), (0, 255)), ("LDG.E.SYS", (4,), (2,))]
    lines += [(opcode, (4,), (4, 0)) for opcode in BODIES[body]]
    lines += [("STG.E.SYS", (), (2, 4)), ("IADD3", (2,), (2, 255)), ("BRA", (), ()), ("EXIT", (), ())]

    def named(registers):
        return tuple(register if register == 255 else rename(register) for register in registers)

    code = [
        Instruction(16 * place, opcode, named(written), named(read), 4 * opcode.startswith(("LDG", "STG")))
        for place, (opcode, written, read) in enumerate(lines)
    ]
    steps = [(instruction, ALL_LANES, []) for instruction in code[:2]]
    for trip in range(trips):
        addresses = [base + (32 * trip + lane) * stride for lane in range(lanes)]
        steps += [(each, (1 << lanes) - 1, addresses if each.width else []) for each in code[2:-1]]
    return [*steps, (code[-1], ALL_LANES, [])]


def loop(*arguments, **options):
    return records_of([loop_warp(*arguments, **options)])


def irregular(seed, warps, length):
    """Random code on random lanes and addresses, so that little folds."""
    random = np.random.default_rng(seed)
    opcodes = [
        "LDG.E.SYS",
        "STG.E.SYS",
        "LDS.U",
        "STS",
        "ATOMG.E.ADD",
        "FFMA",
        "IMAD",
        "MUFU.RSQ",
        "QUANTUM.X",
    ]
    code = []
    for place, choice in enumerate(random.integers(len(opcodes), size=40)):
        destination, *sources = random.integers(8, size=random.integers(2, 6)).tolist()
        code.append(
            Instruction(16 * place, opcodes[choice], (destination,), tuple(sources), 4 * int(choice < 5))
        )

    def step():
        instruction, lanes = code[random.integers(len(code))], int(random.integers(33))
        addresses = 4 * random.integers(1 << random.integers(1, 12), size=lanes if instruction.width else 0)
        return instruction, (1 << lanes) - 1, addresses.tolist()

    return records_of([[step() for _ in range(length)] for _ in range(warps)])


def write_workload(directory, launches, blocks=2, binary_version=75):
    """A trace directory with a launch for each tuple of `loop_warp`'s arguments."""
    names = [f"kernel-{number}.traceg" for number in range(1, len(launches) + 1)]
    for number, (name, launch) in enumerate(zip(names, launches, strict=True), 1):
        header = Header(launch[0], number, (blocks, 1, 1), (32, 1, 1), binary_version=binary_version)
        write_trace(directory / name, header, [records_of([loop_warp(*launch)] * blocks)])
    (directory / "kernelslist.g").write_text("".join(f"{name}\n" for name in names))
    return directory
