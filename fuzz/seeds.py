"""Write the fuzzer's first inputs: generated traces in each form, with the shape in place of the header."""

import itertools
import sys
from pathlib import Path

from tests.traces.synthetic import (
    GLOBAL_BASE,
    Form,
    Step,
    header_text,
    kernel_of,
    streaming,
    trace_text,
    varied,
)

LINE_INFO, KEEP_CLUSTERS, SPILL = 1, 4, 8
FORMS = (
    {"version": "1.2"},
    {"line_info": True, "short_addresses": False},
    {"core_ids": True},
    {"version": "6", "recent": True},
    {"version": "6", "recent": True, "short_addresses": False},
)
MEMORY_OPCODES = ("ATOMG.E.ADD", "RED.E.ADD", "ATOMS.ADD", "LDS.U.128", "LDL", "STL.64", "LD.E", "ATOM.E.CAS")


def kernels(recent: bool):
    def memory_steps(_block, _warp, lanes):
        for place, opcode in enumerate(MEMORY_OPCODES):
            yield Step(
                16 * place, opcode, ("R4",), ("R4",), lanes, (GLOBAL_BASE, GLOBAL_BASE + 4 * place) * 2
            )
        yield from (Step(0x100, "REPLAY_START"), Step(0x110, "EXIT"), Step(0x120, "EXIT", mask=1))

    yield kernel_of(lambda block, warp, _: varied(recent).blocks[block][warp])
    yield kernel_of(memory_steps, block=(4, 1, 1))
    yield streaming(blocks=2, threads=33, trips=1, work=("BAR.SYNC", "MUFU.EX2"))


def fuzzer_input(kernel, form: Form, flags: int) -> bytes:
    shape = [*(size - 1 for size in kernel.grid), len(kernel.blocks[0]) - 1, flags, 1, 100, 0]
    return bytes(shape) + trace_text(kernel, form).removeprefix(header_text(kernel, form)).encode()


def write_large(directory: Path) -> None:
    """Too large to mutate, but only they fill the tables of open blocks and of touched lines."""
    pages = (range(GLOBAL_BASE + 4096 * page, GLOBAL_BASE + 4096 * (page + 1), 128) for page in range(40_000))
    loads = [Step(0, "LDG.E", addresses=tuple(page)) for page in pages]
    many_lines = kernel_of(lambda *_: [*loads, Step(16, "EXIT")])
    many_blocks = kernel_of(lambda *_: [Step(0, "EXIT")], (110, 10, 1), (2048, 1, 1))
    for name, kernel in {"lines": many_lines, "blocks": many_blocks}.items():
        (directory / f"large-{name}").write_bytes(fuzzer_input(kernel, Form(layout="trace"), 0))


def main(directory: Path) -> None:
    (directory / "corpus").mkdir(parents=True, exist_ok=True)
    write_large(directory)
    for number, (fields, layout) in enumerate(itertools.product(FORMS, ("trace", "traceg"))):
        form = Form(layout=layout, **fields)
        for place, kernel in enumerate(kernels(form.recent)):
            flags = form.line_info * LINE_INFO | form.recent * KEEP_CLUSTERS | place % 2 * SPILL
            (directory / "corpus" / f"seed-{number}-{place}").write_bytes(fuzzer_input(kernel, form, flags))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
