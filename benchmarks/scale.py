"""How the time and memory of `sample` grow with the launches, and with the blocks of one launch.

    python -m benchmarks scale [--launches N] [--distinct N] [--gigabytes N] [PART…]

launches    a million launches, of which a tenth have code of their own
distinct    20,000 launches that all differ, at --target-error 0.01, so that nearly all are samples
beyond-l2   the same, with a working set that is larger than the L2
grouped     one launch of 10 GB, grouped by block
raw         one launch of 10 GB, as the tracer writes it

Each part runs at a tenth of the size and at the whole. It needs that much room under TMPDIR.
"""

import argparse
import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import measure_sample
from benchmarks.tables import publish_table
from gcl_sampler.plans import Plan
from gcl_sampler.traces import Header

CAPTION = """`sample` on generated traces with an empty cache, and how its CPU time grows from an input a
tenth of the size. Each launch has a file, and among repeated launches a tenth have code of their own."""
BASE = 0x7F10_0000_0000
BLOCK_WARPS = 8
TRIPS = 40
RESIDENT_BLOCKS = 120
REPEATS = 10
TIGHT_TARGET = ("--target-error", 0.01)
LINES_PER_SWEEP = 512  # enough write-backs that a sample alone needs a whole L2 of primer
_WORK = ("FFMA", "IMAD", "FADD", "LOP3.LUT", "MUFU.RCP", "IADD3", "FMUL", "SHF.L.U32", "DADD", "ISETP.GE.AND")


def warp_records(work: list[str], trips: int) -> list[str]:
    """A loop that loads a line, works on it and stores it, with a field for each trip's address."""
    records = []
    for trip in range(trips):
        steps = [
            f"1 R4 LDG.E 1 R2 4 1 {{{trip}:#x}} 4",
            *(f"1 R4 {opcode} 2 R4 R5 0" for opcode in work),
            f"0 STG.E 2 R2 R4 4 1 {{{trip}:#x}} 4",
            "0 BRA 0 0",
        ]
        records += [f"{16 * place:04x} ffffffff {step} 0 \n" for place, step in enumerate(steps)]
    return [*records, "0f00 ffffffff 0 EXIT 0 0 0 \n"]


def addresses(warp: int, trips: int) -> range:
    return range(BASE + warp * trips * 128, BASE + (warp + 1) * trips * 128, 128)


def grouped_blocks(records: list[str], blocks: int, warps: int, trips: int) -> Iterator[str]:
    body = f"insts = {len(records)}\n{''.join(records)}"
    for block in range(blocks):
        yield f"#BEGIN_TB\nthread block = {block},0,0\n"
        for warp in range(warps):
            yield f"warp = {warp}\n{body.format(*addresses(block * warps + warp, trips))}"
        yield "#END_TB\n"


def raw_blocks(records: list[str], blocks: int, warps: int, trips: int) -> Iterator[str]:
    """The resident warps take turns, one record each."""
    body = "".join(f"{{place}}{record}" for record in records)
    for first in range(0, blocks, RESIDENT_BLOCKS):
        running = [
            body.format(*addresses(block * warps + warp, trips), place=f"{block} 0 0 {warp} ").splitlines(
                True
            )
            for block in range(first, min(first + RESIDENT_BLOCKS, blocks))
            for warp in range(warps)
        ]
        yield "".join(itertools.chain.from_iterable(zip(*running, strict=True)))


def write_one_launch(layout: Callable[..., Iterator[str]], directory: Path, size_bytes: float) -> None:
    records = warp_records(list(_WORK[:3]), TRIPS)
    block_bytes = sum(map(len, layout(records, 1000, BLOCK_WARPS, TRIPS))) / 1000
    blocks = round(size_bytes / block_bytes)
    with (directory / "kernel-1.trace").open("w") as file:
        file.write(Header("stream", 1, (blocks, 1, 1), (32 * BLOCK_WARPS, 1, 1), binary_version=75).text())
        file.writelines(layout(records, blocks, BLOCK_WARPS, TRIPS))
    (directory / "kernelslist").write_text("kernel-1.trace\n")


