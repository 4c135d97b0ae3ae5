"""CPU time and peak memory of `inspect` on one generated launch, as it grows.

    python -m benchmarks trace_reading

`blocks` is a wide grid that streams through memory. `warp` is one warp in one long loop.
"""

import argparse
import lzma
import sys
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from benchmarks.measuring import measure
from benchmarks.tables import publish_table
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
MILLIONS = {"warp": (1, 10, 50), "blocks": (1, 10, 20)}  # of warp instructions, by shape
CAPTION = """`inspect` on one generated `.traceg.xz` launch, on one core with an empty cache. `warp` is one
long loop, and `blocks` is a wide grid that streams through memory."""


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


def inspect(shape: str, millions: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        trace, size = Path(scratch, "kernel-1.traceg.xz"), 0
        with trace.open("wb") as file:
            for piece in pieces(shape, millions * 1_000_000 // TRIP_RECORDS):
                file.write(compressed(piece))
                size += len(piece)
        command = [sys.executable, "-m", "gcl_sampler", "inspect", trace, "--jobs", 1]
        usage = measure(command, XDG_CACHE_HOME=Path(scratch, "cache"))
    costs = f"{usage.cpu_s:.1f} s", f"{usage.peak_mib:,.0f} MiB"
    return [shape, f"{millions} M", f"{size / 1e6:,.0f} MB", *costs]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = [inspect(shape, millions) for shape, sizes in MILLIONS.items() for millions in sizes]
    columns = ["Shape", "Warp instructions", "Text", "CPU time", "Peak memory"]
    publish_table("trace_reading", CAPTION, columns, rows)


if __name__ == "__main__":
    main()
