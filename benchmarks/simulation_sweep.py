"""Predict three changes to the RTX 2060 from one primed plan, and check each against a full Accel-Sim run.

    python -m benchmarks.simulation_sweep ACCEL_SIM TRACES [--truth FILE]

`--truth` spares the full run on the stock config.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.full_runs import full_run, repaired_copy
from benchmarks.simulation_accuracy import percent
from gcl_sampler.plans import PlanDirectory, Results
from gcl_sampler.simulation.accel_sim.adapter import CONFIG
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_table
from gcl_sampler.support.files import cache_directory, file_digest, text_digest
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate

CHANGES = {
    "half-l2": "-gpgpu_cache:dl2 S:64:128:8,L:B:m:L:P,A:192:4,32:0,32",
    "half-dram-bandwidth": "-gpgpu_clock_domains 1365:1365:1365:1750.25",
    "twice-the-sms": "-gpgpu_n_clusters 60",
}


def true_cycles(arguments: argparse.Namespace, plan: Path, sweep: str, traces_digest: str) -> float:
    """With the very config that the sweep's samples ran on. Full runs are kept in the cache."""
    config = next(PlanDirectory(plan).logs_path(sweep).glob(f"*/{CONFIG}"))
    key = text_digest(file_digest(arguments.accel_sim), file_digest(config), traces_digest)
    truth = arguments.truth if arguments.truth and not sweep else cache_directory("benchmarks") / f"{key}.csv"
    if not truth.exists():
        full_run(arguments.accel_sim, repaired_copy(arguments.traces, plan / "all"), config).save(truth)
    return float(Results.load(truth).counters["cycles"].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("accel_sim", type=Path)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--truth", type=Path)
    parser.add_argument("--target-error", type=float, default=defaults.TARGET_ERROR_PERCENT)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        plan = sample(
            arguments.traces,
            directory,
            gpu="turing",
            target_error=arguments.target_error,
            jobs=arguments.jobs,
        )
        for name, setting in CHANGES.items():
            (directory / f"{name}.config").write_text(f"{setting}\n")
        sweeps = {name: [directory / f"{name}.config"] for name in CHANGES}
        simulation = simulate(
            directory, binary=arguments.accel_sim, sweeps=sweeps, launch_latency=0, jobs=arguments.jobs
        )
        stock, rows = true_cycles(arguments, directory, "", plan.traces_digest), []
        for name, sweep in simulation.sweeps.items():
            ratio = true_cycles(arguments, directory, name, plan.traces_digest) / stock
            rows.append([name, f"{ratio:.4f}", f"{sweep.ratio:.4f}", percent(sweep.ratio, ratio)])
    print(f"{len(plan.samples)} of {plan.launch_count} launches")
    print_table(["change", "full runs", "predicted", "error"], rows)


if __name__ == "__main__":
    main()
