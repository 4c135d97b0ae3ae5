"""Run whole workloads through the built-in model, and compare each launch with Accel-Sim's truth.

python -m benchmarks.timing_model_accuracy --gpu turing data/turing/lu.tar.xz TRACES=TRUTH.csv
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import spearmanr

from gcl_sampler.gpu import PRESETS, Gpu
from gcl_sampler.plans import Results
from gcl_sampler.plans.estimates import HIT_RATES, whole_metrics
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin import open_builtin, run_workload
from gcl_sampler.traces import open_workload


@dataclass(frozen=True)
class Case:
    name: str
    traces: Path
    truth: Path

    @classmethod
    def parse(cls, argument: str) -> "Case":
        traces, _, truth = argument.partition("=")
        name = Path(traces).name.removesuffix(".tar.xz")
        return cls(name, Path(traces), Path(truth) if truth else Path(traces).with_name(f"{name}.truth.csv"))


def case_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "cases",
        type=Case.parse,
        nargs="+",
        metavar="TRACES[=TRUTH]",
        help="default: NAME.truth.csv beside it",
    )
    parser.add_argument("--gpu", choices=PRESETS, default="turing")
    return parser


def full_run(traces: Path, gpu: Gpu) -> tuple[Results, float]:
    """Every launch's counters, and the CPU seconds that reading and simulating them took."""
    start = time.process_time()
    rows = dict(run_workload(open_workload(traces), open_builtin(gpu).machine))
    return Results.from_rows(rows), time.process_time() - start


def main() -> None:
    parser = case_parser(__doc__)
    parser.add_argument(
        "--at-least", type=int, default=0, help="score only launches of this many warp instructions"
    )
    arguments = parser.parse_args()
    print("Errors of a launch's cycles and of the total, in percent; of hit rates, in points.")
    print(
        f"{'workload':14}{'launches':>9}{'mean':>7}{'worst':>7}{'total':>7}{'rank':>7}"
        f"{'L1':>7}{'L2':>7}{'CPU s':>8}"
    )
    mean_errors, pairs = [], []
    for case in arguments.cases:
        results, seconds = full_run(case.traces, PRESETS[arguments.gpu])
        scored = results.launches[results.counters["warp_instructions"] >= arguments.at_least]
        model, truth = results.take(scored), Results.load(case.truth).take(scored)
        errors = 100 * np.abs(model[CYCLES] / truth[CYCLES] - 1)
        ours, theirs = whole_metrics(model), whole_metrics(truth)
        print(
            f"{case.name:14}{len(errors):9}{errors.mean():7.1f}{errors.max():7.1f}"
            f"{100 * (ours[CYCLES] / theirs[CYCLES] - 1):+7.1f}"
            f"{spearmanr(model[CYCLES], truth[CYCLES]).statistic:7.3f}"
            + "".join(f"{100 * (ours[rate] - theirs[rate]):+7.1f}" for rate in HIT_RATES)
            + f"{seconds:8.2f}",
            flush=True,
        )
        mean_errors.append(errors.mean())
        pairs.append((model[CYCLES], truth[CYCLES]))
    rank = spearmanr(*np.concatenate(pairs, axis=1)).statistic
    print(
        f"Mean error over workloads {fmean(mean_errors):.1f}%; rank correlation over all launches {rank:.3f}."
    )


if __name__ == "__main__":
    main()
