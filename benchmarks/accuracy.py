"""Every method's error and speedup against Accel-Sim, and how often the default method's intervals hold.

python -m benchmarks accuracy SET [DIRECTORY] [--split SPLIT] [--seeds N] [--rival-seeds N]
"""

import argparse
from collections.abc import Sequence
from statistics import fmean, geometric_mean

from benchmarks.known_workloads import SETS, KnownWorkload, add_set_options, chosen_workloads, table_name
from benchmarks.tables import publish_table
from gcl_sampler.cli.formatting import times
from gcl_sampler.plans import Results
from gcl_sampler.plans.estimates import HIT_RATES, IPC
from gcl_sampler.sampling import METHODS, SamplingSettings, Score, make_plans, mean_score, score
from gcl_sampler.support.defaults import EVALUATION_SEEDS, METHOD
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.carry import carry
from gcl_sampler.workflows.truth import score_method

METHODS_CAPTION = """{set}, with Accel-Sim's truth on Turing. A cell is the mean error of the total cycles,
then the truth's cycles over those of the whole samples, over {seeds} seeds ({rival_seeds} for the rivals); a
last row has the mean error and the geometric mean speedup. Methods with * choose by measured times, and were
given the truth."""
INTERVALS_CAPTION = """The default method on the same workloads: the mean half-width of the cycles' 95%
interval, the share of {seeds} seeds in which intervals hold Accel-Sim's truth, and mean errors. The last two
columns are for the same plans on the other GPUs that have a truth, carried to their traces where there are
any."""


def cell(scores: Sequence[Score]) -> str:
    error = fmean(one.error_percent for one in scores)
    return f"{error:.{2 if error < 10 else 0}f}%, {times(geometric_mean(one.speedup for one in scores))}"


def score_workload(
    workload: KnownWorkload, seeds: int, rival_seeds: int
) -> tuple[dict[str, Score], list[Score]]:
    """Each method's score on Turing, and the default method's on each other GPU."""
    opened, (truth, *_) = open_workload(workload.traces), map(Results.load, workload.truths.values())
    table = analyse(opened)
    plans = list(make_plans(table, workload.traces, METHOD, SamplingSettings(), range(seeds)))
    scores = {METHOD: mean_score([score(plan, truth) for plan in plans])}
    for name, method in METHODS.items():
        if name != METHOD:
            own = analyse(opened, use_values=True) if method.uses_values else table
            scores[name] = score_method(own, truth, name, rival_seeds)
    elsewhere = []
    for gpu, path in list(workload.truths.items())[1:]:
        moved, other_truth = plans, Results.load(path)
        if traces := workload.later_traces.get(gpu):
            target = analyse(open_workload(traces))
            moved = [carry(plan, table, target, traces) for plan in plans]
        elsewhere.append(mean_score([score(plan, other_truth) for plan in moved]))
    return scores, elsewhere


def interval_cells(home: Sequence[Score], elsewhere: Sequence[Score]) -> list[str]:
    """A program that never uses a cache has no hit rate for it."""

    def held(scores: Sequence[Score], *metrics: str) -> str:
        shares = [
            one.metric_coverage[name] for one in scores for name in metrics if name in one.metric_coverage
        ]
        return f"{fmean(shares):.0%}"

    def covered(scores: Sequence[Score]) -> str:
        return f"{fmean(one.coverage for one in scores):.0%}"

    def errors(name: str) -> str:
        known = [one.metric_errors[name] for one in home if name in one.metric_errors]
        return f"{fmean(known):.2f}" if known else "-"

    def width(scores: Sequence[Score]) -> str:
        return f"±{fmean(one.half_width_percent for one in scores):.2f}%"

    cells = [width(home), ", ".join([covered(home), held(home, IPC), held(home, *HIT_RATES)])]
    cells += [f"{errors(IPC)}%", ", ".join(map(errors, HIT_RATES))]
    if not elsewhere:
        return [*cells, "-", "-"]
    return [
        *cells,
        f"{fmean(one.error_percent for one in elsewhere):.2f}%, {width(elsewhere)}",
        ", ".join([covered(elsewhere), held(elsewhere, IPC), held(elsewhere, *HIT_RATES)]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_set_options(parser)
    parser.add_argument("--seeds", type=int, default=EVALUATION_SEEDS)
    parser.add_argument("--rival-seeds", type=int, default=5)
    options = parser.parse_args()

    workloads = chosen_workloads(options)
    scored = {one.label: score_workload(one, options.seeds, options.rival_seeds) for one in workloads}
    rows = {label: [one] for label, one in scored.items()} | {"**all**": list(scored.values())}
    unseen = [scored[one.label] for one in workloads if one.split == "validation"]
    if 0 < len(unseen) < len(workloads):
        rows["**validation**"] = unseen
    about = {"set": SETS[options.set], "seeds": options.seeds, "rival_seeds": options.rival_seeds}
    publish_table(
        table_name("accuracy", options),
        METHODS_CAPTION.format(**about),
        ["Workload", *(name + "*" * method.needs_times for name, method in METHODS.items())],
        [
            [label, *(cell([own[name] for own, _ in group]) for name in METHODS)]
            for label, group in rows.items()
        ],
    )
    held = "Held: cycles, IPC, hit rates"
    publish_table(
        table_name("intervals", options),
        INTERVALS_CAPTION.format(**about),
        [
            "Workload",
            "Interval",
            held,
            "IPC error",
            "L1, L2 hit rate error (points)",
            "Other GPUs: error, interval",
            held,
        ],
        [
            [
                label,
                *interval_cells(
                    [own[METHOD] for own, _ in group], [one for _, others in group for one in others]
                ),
            ]
            for label, group in rows.items()
        ],
    )


if __name__ == "__main__":
    main()
