"""A program as a profiler exports it, and as each of Accel-Sim's tracers records it under given settings."""

import csv
import subprocess
from collections import Counter

from gcl_sampler.profiles.names import demangle
from tests.traces import synthetic

TRACERS = ("v1.2.0", "2024", "2025", "newest")
_RAW = synthetic.Form(layout="trace")
_STATS_TITLE = (
    "kernel id, kernel mangled name, grid_dimX, grid_dimY, grid_dimZ, #blocks, "
    "block_dimX, block_dimY, block_dimZ, #threads, total_insts, total_reported_insts\n"
)

SCALE = synthetic.streaming(blocks=2, trips=2, name="_Z5scaleIfEvPT_", binary_version=75)
SCALE_DOUBLE = synthetic.streaming(blocks=2, trips=9, name="_Z5scaleIdEvPT_", binary_version=75)
SUM = synthetic.streaming(blocks=4, trips=3, name="_ZN2ns3sumEPf", base=1 << 40, binary_version=75)
SETUP = synthetic.streaming(blocks=1, trips=1, name="_Z5setupv", binary_version=75)
PROGRAM = [SCALE, SUM, SCALE_DOUBLE] * 40


def nanoseconds(kernel):
    return 100 * sum(len(steps) for warps in kernel.blocks for steps in warps)


def write_profile(path, kernels, times=None, contexts=None):
    """Nsight Systems' cuda_gpu_trace, which has demangled names."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        sizes = ["GrdX", "GrdY", "GrdZ", "BlkX", "BlkY", "BlkZ"]
        writer.writerow(["Start (ns)", "Duration (ns)", "CorrId", *sizes, "Ctx", "Strm", "Name"])
        for place, kernel in enumerate(kernels):
            time = nanoseconds(kernel) if times is None else times[place]
            context = contexts[place] if contexts else 1
            row = [place, time, place, *kernel.grid, *kernel.block, context, 7, demangle(kernel.name)]
            writer.writerow(row)
    return path


def sourced(script):
    """The variables that a real shell exports after reading these lines."""
    printed = subprocess.check_output(
        ["sh", "-c", f"{script}\nenv"], text=True, env={"PATH": "/usr/bin:/bin"}
    )
    return dict(line.split("=", 1) for line in printed.splitlines())


def listed_ids(ranges):
    spans = (span.partition("-") for span in ranges.split())
    return [one for first, _, last in spans for one in range(int(first), int(last or first) + 1)]


def trace_once(tracer, kernels, settings, home, contexts=None, run=0):
    """One run in the directory `home`. From 2025 on, ids count per context, whose address varies by run."""
    assert "TRACES_FOLDER" not in settings, "the tracers disagree about this variable"
    (directory := home / "traces").mkdir(parents=True, exist_ok=True)
    if tracer == "newest":
        wanted = listed_ids(settings["DYNAMIC_KERNEL_RANGE"])
    else:
        wanted = range(
            int(settings["DYNAMIC_KERNEL_LIMIT_START"]), int(settings["DYNAMIC_KERNEL_LIMIT_END"]) + 1
        )
    terminates = tracer != "v1.2.0" and settings.get("TERMINATE_UPON_LIMIT") == "1"
    counts, lists, stats = Counter(), Counter(), {}
    for place, kernel in enumerate(kernels):
        context = None
        if tracer in ("2025", "newest"):
            context = hex(0x5000 + 0x100 * run + (contexts[place] if contexts else 1))
        counts[context] += 1
        if terminates and counts[context] > max(wanted):
            break
        name = f"kernel-{counts[context]}{f'-ctx_{context}' if context else ''}.trace"
        if counts[context] in wanted:
            synthetic.write_kernel(directory, kernel, _RAW, counts[context], context)
            lists[context] = f"{lists[context] or ''}{name}\n"
        row = [name, kernel.name, *kernel.grid, kernel.grid[0], *kernel.block, kernel.block[0], "0,0\n"]
        stats[context] = stats.get(context, _STATS_TITLE) + ", ".join(map(str, row))
    for context, text in stats.items():
        (directory / (f"stats_ctx_{context}" if context else "stats.csv")).write_text(text)
        (directory / (f"kernelslist_ctx_{context}" if context else "kernelslist")).write_text(
            lists[context] or ""
        )
    return directory


def trace(tracer, kernels, plan, home, contexts=None, apart=False):
    """Follow the plan's settings for this tracer. With `apart`, each run has a directory of its own."""
    if tracer == "newest":
        return [trace_once(tracer, kernels, sourced((plan / "tracer.env").read_text()), home, contexts)]
    lines = [line for line in (plan / "tracer-old.env").read_text().splitlines() if not line.startswith("#")]
    directories = [
        trace_once(
            tracer, kernels, sourced(f"export {line}"), home / f"run-{run}" if apart else home, contexts, run
        )
        for run, line in enumerate(lines)
    ]
    return list(dict.fromkeys(directories))
