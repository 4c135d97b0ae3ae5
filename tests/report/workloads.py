"""A small workload whose kernels' bottlenecks and names are known by construction."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from gcl_sampler.traces import write_trace
from tests.simulation.builtin import kernels
from tests.simulation.builtin.kernels import BASE, LINE, Kernel, compute, kernel, load

MARKUP = '</script><img src="x" onerror="document.title=1"><b>bold</b> & <a href="y">link</a>'
FORMULA = '=HYPERLINK("cell","x"),1'


def renamed(launch: Kernel, name: str) -> Kernel:
    return Kernel(dataclasses.replace(launch.header, name=name), launch.records)


def streaming() -> Kernel:
    """Thousands of independent loads of memory that nothing has touched."""

    def stream(block, warp):
        start = BASE + (1 << 28) + (block * 8 + warp) * 4 * LINE
        yield from (load(2 + n, start + n * LINE, pc=0x100 + 0x10 * n) for n in range(4))
        yield compute("FADD", 6, 2, 3, 4)
        yield compute("FADD", 7, 5, 6, pc=0x18)

    return kernel(stream, blocks=60, warps=8, name="stream")


def rereading() -> Kernel:
    """One addition waits for DRAM at first, and for L2 when a later block reads the same line."""

    def read(block, warp):
        yield from [compute("MUFU.RCP", 4, 4, pc=0x40)] * (60 * block)
        yield from (load(2, BASE + (1 << 29), after=4), compute("FADD", 3, 2))

    return kernel(read, blocks=2, name="_Z6linearILb1EEvPf")


def program() -> list[Kernel]:
    """40 launches of eight names. The last two kernels are one piece of code, so they can share a cluster."""
    short = kernel(lambda block, warp: [compute("MUFU.RCP", 2, 2)] * 30, name="_ZN2ns5scaleIfEEvPT_")
    return [
        kernels.latency_bound(),
        streaming(),
        *[kernels.barrier_bound(), kernels.compute_bound()] * 4,
        *[kernel(lambda block, warp: [compute("DFMA", 2, 2)] * 12, name=MARKUP)] * 5,
        rereading(),
        *[renamed(short, FORMULA), renamed(short, FORMULA), short] * 8,
    ]


def write_workload(directory: Path, launches: Sequence[Kernel]) -> Path:
    """A kernel that is launched again names its file again."""
    files: dict[int, str] = {}
    for launch in launches:
        if id(launch) not in files:
            files[id(launch)] = f"kernel-{len(files) + 1}.traceg"
            header = dataclasses.replace(launch.header, kernel_id=len(files))
            write_trace(directory / files[id(launch)], header, [launch.records])
    (directory / "kernelslist.g").write_text("".join(f"{files[id(launch)]}\n" for launch in launches))
    return directory