def write_many_launches(directory: Path, launches: float) -> None:
    """Every launch has a file of its own, and a tenth of them have code of their own."""
    distinct = int(launches) // REPEATS
    with (directory / "kernelslist.g").open("w") as kernel_list:
        for launch in range(int(launches)):
            name, kind = f"kernel-{launch + 1}.traceg", launch % distinct
            kernel_list.write(f"{name}\n")
            if launch >= distinct:
                (directory / name).hardlink_to(directory / f"kernel-{kind + 1}.traceg")
                continue
            trips, blocks = 1 + kind % 3, 1 + kind % 2
            records = warp_records([_WORK[int(digit)] for digit in str(kind)], trips)
            header = Header(f"kernel{kind}", launch + 1, (blocks, 1, 1), (32, 1, 1), binary_version=75)
            (directory / name).write_text(header.text() + "".join(grouped_blocks(records, blocks, 1, trips)))


def write_distinct_launches(working_set_mib: float, directory: Path, launches: float) -> None:
    """Every launch has code of its own, and then reads and writes the next lines of the working set."""
    names = [f"kernel-{launch + 1}.traceg" for launch in range(int(launches))]
    (directory / "kernelslist.g").write_text("".join(f"{name}\n" for name in names))
    for launch, name in enumerate(names):
        trips, blocks = 1 + launch % 3, 1 + launch % 2
        *records, end = warp_records([_WORK[int(digit)] for digit in f"{launch:05}"], trips)
        start = BASE + launch * LINES_PER_SWEEP * 128 % int(working_set_mib * 2**20)
        for address in range(start, start + LINES_PER_SWEEP * 128, 32 * 128):
            records.append(f"0e00 ffffffff 1 R4 LDG.E 1 R2 4 1 {address:#x} 128 0 \n")
            records.append(f"0e10 ffffffff 0 STG.E 2 R2 R4 4 1 {address:#x} 128 0 \n")
        header = Header(f"kernel{launch}", launch + 1, (blocks, 1, 1), (32, 1, 1), binary_version=75)
        body = grouped_blocks([*records, end], blocks, 1, trips)
        (directory / name).write_text(header.text() + "".join(body))


def grow(what: str, write: Callable[[Path, float], None], size: float, *options: object) -> list[str]:
    """A row of the table."""
    usages = []
    for part in (size / 10, size):
        with tempfile.TemporaryDirectory() as directory:
            traces, plan = Path(directory, "traces"), Path(directory, "plan")
            traces.mkdir()
            write(traces, part)
            usages.append(measure_sample(traces, *options, plan=plan))
            samples = len(Plan.load(plan).samples)
    small, large = usages
    growth = f"{large.cpu_s / small.cpu_s:.1f}×"
    return [what, f"{samples:,}", f"{large.cpu_s:.0f} s", growth, f"{large.peak_mib:,.0f} MiB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--launches", type=int, default=1_000_000)
    parser.add_argument("--distinct", type=int, default=20_000)
    parser.add_argument("--gigabytes", type=float, default=10)
    arguments = parser.parse_args()
    gigabytes, distinct = arguments.gigabytes, arguments.distinct
    parts = {
        "launches": (f"{arguments.launches:,} launches", write_many_launches, arguments.launches),
        "distinct": (f"{distinct:,} distinct", partial(write_distinct_launches, 1), distinct, *TIGHT_TARGET),
        "beyond-l2": (
            f"{distinct:,} beyond L2",
            partial(write_distinct_launches, 8),
            distinct,
            *TIGHT_TARGET,
        ),
        "grouped": (f"{gigabytes:g} GB, grouped", partial(write_one_launch, grouped_blocks), gigabytes * 1e9),
        "raw": (f"{gigabytes:g} GB, raw", partial(write_one_launch, raw_blocks), gigabytes * 1e9),
    }
    rows = [grow(*parts[name]) for name in arguments.parts or parts]
    publish_table(
        "sample_scale", CAPTION, ["Input", "Samples", "CPU time", "Against a tenth", "Peak memory"], rows
    )


if __name__ == "__main__":
    main()
