"""How long `sample` takes beside `md5sum`, `xz` and Accel-Sim, as ratios in one run.

    python -m benchmarks.speed [--traces DIRECTORY] [regular] [compressed] [irregular]

DIRECTORY holds plain traces and their kernelslist.g. Without it, the corpus's transformer is repeated ten
times. `irregular` needs nvcc, and GCL_SAMPLER_ACCEL_SIM for the comparison.
"""

import argparse
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import Usage, measure, measure_sample, show
from gcl_sampler import inspect
from gcl_sampler.emulator.driver import emulate
from gcl_sampler.gpu import PRESETS
from gcl_sampler.support.files import cache_directory
from gcl_sampler.support.threads import available_cores

ROOT = Path(__file__).parents[1]
LIST = "kernelslist.g"
REPEATS = 10
# Accel-Sim would take a quarter of an hour over the whole search, so it gets launches of middling size.
SIMULATED_INSTRUCTIONS = range(50_000, 400_000)
SIMULATED_LAUNCHES = 4


def trace_names(traces: Path) -> list[str]:
    return [line for line in (traces / LIST).read_text().split() if line.startswith("kernel")]


def write_list(traces: Path, names: list[str]) -> Path:
    (traces / LIST).write_text("".join(f"{name}\n" for name in names))
    return traces


def bundled_traces(scratch: Path) -> Path:
    with tarfile.open(ROOT / "data/turing/transformer.tar.xz") as archive:
        archive.extractall(scratch / "bundled", filter="data")
    traces = next((scratch / "bundled").rglob(LIST)).parent
    copies = {f"kernel-{copy}-{name}": name for copy in range(REPEATS) for name in trace_names(traces)}
    for copy, name in copies.items():
        (traces / copy).hardlink_to(traces / name)
    return write_list(traces, list(copies))


def over_files(traces: Path, *command: object) -> Usage:
    return measure(["sh", "-c", f'grep ^kernel {LIST} | xargs "$@"', "sh", *command], traces)


def fastest(run, times: int = 3) -> Usage:
    return min((run() for _ in range(times)), key=lambda usage: usage.wall_s)


def regular(traces: Path, scratch: Path) -> None:
    md5, sample = fastest(lambda: over_files(traces, "md5sum")), fastest(lambda: measure_sample(traces))
    show("sample / md5sum", f"{sample.wall_s / md5.wall_s:.2f}", f"{sample.wall_s:.2f} s, {md5.wall_s:.2f} s")
    show("peak memory", f"{sample.peak_mib:.0f} MiB", "")
    alone = measure_sample(traces, "--jobs", 1, cache=scratch / "cache")
    show(
        f"one core / {available_cores()} cores",
        f"{alone.wall_s / sample.wall_s:.2f}",
        f"{alone.wall_s:.2f} s",
    )
    again = measure_sample(traces, "--seed", 1, cache=scratch / "cache")
    show("another seed / first run", f"{again.wall_s / sample.wall_s:.2f}", f"{again.wall_s:.2f} s")
    helped = fastest(lambda: measure([sys.executable, "-m", "gcl_sampler", "--help"]))
    show("--help", f"{helped.wall_s:.2f} s", "")


def compressed(traces: Path, scratch: Path) -> None:
    packed, names = scratch / "packed", trace_names(traces)
    packed.mkdir()

    def pack(name: str) -> None:
        # Accel-Sim's tracer uses this level.
        with (traces / name).open("rb") as source, lzma.open(packed / f"{name}.xz", "wb", preset=1) as target:
            shutil.copyfileobj(source, target)

    with ThreadPoolExecutor(available_cores()) as pool:
        list(pool.map(pack, set(names)))
    write_list(packed, [f"{name}.xz" for name in names])
    unpack = fastest(lambda: over_files(packed, "-P", available_cores(), "-n", 256, "xz", "-dc"))
    added = fastest(lambda: measure_sample(packed)).wall_s - fastest(lambda: measure_sample(traces)).wall_s
    show(
        "time added by .xz / xz -dc", f"{added / unpack.wall_s:.2f}", f"{added:.2f} s, {unpack.wall_s:.2f} s"
    )


def irregular(_traces: Path, scratch: Path) -> None:
    if not shutil.which("nvcc"):
        show("irregular traces", "skipped", "nvcc is not on PATH")
        return
    traces = cache_directory("benchmarks") / "large-search"
    if not traces.exists():
        emulate(ROOT / "benchmarks/large_search.py", traces, PRESETS["turing"])
    counts = [launch.warp_instructions for launch in inspect(traces).launches]
    names = trace_names(traces)
    smallest = traces / names[counts.index(min(counts))]
    rate = sum(counts) / (measure_sample(traces).wall_s - measure_sample(smallest).wall_s)
    show("irregular: warp instructions a second", f"{rate:,.0f}", f"{sum(counts):,} in all, start-up aside")
    if not os.environ.get("GCL_SAMPLER_ACCEL_SIM"):
        show("irregular: sample / Accel-Sim", "skipped", "GCL_SAMPLER_ACCEL_SIM is not set")
        return
    chosen = [place for place, count in enumerate(counts) if count in SIMULATED_INSTRUCTIONS]
    chosen = chosen[:: max(1, len(chosen) // SIMULATED_LAUNCHES)][:SIMULATED_LAUNCHES]
    simulated = sum(counts[place] for place in chosen) / sum(
        simulation_time(traces / names[place], scratch / f"plan-{place}") for place in chosen
    )
    show("irregular: sample / Accel-Sim", f"{rate / simulated:.0f}×", f"Accel-Sim: {simulated:,.0f} a second")


def simulation_time(trace: Path, plan: Path) -> float:
    """Accel-Sim's seconds on one launch, less those of staging it, which a cached rerun spends too."""
    program = [sys.executable, "-m", "gcl_sampler"]
    simulate = [*program, "simulate", plan, "--simulator", "accel-sim", "--launch-latency", 0]
    commands = [[*program, "sample", trace, "-o", plan], simulate, simulate]
    _, first, cached = (measure(command, XDG_CACHE_HOME=plan / "cache").wall_s for command in commands)
    return first - cached


def main() -> None:
    parts = {part.__name__: part for part in (regular, compressed, irregular)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--traces", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        traces = arguments.traces or bundled_traces(Path(scratch))
        for name in arguments.parts or parts:
            parts[name](traces.absolute(), Path(scratch))


if __name__ == "__main__":
    main()
