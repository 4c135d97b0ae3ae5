"""Run whole workloads through the built-in model, and compare each launch with Accel-Sim's truth.

python -m benchmarks timing_model_accuracy data/turing/lu.tar.xz TRACES=TRUTH.csv
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from benchmarks.tables import ROOT, publish_table
from gcl_sampler.gpu import PRESETS, Gpu
from gcl_sampler.plans import Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin import open_builtin, run_workload
from gcl_sampler.traces import open_workload

LONG_LAUNCH = 1_000_000  # warp instructions
SHORT_CAPTION = """The built-in model against Accel-Sim, with every launch simulated in order. Errors are of a
launch's cycles, and the rank correlation is Spearman's. Programs of the corpus are emulated, and the others
were traced on GPUs."""
LONG_CAPTION = """The same for the large suite's emulated launches of a million warp instructions or more. The
speed is Accel-Sim's CPU time for the whole program over the model's, with trace reading included."""


@dataclass(frozen=True)
class WorkloadWithTruth:
    name: str
    traces: Path
    truth: Path

    @classmethod
    def parse(cls, argument: str) -> "WorkloadWithTruth":
        traces, _, truth = argument.partition("=")
        name = Path(traces).name.removesuffix(".tar.xz")
        return cls(name, Path(traces), Path(truth) if truth else Path(traces).with_name(f"{name}.truth.csv"))


def full_run(traces: Path, gpu: Gpu) -> tuple[Results, float]:
    """Every launch's counters, and the CPU seconds that reading and simulating them took."""
    start = time.process_time()
    rows = dict(run_workload(open_workload(traces), open_builtin(gpu).machine))
    return Results.from_rows(rows), time.process_time() - start


def accel_sim_cpu_seconds(program: str, gpu: str) -> float:
    workloads = json.loads((ROOT / "suite/manifest.json").read_text())["workloads"]
    return {(one["program"], one["design"]): one["simulation_cpu_s"] for one in workloads}[program, gpu]


def compare(case: WorkloadWithTruth, gpu: str, long: bool) -> list[object]:
    results, seconds = full_run(case.traces, PRESETS[gpu])
    scored = results.launches[results.counters["warp_instructions"] >= (LONG_LAUNCH if long else 0)]
    model, truth = results.take(scored)[CYCLES], Results.load(case.truth).take(scored)[CYCLES]
    errors = np.abs(model / truth - 1)
    return [
        *(case.name, len(errors), f"{errors.mean():.1%}", f"{errors.max():.{1 if long else 0}%}"),
        f"{model.sum() / truth.sum() - 1:+.1%}",
        f"{accel_sim_cpu_seconds(case.name, gpu) / seconds:.0f}×"
        if long
        else f"{spearmanr(model, truth).statistic:.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "cases",
        type=WorkloadWithTruth.parse,
        nargs="+",
        metavar="TRACES[=TRUTH]",
        help="default: NAME.truth.csv beside it",
    )
    parser.add_argument("--gpu", choices=PRESETS, default="turing")
    parser.add_argument("--long", action="store_true", help="score the long launches of the suite's programs")
    arguments = parser.parse_args()
    name, caption, last_column = (
        ("long", LONG_CAPTION, "Speed") if arguments.long else ("short", SHORT_CAPTION, "Rank correlation")
    )
    publish_table(
        f"timing_model_{name}_{arguments.gpu}",
        f"{arguments.gpu.title()}. {caption}",
        ["Workload", "Launches", "Mean error", "Worst launch", "Error of the total", last_column],
        [compare(case, arguments.gpu, arguments.long) for case in arguments.cases],
    )


if __name__ == "__main__":
    main()
