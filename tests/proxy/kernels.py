"""Launches whose loops, strides and counts are known by construction."""

import random

from tests.traces.synthetic import GLOBAL_BASE, SHARED_BASE, Step, kernel_of

MIB = 1 << 20


def lanes_of(mask):
    return [lane for lane in range(32) if mask >> lane & 1]


def strided(first, mask, stride=4):
    return tuple(first + stride * lane for lane in lanes_of(mask))


def nested(outer=4, inner=50, blocks=2):
    """The outer loop loads a tile between barriers, and the inner reads it with 4-way bank conflicts."""

    def steps(block, warp, lanes):
        yield Step(0x00, "S2R", ("R0",), (), lanes)
        for tile in range(outer):
            first = GLOBAL_BASE + 8192 * tile + 1024 * block + 128 * warp
            yield Step(0x10, "LDG.E", ("R2",), ("R0",), lanes, strided(first, lanes))
            yield Step(0x20, "STS", (), ("R0", "R2"), lanes, strided(128 * warp, lanes))
            yield Step(0x30, "BAR.SYNC", mask=lanes)
            for turn in range(inner):
                yield Step(0x40, "LDS", ("R3",), ("R0",), lanes, strided(0, lanes, 16))
                yield Step(0x50, "FFMA", ("R4",), ("R3", "R3", "R5"), lanes)
                yield Step(0x60, "MUFU.RSQ", ("R5",), ("R4",), lanes)
                yield Step(0x70, "IADD3", ("R6",), ("R6",), lanes)
                yield Step(0x80, "ISETP.LT.AND", (), ("R6",), lanes)
                yield Step(0x90, "BRA", mask=lanes if turn + 1 < inner else 0)
            yield Step(0xA0, "BAR.SYNC", mask=lanes)
            yield Step(0xB0, "BRA", mask=lanes if tile + 1 < outer else 0)
        yield Step(
            0xC0,
            "STG.E",
            (),
            ("R0", "R5"),
            lanes,
            strided(GLOBAL_BASE + MIB + 256 * block + 128 * warp, lanes),
        )
        yield Step(0xD0, "EXIT", mask=lanes)

    return kernel_of(steps, (blocks, 1, 1), (64, 1, 1), shared_bytes=1024, registers=24)


