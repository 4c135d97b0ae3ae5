"""Measure what priming costs and how far it moves an estimate, against Accel-Sim's full runs.

    python -m benchmarks priming ACCEL_SIM data/turing/*.tar.xz

A workload is traces, or a driver of benchmarks/beyond_l2 to emulate. Its truth is NAME.truth.csv beside it
or in a `--truth` directory. Where there is none, `simulate --full` makes it, which the result cache keeps.
A workload that is followed by `@half-l2` runs on half of the L2.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import gcl_sampler
from benchmarks.tables import publish_table
from gcl_sampler.plans import Results
from gcl_sampler.plans.estimates import whole_metrics
from gcl_sampler.support.console import notice

CHANGES = {"half-l2": "-gpgpu_cache:dl2 S:64:128:8,L:B:m:L:P,A:192:4,32:0,32"}
METRICS = ("cycles", "ipc", "l2_hit_rate")
COLUMNS = ("Workload", "Samples", "Primers", "Cost", "Bias", "Error", "Interval", "Holds")
CAPTION = """
Each plan's samples on Accel-Sim's RTX 2060, against its full run, at a launch latency of 0. Primers are
a share of the samples' cycles, and the cost is everything simulated as a share of the full run. The bias
is the distance of the estimate from the one that the same samples give with their cycles in the full
run; the last column counts the intervals of cycles, IPC and L2 hit rate that hold the truth.
"""


def traces_of(workload: Path, scratch: Path) -> Path:
    if workload.suffix != ".py":
        return workload
    command = [sys.executable, "-m", "gcl_sampler", "trace", "--emulate", "-o", scratch / "traces", workload]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return scratch / "traces"


def truth_of(name: str, places: Sequence[Path], plan: Path, options: dict[str, Any]) -> Results:
    stored = (place / f"{name}.{kind}.csv" for place in places for kind in ("truth", "SM75_RTX2060"))
    path = next(filter(Path.is_file, stored), None)
    return Results.load(path or gcl_sampler.simulate(plan, full=True, **options).baseline.results)


def measure(given: str, arguments: argparse.Namespace, scratch: Path) -> list[str]:
    workload, _, change = given.partition("@")
    name = Path(workload).name.partition(".")[0] + (f"@{change}" if change else "")
    (config := scratch / "change.config").write_text(f"{CHANGES[change]}\n" if change else "")
    options = {"binary": arguments.accel_sim, "configs": [config] if change else [], "launch_latency": 0}
    options |= {"jobs": arguments.jobs}
    plan, traces = scratch / "plan", traces_of(Path(workload), scratch)
    gcl_sampler.sample(traces, plan, gpu="turing", target_error=arguments.target_error, jobs=arguments.jobs)
    truth = truth_of(name, [*arguments.truth, Path(workload).parent], plan, options)
    record = gcl_sampler.simulate(plan, shrink=False, **options).baseline.provenance

    estimates, true = gcl_sampler.estimate(plan), whole_metrics(truth.counters)
    launches, cycles = estimates.plan.launches, estimates["cycles"]
    in_place = np.dot([sample.weight for sample in estimates.plan.samples], truth.take(launches)["cycles"])
    held = sum((estimates[one].low or 0) <= true[one] <= (estimates[one].high or 0) for one in METRICS)
    return [
        name,
        f"{len(launches):,} of {len(truth.launches):,}",
        f"{sum((record.primer_cycles or {}).values()) / sum(record.cycles.values()):.1%}",
        f"{estimates.simulated_cycles / true['cycles']:.1%}",
        f"{cycles.estimate / in_place - 1:+.2%}",
        f"{cycles.estimate / true['cycles'] - 1:+.2%}",
        f"±{cycles.relative_half_width:.2%}",
        f"{held} of {len(METRICS)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("accel_sim", type=Path)
    parser.add_argument("workloads", nargs="+", metavar="WORKLOAD")
    parser.add_argument("--truth", type=Path, action="append", default=[], metavar="DIR")
    parser.add_argument("--target-error", type=float, default=1)
    parser.add_argument("--table", default="priming", help="the name to publish the table under")
    parser.add_argument("--about", default="", help="a sentence on the workloads, for the caption")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    rows = []
    for workload in arguments.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(workload, arguments, Path(scratch)))
        notice("  ".join(rows[-1]))
    publish_table(arguments.table, f"{CAPTION} {arguments.about}", COLUMNS, rows)


if __name__ == "__main__":
    main()
