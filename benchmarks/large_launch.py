"""CPU time and peak memory of `inspect` and `sample` on one generated launch, as it grows.

    python benchmarks/large_launch.py --millions 1 10 --shape blocks
    python benchmarks/large_launch.py --millions 1 50 --shape warp

`blocks` is a wide grid that streams through memory. `warp` is one warp in one long loop.
"""

import argparse
import lzma
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from gcl_sampler.support.console import print_table
from gcl_sampler.traces import Header

TRIP = (
    "0000 ffffffff 1 R2 LDG.E 1 R4 4 1 {address:#x} 4 0 \n"
    + "".join(f"00{place}0 ffffffff 1 R3 FFMA 3 R2 R3 R5 0 0 \n" for place in range(1, 9))
    + "0090 ffffffff 0 BRA 0 0 0 \n"
)
TRIP_RECORDS = TRIP.count("\n")
EXIT = "00a0 ffffffff 0 EXIT 0 0 0 \n"
PIECE_TRIPS = 10_000
BLOCK_TRIPS = 100
BASE = 0x7F20_0000_0000


def trips(first: int, count: int) -> str:
    return "".join(TRIP.format(address=BASE + 128 * trip) for trip in range(first, first + count))


def block_start(block: int, trip_count: int) -> str:
    return f"#BEGIN_TB\nthread block = {block},0,0\nwarp = 0\ninsts = {trip_count * TRIP_RECORDS + 1}\n"


def pieces(shape: str, trip_count: int) -> Iterator[str]:
    blocks = trip_count // BLOCK_TRIPS if shape == "blocks" else 1
    yield Header("large", 1, (blocks, 1, 1), (32, 1, 1), registers=16, binary_version=75).text()
    if shape == "warp":
        yield block_start(0, trip_count)
        yield from [trips(0, PIECE_TRIPS)] * (trip_count // PIECE_TRIPS)
        yield f"{EXIT}#END_TB\n"
        return
    step = PIECE_TRIPS // BLOCK_TRIPS
    for first in range(0, blocks, step):
        yield "".join(
            f"{block_start(block, BLOCK_TRIPS)}{trips(block * BLOCK_TRIPS, BLOCK_TRIPS)}{EXIT}#END_TB\n"
            for block in range(first, first + step)
        )


@lru_cache(maxsize=1)
def compressed(text: str) -> bytes:
    return lzma.compress(text.encode(), preset=0)


def measure(scratch: Path, *arguments: object) -> list[str]:
    """The CPU seconds and peak MiB of one command, with an empty cache."""
    environment = os.environ | {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=scratch)}
    command = [sys.executable, "-m", "gcl_sampler", *map(str, arguments), "--jobs", "1"]
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed")
    return [f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss >> 10:,}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10], help="warp instructions")
    parser.add_argument("--shape", choices=["blocks", "warp"], default="blocks")
    arguments = parser.parse_args()
    rows = []
    for millions in arguments.millions:
        with tempfile.TemporaryDirectory() as directory:
            scratch, size = Path(directory), 0
            trace = scratch / "kernel-1.traceg.xz"
            with trace.open("wb") as file:
                for piece in pieces(arguments.shape, millions * 1_000_000 // TRIP_RECORDS):
                    file.write(compressed(piece))
                    size += len(piece)
            inspected = measure(scratch, "inspect", trace)
            sampled = measure(scratch, "sample", trace, "-o", scratch / "plan")
            rows.append([str(millions), f"{size / 1e6:,.0f}", *inspected, *sampled])
    print_table(["millions", "MB of text", "inspect s", "MiB", "sample s", "MiB"], rows, text_columns=0)


if __name__ == "__main__":
    main()
