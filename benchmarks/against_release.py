"""The default method against release 0.1.0 at equal speedup, on Accel-Sim and on random designs.

    python -m benchmarks against_release SET [DIRECTORY] --release PYTHON [--designs N] [--labels DIRECTORY]

PYTHON is an interpreter that has release 0.1.0 installed. That release plans at its default target, and this
one gets the cost of those samples as its budget. One Turing plan serves every GPU and design.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.known_workloads import SETS, KnownWorkload, add_set_options, chosen_workloads, table_name
from benchmarks.tables import publish_table
from gcl_sampler.cli.formatting import times
from gcl_sampler.gpu.random_designs import evaluation_designs, stock_design
from gcl_sampler.plans import Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling import SamplingSettings, make_plans
from gcl_sampler.support.defaults import EVALUATION_SEEDS, METHOD
from gcl_sampler.support.files import cache_directory
from gcl_sampler.teacher.labelling import label
from gcl_sampler.teacher.labels import Labels, Lesson
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse

RELEASE_PLANS = """
import json, pathlib, sys
from gcl_sampler.sampling import Settings, make_plan
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
table = analyse(open_workload(sys.argv[1]))
plans = (make_plan(table, pathlib.Path(), "gcl", Settings(seed)) for seed in range(int(sys.argv[2])))
print(json.dumps([[[one.launch, one.weight] for one in plan.samples] for plan in plans]))
"""
CAPTION = """{set}: release 0.1.0, then this release with the same cost as its budget. Errors are of the total
cycles, as means over {seeds} seeds and over all of Accel-Sim's truths for the workload{designs}. The last row
has mean errors and geometric mean speedups."""


def weight_matrix(plans: list[list[list[float]]], launch_count: int) -> np.ndarray:
    """[seeds, launches], from each plan's pairs of launch and weight."""
    weights = np.zeros((len(plans), launch_count))
    for row, plan in zip(weights, plans, strict=True):
        for launch, weight in plan:
            row[int(launch) - 1] = weight
    return weights


def design_cycles(workload: KnownWorkload, count: int, directory: Path) -> np.ndarray:
    """[designs, launches] on the built-in model. Stored labels for these designs are used as they are."""
    designs = (stock_design("turing"), *evaluation_designs("turing")[:count])
    if (path := directory / f"{workload.name}.npz").exists():
        stored = Labels.load(path)
        if [one.changes for one in stored.designs[1 : count + 1]] == [one.changes for one in designs[1:]]:
            return stored.cycles[1 : count + 1]
    return label(Lesson(workload.name, workload.split, workload.traces, designs), directory).cycles[1:]


def compare(workload: KnownWorkload, options: argparse.Namespace) -> np.ndarray:
    """[release and ours, speedup and errors in percent]."""
    table = analyse(open_workload(workload.traces))
    command = [options.release, "-I", "-c", RELEASE_PLANS, workload.traces, str(options.seeds)]
    theirs = weight_matrix(json.loads(subprocess.check_output(command)), len(table))
    settings = SamplingSettings(max_cycles=float(((theirs > 0) @ table.prediction.cycles).max()) + 1)
    plans = make_plans(table, workload.traces, METHOD, settings, range(options.seeds))
    ours = weight_matrix([[[one.launch, one.weight] for one in plan.samples] for plan in plans], len(table))

    truths = [np.array([Results.load(path).counters[CYCLES] for path in workload.truths.values()])]
    if options.designs:
        truths.append(design_cycles(workload, options.designs, options.labels))
    turing = truths[0][0]
    return np.array(
        [
            [
                (turing.sum() / ((weights > 0) @ turing)).mean(),
                *(100 * np.abs(weights @ cycles.T / cycles.sum(axis=1) - 1).mean() for cycles in truths),
            ]
            for weights in (theirs, ours)
        ]
    )


def cells(figures: np.ndarray) -> list[str]:
    speedups, *errors = figures.T
    return [" → ".join(map(times, speedups)), *(f"{before:.2f}% → {after:.2f}%" for before, after in errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_set_options(parser)
    parser.add_argument("--release", required=True, metavar="PYTHON")
    parser.add_argument("--seeds", type=int, default=EVALUATION_SEEDS)
    parser.add_argument("--designs", type=int, default=16, choices=range(17), metavar="N")
    parser.add_argument("--labels", type=Path, default=cache_directory("benchmarks") / "evaluation-designs")
    options = parser.parse_args()

    figures = {one.label: compare(one, options) for one in chosen_workloads(options)}
    overall = np.mean(list(figures.values()), axis=0)
    overall[:, 0] = np.exp(np.log([one[:, 0] for one in figures.values()]).mean(axis=0))
    designs = f", or over {options.designs} random designs of the built-in model" * bool(options.designs)
    publish_table(
        table_name("against_release", options),
        CAPTION.format(set=SETS[options.set], seeds=options.seeds, designs=designs),
        ["Workload", "Speedup", "Error on Accel-Sim", "Error on random designs"][: 3 + bool(options.designs)],
        [[name, *cells(one)] for name, one in (figures | {"**all**": overall}).items()],
    )


if __name__ == "__main__":
    main()
