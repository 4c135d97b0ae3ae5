"""Compare sampling with simulating every launch on HyFiSS, its fixed 3,500 cycles a launch subtracted.

python -m benchmarks.simulation_hyfiss HYFISS TRACES [--launches N]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.full_runs import repaired_copy
from benchmarks.simulation_accuracy import percent
from gcl_sampler.plans import Results
from gcl_sampler.support import defaults
from gcl_sampler.support.files import cache_directory, text_digest
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from gcl_sampler.workflows.truth import score_method


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hyfiss", type=Path)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--launches", type=int, default=200)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    first = cache_directory("benchmarks") / text_digest(arguments.traces.resolve(), arguments.launches)
    traces, jobs = repaired_copy(arguments.traces, first, arguments.launches), arguments.jobs
    workload = open_workload(traces)
    table = analyse(workload, jobs=jobs)
    with tempfile.TemporaryDirectory() as scratch:
        samples = sample(traces, scratch, jobs=jobs).launches
        options = {"simulator": "hyfiss", "binary": arguments.hyfiss, "launch_latency": 0, "jobs": jobs}
        truth = Results.load(simulate(scratch, full=True, **options).baseline.results)
        simulation = simulate(scratch, **options)
    total = truth.counters["cycles"].sum()
    speedup = total / truth.take(samples)["cycles"].sum()
    print(f"Seed 0: {len(samples)} samples, {percent(simulation.baseline.cycles, total)} at {speedup:.1f}×")
    mean = score_method(table, truth, defaults.METHOD)
    print(
        f"{defaults.EVALUATION_SEEDS} seeds: {mean.error_percent:.2f}% on average, "
        f"{mean.worst_error_percent:.2f}% at worst, at {mean.speedup:.1f}×"
    )


if __name__ == "__main__":
    main()