def thinning_out(trips=320):
    """A lane leaves the loop every trips / 32 turns. The second warp's loop is half as long."""

    def steps(block, warp, lanes):
        count = trips >> warp
        masks = [lanes >> (32 * turn // count) for turn in range(count + 1)]
        for turn in range(count):
            yield Step(0x00, "FFMA", ("R1",), ("R1", "R1", "R1"), masks[turn])
            yield Step(0x10, "FSETP.LT.AND", (), ("R1",), masks[turn])
            yield Step(0x20, "BRA", mask=masks[turn + 1])
        yield Step(0x30, "EXIT", mask=lanes)

    return kernel_of(steps, block=(64, 1, 1))


def slower_and_slower(blocks):
    """Block b's one warp goes round a loop b + 1 times."""

    def steps(block, warp, lanes):
        for turn in range(block + 1):
            yield Step(0x00, "FFMA", ("R1",), ("R1", "R1", "R1"), lanes)
            yield Step(0x10, "BRA", mask=lanes if turn < block else 0)
        yield Step(0x20, "EXIT", mask=lanes)

    return kernel_of(steps, (blocks, 1, 1), (32, 1, 1))


def looking_up(trips=200, table_bytes=64 << 10, blocks=2):
    """Streams indices, and reads a table at random places."""

    def steps(block, warp, lanes):
        draw = random.Random(2 * block + warp)
        for turn in range(trips):
            places = tuple(GLOBAL_BASE + 64 * MIB + 4 * draw.randrange(table_bytes // 4) for _ in range(32))
            first = GLOBAL_BASE + 128 * (2 * (turn * blocks + block) + warp)
            yield Step(0x00, "IMAD.WIDE", ("R2",), ("R0",), lanes)
            yield Step(0x10, "LDG.E", ("R2",), ("R2",), lanes, strided(first, lanes))
            yield Step(0x20, "IMAD.WIDE", ("R2",), ("R2",), lanes)
            yield Step(0x30, "LDG.E", ("R4",), ("R2",), lanes, places)
            yield Step(0x40, "FADD", ("R5",), ("R4", "R5"), lanes)
            yield Step(0x50, "BRA", mask=lanes if turn + 1 < trips else 0)
        yield Step(0x60, "EXIT", mask=lanes)

    return kernel_of(steps, (blocks, 1, 1), (64, 1, 1))


def jumping_back():
    """No loop: code that lies out of line jumps back into the main line."""

    def steps(block, warp, lanes):
        for pc, opcode in (
            (0x00, "S2R"),
            (0x10, "BRA"),
            (0x40, "FADD"),
            (0x50, "BRA"),
            (0x20, "FMUL"),
            (0x30, "EXIT"),
        ):
            yield Step(pc, opcode, mask=lanes)

    return kernel_of(steps)


def calling(trips=100):
    """A loop calls a function, compiled apart, whose PCs start again at 0 and which has a loop of its own."""

    def steps(block, warp, lanes):
        yield Step(0x100, "S2R", ("R0",), (), lanes)
        for turn in range(trips):
            yield Step(0x110, "FADD", ("R1",), ("R1",), lanes)
            yield Step(0x120, "CALL.ABS.NOINC", mask=lanes)
            yield Step(0x00, "MOV", ("R2",), ("R1",), lanes)
            for inner in range(3):
                yield Step(0x10, "FMUL", ("R2",), ("R2",), lanes)
                yield Step(0x20, "BRA", mask=lanes if inner < 2 else 0)
            yield Step(0x30, "RET.ABS.NODEC", mask=lanes)
            yield Step(0x130, "BRA", mask=lanes if turn + 1 < trips else 0)
        yield Step(0x140, "EXIT", mask=lanes)

    return kernel_of(steps)


def everything(trips=40):
    """Every operation, space and width in one loop, on a 2-D grid with a partial warp and many registers."""

    def steps(block, warp, lanes):
        draw = random.Random(2 * block + warp)
        own = GLOBAL_BASE + 2048 * (2 * block + warp)
        for turn in range(trips):
            back = own + 8 * MIB - 16384 * turn
            rows = strided(GLOBAL_BASE + 16 * MIB + 128 * draw.randrange(512), lanes)
            body = [
                ("LDG.E.U8", ["R8"], ["R2"], strided(own + 32 * turn, lanes, 1)),
                ("LDG.E.U16.STRONG.GPU", ["R9"], ["R2"], strided(own + MIB, lanes, 2)),
                ("LDG.E.64", ["R10"], ["R2"], strided(back, lanes, -8)),
                ("LD.E.128", ["R12"], ["R2"], strided(back + 4 * MIB, lanes, 16)),
                ("LDG.E", ["R16"], ["R8"], rows),
                ("LD.E", ["R17"], ["R16"], strided(SHARED_BASE, lanes, 128)),
                ("LDL.64", ["R18"], ["R1"], strided(0xFFFC00, lanes, 0)),
                ("STL", [], ["R1", "R17"], strided(0xFFFC10, lanes, 0)),
                ("LDGSTS.E.128", [], ["R3", "R2"], strided(back + 24 * MIB, lanes, 16)),
                ("LDGDEPBAR", [], [], None),
                ("DEPBAR.LE", [], [], None),
                ("LDSM.16.M88.4", ["R20"], ["R3"], strided(0, lanes, 16)),
                ("HMMA.16816.F32", ["R24"], ["R20", "R22", "R24"], None),
                ("HMMA.1688.F16", ["R28"], ["R20", "R22", "R255"], None),
                ("DFMA", ["R30"], ["R10", "R18", "R30"], None),
                ("DSETP.GT.AND", [], ["R30"], None),
                ("HFMA2", ["R32"], ["R9", "R28"], None),
                ("I2F", ["R33"], ["R12"], None),
                ("SHFL.DOWN", [], ["R34", "R33"], None),
                ("ATOMS.ADD", ["R35"], ["R3", "R34"], strided(0, lanes)),
                ("ATOMG.E.ADD.STRONG.GPU", [], ["R36", "R2", "R35"], strided(own + 40 * MIB, lanes)),
                ("RED.E.ADD.STRONG.GPU", [], ["R2", "R36"], strided(own + 41 * MIB, lanes)),
                ("STS.128", [], ["R3", "R24"], strided(0, lanes, 16)),
                ("STG.E.U8", [], ["R2", "R32"], strided(own + 42 * MIB + 32 * turn, lanes, 1)),
                ("NEWOP.OF.A.LATER.GPU", ["R37"], ["R32"], None),
                ("BAR.SYNC", [], [], None),
            ]
            for place, (opcode, written, read, addresses) in enumerate(body):
                yield Step(0x10 * place, opcode, tuple(written), tuple(read), lanes, addresses)
            yield Step(0x300, "BRA", mask=lanes if turn % 4 else 0)
            if turn % 4 == 0:
                yield Step(0x310, "FMUL", ("R38",), ("R37",), lanes & 0xFF)
            yield Step(0x320, "BRA", mask=lanes if turn + 1 < trips else 0)
        yield Step(0x330, "EXIT", mask=lanes)

    fields = {"name": "_Z14secret_productPf", "binary_version": 86, "shared_bytes": 8192, "registers": 168}
    return kernel_of(steps, (2, 2, 1), (16, 3, 1), **fields)
