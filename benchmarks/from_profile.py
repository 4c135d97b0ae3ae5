"""Plans from profiles: their error on another GPU, and simulation from the chosen traces alone.

    python -m benchmarks from_profile [--real DIRECTORY] [--accel-sim BINARY] [--only PART]

DIRECTORY holds traces/NAME.tar.xz and truth/NAME.CONFIG.csv.
"""

import argparse
import itertools
import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.tables import publish_table
from gcl_sampler import sample, simulate
from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.profiles.names import demangle
from gcl_sampler.sampling import SamplingSettings, make_plan, mean_score, score
from gcl_sampler.support.defaults import EVALUATION_SEEDS
from gcl_sampler.support.tables import write_table
from gcl_sampler.traces import Launch, open_workload
from gcl_sampler.workflows.analyse import analyse

DATA = Path(__file__).parents[1] / "data"
CONFIGS = {"turing": "SM75_RTX2060", "ampere": "SM86_RTX3070"}
REAL = ("torch-6841", "torch-1101", "opacus-387")
END_TO_END = ("torch-1101", "opacus-387")
_SCORE_COLUMNS = ["Workload", "Profile → truth", "Samples", "Error", "Worst", "Interval", "Held", "Speedup"]
CAPTIONS = {
    "other-gpu": """Real workloads, as means over 20 seeds. The profile holds names, shapes and Accel-Sim's
    cycles on one GPU, and the plan is scored on the other. No workload here has both a hardware profile and
    traces, so the larger step from real timings to a simulator is not measured.""",
    "corpus": """The same for the corpus's emulated validation programs. Some launches of `lu` take over twice
    as long on Turing as their neighbours, but not on Ampere, which a profile from Ampere cannot show.""",
    "end-to-end": """Real workloads, from a profile of Accel-Sim's Turing cycles to an estimate for Ampere,
    against a full Accel-Sim run. Accel-Sim gets only the traces that `tracer.env` names, and the real speedup
    counts the primers. These are development data and fit in L2, so priming beyond it is not measured.""",
}

Row = list[str]


@cache
def launches_of(traces: Path) -> LaunchTable:
    return analyse(open_workload(traces))


def write_profile(path: Path, table: LaunchTable, truth: Path) -> Path:
    """Demangled names, shapes and one GPU's cycles, and nothing else that the traces know."""
    cycles = Results.load(truth).counters["cycles"]
    sizes = np.hstack([table.facts["grid"], table.facts["block"]]).tolist()
    rows = zip(table.launches.tolist(), map(demangle, table.names), cycles.tolist(), sizes, strict=True)
    columns = [
        "launch",
        "name",
        "cycles",
        *(f"{size}_{axis}" for size in ("grid", "block") for axis in "xyz"),
    ]
    write_table(path, columns, ([*start, *shape] for *start, shape in rows))
    return path


def on_the_other_gpu(name: str, traces: Path, truths: Mapping[str, Path], scratch: Path) -> Iterator[Row]:
    table, seeds = launches_of(traces), range(EVALUATION_SEEDS)
    for measured, simulated in itertools.permutations(truths):
        profile = write_profile(scratch / "profile.csv", table, truths[measured])
        times, truth = Results.load(truths[measured]).counters["cycles"], Results.load(truths[simulated])
        ours = mean_score([score(sample(profile, seed=seed), truth) for seed in seeds])
        rivals = (
            make_plan(table, traces, "stem-root", SamplingSettings(seed, measured=times)) for seed in seeds
        )
        rival = mean_score([score(plan, truth) for plan in rivals])
        yield [
            *(name, f"{measured} → {simulated}", f"{ours.samples:.0f}"),
            *(f"{ours.error_percent:.2f}%", f"{ours.worst_error_percent:.2f}%"),
            *(f"±{ours.half_width_percent:.1f}%", f"{ours.coverage:.0%}", f"{ours.speedup:.1f}×"),
            f"{rival.speedup:.1f}× at {rival.error_percent:.2f}%",
        ]


def real_truths(real: Path, name: str) -> dict[str, Path]:
    return {gpu: real / f"truth/{name}.{config}.csv" for gpu, config in CONFIGS.items()}


