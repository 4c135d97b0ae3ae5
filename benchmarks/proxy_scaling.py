"""The CPU time and peak memory of `gcl-sampler proxy` as a launch grows.

python -m benchmarks.proxy_scaling
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gcl_sampler.traces import Header, Instruction, Records, write_trace

BLOCK_COUNTS = (100, 400)
WARPS, TRIPS, ARITHMETIC = 8, 300, 10
PROGRAM = (
    Instruction(0, "LDG.E", (4,), (2,), 4),
    *(Instruction(16 * step, "FFMA", (5,), (4, 5)) for step in range(1, ARITHMETIC + 1)),
    Instruction(16 * (ARITHMETIC + 1), "BRA"),
    Instruction(16 * (ARITHMETIC + 2), "EXIT"),
)
WARP = np.append(np.tile(np.arange(len(PROGRAM) - 1), TRIPS), len(PROGRAM) - 1).astype(np.uint32)


def blocks(count: int) -> Iterator[Records]:
    instruction = np.tile(WARP, WARPS)
    address_offsets = np.append(0, np.cumsum(32 * (instruction == 0)))
    words = np.arange(address_offsets[-1], dtype=np.uint64)
    for block in range(count):
        yield Records(
            PROGRAM,
            np.full(WARPS, block),
            np.arange(WARPS, dtype=np.int32),
            np.arange(WARPS + 1) * len(WARP),
            instruction,
            np.full(len(instruction), 0xFFFF_FFFF, np.uint32),
            address_offsets,
            0x7F20_0000_0000 + 4 * (block * len(words) + words),
        )


def main() -> None:
    for count in BLOCK_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            trace = Path(directory, "kernel-1.traceg")
            write_trace(
                trace,
                Header("stream", 1, (count, 1, 1), (32 * WARPS, 1, 1), binary_version=75),
                blocks(count),
            )
            command = [sys.executable, "-m", "gcl_sampler", "proxy", trace, "-o", Path(directory, "proxy")]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("proxy failed")
            print(
                f"{count * WARPS * len(WARP):,} warp instructions: "
                f"{usage.ru_utime + usage.ru_stime:.1f} CPU-s, {usage.ru_maxrss >> 10} MiB"
            )


if __name__ == "__main__":
    main()
