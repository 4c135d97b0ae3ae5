"""The tables of docs/results.md: the released encoder and every rival against the truth, over 20 seeds.

    python -m benchmarks.accuracy [--real DIRECTORY]

DIRECTORY holds real workloads as traces/NAME.tar.xz, with their truths as truth/NAME.CONFIG.csv.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean

from gcl_sampler.cli.formatting import times
from gcl_sampler.plans import Results
from gcl_sampler.sampling import METHODS, SamplingSettings, Score, make_plan, mean_score, score
from gcl_sampler.support.defaults import EVALUATION_SEEDS
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse

DATA = Path(__file__).parents[1] / "data"
LATER = ("ampere", "ada")
UNTUNED = ("cg", "lu", "transformer")  # the released sampler and encoder were fixed before these were scored
LARGE = 1000  # launches


@dataclass(frozen=True)
class Row:
    name: str
    launches: int
    scores: dict[str, Score]  # by method, and by the later generation that our plans were carried to


def scored(traces: Path, truths: dict[str, Path], method: str = "gcl") -> dict[str, Score]:
    """One set of plans against several truths. Methods that choose by measured times get the first's."""
    chosen, results = METHODS[method], {name: Results.load(path) for name, path in truths.items()}
    table = analyse(open_workload(traces), use_values=chosen.uses_values)
    measured = next(iter(results.values())).counters["cycles"] if chosen.needs_times else None
    seeds = range(EVALUATION_SEEDS if chosen.seeded else 1)
    plans = [make_plan(table, traces, method, SamplingSettings(seed, measured=measured)) for seed in seeds]
    return {name: mean_score([score(plan, truth) for plan in plans]) for name, truth in results.items()}


def corpus_rows() -> Iterator[Row]:
    for entry in json.loads((DATA / "corpus.json").read_text())["workloads"]:
        if entry["generation"] != "turing":
            continue
        name = entry["program"]
        traces = {generation: DATA / generation / f"{name}.tar.xz" for generation in ("turing", *LATER)}
        truths = {generation: DATA / generation / f"{name}.truth.csv" for generation in traces}
        scores = scored(traces["turing"], truths)
        scores["gcl"] = scores.pop("turing")
        for method in METHODS.keys() - {"gcl"}:
            scores |= scored(traces["turing"], {method: truths["turing"]}, method)
        for generation in LATER:
            scores |= scored(traces[generation], {f"fresh {generation}": truths[generation]})
        yield Row(f"{name} ({entry['split']})", entry["traces"]["launches"], scores)


def real_rows(directory: Path) -> Iterator[Row]:
    for name in sorted({path.name.split(".")[0] for path in directory.glob("truth/*.csv")}):
        traces = directory / "traces" / f"{name}.tar.xz"
        truths = {path.suffixes[-2][1:]: path for path in sorted(directory.glob(f"truth/{name}.*.csv"))}
        blind = {
            method: scored(traces, truths, method) for method in METHODS if not METHODS[method].needs_times
        }
        for config, truth in truths.items():
            scores = {
                method: (blind.get(method) or scored(traces, {config: truth}, method))[config]
                for method in METHODS
            }
            yield Row(f"{name}, {config}", len(Results.load(truth).launches), scores)


def cell(scores: list[Score]) -> str:
    error = fmean(one.error_percent for one in scores)
    return f"{error:.{2 if error < 10 else 0}f}%, {times(geometric_mean(one.speedup for one in scores))}"


def print_table(title: str, columns: Iterable[str], rows: list[Row], groups: dict[str, list[Row]]) -> None:
    columns = list(columns)
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, group in ({row.name: [row] for row in rows} | groups).items():
        print(f"| {name} | {' | '.join(cell([row.scores[column] for row in group]) for column in columns)} |")


def print_checks(rows: list[Row]) -> None:
    ours = {f"{row.name}: {key}": row.scores[key] for row in rows for key in row.scores if key not in METHODS}
    ours |= {row.name: row.scores["gcl"] for row in rows}
    own = [row.scores["gcl"] for row in rows]
    print(f"\nArithmetic mean speedup: {times(fmean(one.speedup for one in own))}")
    for what, scores in (("on the plans' own traces", own), ("with later generations", ours.values())):
        print(f"Coverage {what}: {fmean(one.coverage for one in scores):.1%}")
    print("Lowest coverage:", *sorted((round(one.coverage, 2), name) for name, one in ours.items())[:4])
    print(
        "Half-widths:",
        *(f"{r.name} ±{r.scores['gcl'].half_width_percent:.2f}%;" for r in rows if r.launches >= LARGE),
    )
    for metric in own[0].metric_errors:
        worst, name = max((row.scores["gcl"].metric_errors[metric], row.name) for row in rows)
        mean = fmean(one.metric_errors[metric] for one in own)
        print(f"{metric}: mean {mean:.2f}, worst {worst:.2f} ({name})")
    for row in rows:
        mine = row.scores["gcl"]
        for method in METHODS:
            if (
                rival := row.scores[method]
            ).error_percent < mine.error_percent and rival.speedup > mine.speedup:
                print(f"Beaten on both counts: {row.name} ({row.launches} launches), by {method}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--real", type=Path)
    if directory := parser.parse_args().real:
        rows = list(real_rows(directory))
        print_table("Workload", METHODS, rows, {})
    else:
        rows = list(corpus_rows())
        groups = {"**all**": rows, "**untuned**": [row for row in rows if row.name.split()[0] in UNTUNED]}
        print_table("Program", METHODS, rows, groups)
        print_table("Program", [*LATER, *(f"fresh {generation}" for generation in LATER)], rows, groups)
    print_checks(rows)


if __name__ == "__main__":
    main()