def other_gpu(arguments: argparse.Namespace, scratch: Path) -> tuple[Row, list[Row]]:
    real = arguments.real
    scored = (
        on_the_other_gpu(name, real / f"traces/{name}.tar.xz", real_truths(real, name), scratch)
        for name in REAL
    )
    return [*_SCORE_COLUMNS, "stem-root"], list(itertools.chain(*scored))


def corpus(_: argparse.Namespace, scratch: Path) -> tuple[Row, list[Row]]:
    rows: list[Row] = []
    workloads = json.loads((DATA / "corpus.json").read_text())["workloads"]
    for name in sorted({entry["program"] for entry in workloads if entry["split"] == "validation"}):
        truths = {gpu: DATA / gpu / f"{name}.truth.csv" for gpu in CONFIGS}
        rows += on_the_other_gpu(name, DATA / f"turing/{name}.tar.xz", truths, scratch)
    return [*_SCORE_COLUMNS, "stem-root"], rows


def named_ids(plan: Path) -> list[int]:
    """The ids in the plan's `tracer.env`, which are the launches that a recent tracer would record."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", (plan / "tracer.env").read_text().partition("RANGE=")[2])
    return [one for first, last in spans for one in range(int(first), int(last or first) + 1)]


def record(traces: Path, ids: list[int], directory: Path) -> Path:
    """Leave in `directory` the traces that the tracer would have written for these ids."""

    def copy(launch: Launch) -> None:
        with (directory / f"kernel-{launch.number}.traceg").open("wb") as file:
            file.writelines(launch.file.chunks())

    directory.mkdir()
    list(open_workload(traces).map(copy, ids, jobs=1))
    return directory


def end_to_end(arguments: argparse.Namespace, scratch: Path) -> tuple[Row, list[Row]]:
    """The profile is Turing's, and the samples are simulated on Ampere."""
    rows = []
    for name, lead_in in itertools.product(END_TO_END, arguments.lead_in):
        traces, truths = arguments.real / f"traces/{name}.tar.xz", real_truths(arguments.real, name)
        profile = write_profile(scratch / "profile.csv", launches_of(traces), truths["turing"])
        total = Results.load(truths["ampere"]).counters["cycles"].sum()
        errors, speedups, traced = [], [], []
        for seed in range(arguments.seeds):
            sample(profile, plan := scratch / f"{name}-{lead_in}-{seed}", seed=seed, lead_in=lead_in)
            ids = named_ids(plan)
            chosen = record(traces, ids, plan / "traces")
            options = {
                "binary": arguments.accel_sim,
                "gpu": "ampere",
                "launch_latency": 0,
                "jobs": arguments.jobs,
            }
            found = simulate(plan, traces=chosen, **options).baseline
            errors.append(f"{found.cycles / total - 1:+.2%}")
            speedups.append(found.speedup)
            traced.append(len(ids))
        means = f"{np.mean(traced):.0f}", f"{np.mean(speedups):.1f}×"
        rows.append([name, str(lead_in), *means, ", ".join(errors)])
    return ["Workload", "Lead-in", "Launches traced", "Real speedup", "Error by seed"], rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--real", type=Path, metavar="DIRECTORY")
    parser.add_argument("--accel-sim", type=Path, metavar="BINARY")
    parser.add_argument("--lead-in", type=int, nargs="+", default=[0, 16], metavar="N")
    parser.add_argument("--seeds", type=int, default=3, help="of the end-to-end part")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--only", choices=CAPTIONS, nargs="+", default=list(CAPTIONS))
    arguments = parser.parse_args()
    parts = {
        "other-gpu": arguments.real and other_gpu,
        "corpus": corpus,
        "end-to-end": arguments.real and arguments.accel_sim and end_to_end,
    }
    for name in arguments.only:
        if not parts[name]:
            print(f"{name}: left out, for want of --real or --accel-sim.")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            columns, rows = parts[name](arguments, Path(scratch))
        publish_table(f"from_profile_{name.replace('-', '_')}", CAPTIONS[name], columns, rows, text_columns=2)


if __name__ == "__main__":
    main()
