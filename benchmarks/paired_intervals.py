"""Check the paired intervals of studies against the ratios of full runs, or fit their constants.

    python -m benchmarks paired_intervals fit TRUTH
    python -m benchmarks paired_intervals check TRUTH --builtin TRACES... --accel-sim TRACES... --binary PATH

TRUTH is a directory that keeps each full run as WORKLOAD.DESIGN.csv. Those that are missing are simulated.
`fit` uses the corpus's training programs on the built-in model, with designs that `check` does not use.
"""

import argparse
import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import gcl_sampler
from benchmarks.tables import ROOT, publish_table
from gcl_sampler.gpu.random_designs import Variant, evaluation_designs, random_designs
from gcl_sampler.gpu.timings import preset_options
from gcl_sampler.plans import Results, paired
from gcl_sampler.plans.paired import Ratio, SampleResults, paired_ratio
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.sampling.methods import make_plans
from gcl_sampler.simulation.config_files import config_text
from gcl_sampler.studies.result import StudyResult
from gcl_sampler.studies.suites import find_workloads
from gcl_sampler.support.console import print_table
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse

STOCK = "turing"
# These leave L2 and DRAM alone.
CORE_CHANGES = {
    "slow-l1": "-gpgpu_l1_latency 36",
    "gto": "-gpgpu_scheduler gto",
    "fast-shared": "-gpgpu_smem_latency 24",
    "slow-fp32": "-trace_opcode_latency_initiation_sp 4,2",
}
ACCEL_SIM_CHANGES = {name: CORE_CHANGES[name] for name in ("slow-l1", "gto")} | {
    "half": "-gpgpu_n_clusters 16\n-gpgpu_clock_domains 1365:1365:1365:1750.25"
}
TRAINING_ON_ALL_CHANGES = ("bfs", "gaussian", "sort", "tensor_mlp", "wavefront")
TRAINING = (*TRAINING_ON_ALL_CHANGES, "matmul", "multigrid")
SMALL_CHANGE = 0.03
FIT_SEEDS = 8
FIT_COVERAGE = 0.95
SAMPLING_GRID = {"VARIANCE_PER_CHANGE": (0.5, 1, 2, 4), "VARIANCE_PER_DISAGREEMENT": (2, 4, 6, 8, 12)}
ALONE_GRID = {"WIDENING": (1, 1.5, 2), "CHAOTIC_SHARE": (0, 0.3, 0.6)}


class Case(NamedTuple):
    workload: str
    design: str
    found: Ratio
    true: float

    @property
    def holds(self) -> bool:
        return abs(np.log(self.true / self.found.ratio)) <= (self.found.log_margin or 0) + 1e-12

    @property
    def is_small(self) -> bool:
        return self.design in CORE_CHANGES and abs(self.true - 1) < SMALL_CHANGE


def whole_config(design: Variant) -> str:
    """All of its options, because a file with only its changes may be taken for a whole GPU."""
    return config_text(preset_options(design.preset) | dict(design.changes))


def run_study(
    workloads: Mapping[str, Path], changes: Mapping[str, str], home: Path, **options: Any
) -> StudyResult:
    designs: dict[str, Any] = {STOCK: STOCK}
    for name, text in changes.items():
        (home / f"{name}.config").write_text(f"{text}\n")
        designs[name] = [f"{name}.config"]
    described = {
        "workloads": {name: str(path.absolute()) for name, path in workloads.items()},
        "designs": designs,
    }
    (home / "study.yaml").write_text(json.dumps(described))
    return gcl_sampler.study(home / "study.yaml", home / "out", launch_latency=0, mlflow=False, **options)


def full_runs(
    truth: Path, name: str, traces: Path, changes: Mapping[str, str], **options: Any
) -> dict[str, Results]:
    paths = {design: truth / f"{name}.{design}.csv" for design in (STOCK, *changes)}
    if not all(path.exists() for path in paths.values()):
        missing = {design: text for design, text in changes.items() if not paths[design].exists()}
        truth.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as home:
            for pair in run_study({name: traces}, missing, Path(home), full=True, **options).pairs:
                shutil.copyfile(Path(home, "out", pair.results), paths[pair.design])
    return {design: Results.load(path) for design, path in paths.items()}


def true_ratio(runs: Mapping[str, Results], design: str) -> float:
    return float(runs[design].counters["cycles"].sum() / runs[STOCK].counters["cycles"].sum())


def study_cases(
    truth: Path, traces: Sequence[Path], changes: Mapping[str, str], **options: Any
) -> Iterator[Case]:
    workloads = {name: path for place in traces for name, path in find_workloads(place).items()}
    with tempfile.TemporaryDirectory() as home:
        result = run_study(workloads, changes, Path(home), shrink=False, **options)
    for name, path in workloads.items():
        runs = full_runs(truth, name, path, changes, **options)
        for design in changes:
            cycles = result[name, design].metrics["cycles"]
            found = Ratio(cycles.ratio or 0, cycles.ratio_low, cycles.ratio_high)
            yield Case(name, design, found, true_ratio(runs, design))


def summary(cases: Sequence[Case]) -> list[str]:
    widths = [100 * (case.found.log_margin or 0) for case in cases]
    errors = [100 * abs(case.found.ratio / case.true - 1) for case in cases]
    holding = sum(case.holds for case in cases)
    return [
        f"{holding} of {len(cases)} ({holding / len(cases):.0%})",
        f"{np.median(widths):.2f}%",
        f"{np.median(errors):.2f}%",
    ]


def check(arguments: argparse.Namespace) -> None:
    random = {design.name: whole_config(design) for design in evaluation_designs(STOCK)}
    builtin = list(
        study_cases(
            arguments.truth / "builtin",
            arguments.builtin,
            random | CORE_CHANGES,
            simulator="builtin",
            milestones=False,
            jobs=arguments.jobs,
        )
    )
    accel_sim = list(
        study_cases(
            arguments.truth / "accel-sim",
            arguments.accel_sim,
            ACCEL_SIM_CHANGES,
            binary=arguments.binary,
            jobs=arguments.jobs,
        )
    )
    shown = [*accel_sim, *(case for case in builtin if not case.holds)]
    print_table(
        ["workload", "design", "full runs", "study", "low", "high"],
        [[*case[:2], *(f"{one:.4f}" for one in (case.true, *vars(case.found).values()))] for case in shown],
        text_columns=2,
    )
    groups = {
        ("built-in", f"{len(random)} random designs"): [case for case in builtin if case.design in random],
        ("built-in", "small changes to the cores"): [case for case in builtin if case.is_small],
        ("Accel-Sim", f"{len(ACCEL_SIM_CHANGES)} designs"): accel_sim,
        ("Accel-Sim", "small changes to the cores"): [case for case in accel_sim if case.is_small],
    }
    names = [", ".join(dict.fromkeys(case.workload for case in cases)) for cases in (builtin, accel_sim)]
    caption = f"""Ratios of cycles to the stock Turing GPU from one study with whole samples, against the same
        simulator's full runs at launch latency 0. Small changes are under 3% and leave L2 and DRAM alone. The
        workloads are {names[0]} on the built-in model, and {names[1]} on Accel-Sim; opacus-387
        was traced on a GPU and the others were emulated. The margin for the start state was set on the
        built-in model's cases, and the other constants on training programs."""
    columns = ["Simulator", "Designs", "Intervals that hold", "Median half-width", "Median error"]
    rows = [[*group, *summary(cases)] for group, cases in groups.items() if cases]
    publish_table("paired_intervals", caption, columns, rows, text_columns=2)


def fit(arguments: argparse.Namespace) -> None:
    """α and β come from many plans with samples read off the full runs, and the rest from real studies."""
    read_off, simulated = [], []
    for name in TRAINING:
        traces = ROOT / "data" / STOCK / f"{name}.tar.xz"
        changes = {one.name: whole_config(one) for one in random_designs(4, f"teach-{name}", STOCK)}
        changes |= CORE_CHANGES if name in TRAINING_ON_ALL_CHANGES else {}
        runs = full_runs(arguments.truth / "builtin", name, traces, changes, simulator="builtin")
        table = analyse(open_workload(traces), gpu=STOCK, jobs=arguments.jobs)
        for plan in make_plans(table, traces, "gcl", SamplingSettings(), range(FIT_SEEDS)):
            read_off.append((name, {one: SampleResults.of(plan, runs[one], {}) for one in runs}, runs))
        simulated.append((name, simulated_samples(name, traces, changes, arguments.jobs), runs))
    with patch.multiple(paired, WIDENING=1, START_STATE_MARGIN=0, CHAOTIC_SHARE=0):
        print_narrowest(read_off, SAMPLING_GRID)
    print_narrowest(simulated, ALONE_GRID)


def simulated_samples(
    name: str, traces: Path, changes: Mapping[str, str], jobs: int | None
) -> dict[str, SampleResults]:
    samples = {}
    with tempfile.TemporaryDirectory() as home:
        options = {"simulator": "builtin", "milestones": False, "shrink": False, "jobs": jobs}
        for pair in run_study({name: traces}, changes, Path(home), **options).pairs:
            results = Path(home, "out", pair.results)
            found = gcl_sampler.estimate(results.parent, results)
            margins = found.provenance.margins if found.provenance else {}
            samples[pair.design] = SampleResults.of(found.plan, found.measurements.results, margins)
    return samples


def print_narrowest(
    studies: Sequence[tuple[str, Mapping[str, SampleResults], Mapping[str, Results]]],
    grid: Mapping[str, Sequence[float]],
) -> None:
    """The constants with the narrowest intervals that hold often enough, for large and for small changes."""
    fits = []
    for values in itertools.product(*grid.values()):
        with patch.multiple(paired, **dict(zip(grid, values, strict=True))):
            cases = [
                Case(name, design, paired_ratio(samples[design], samples[STOCK]), true_ratio(runs, design))
                for name, samples, runs in studies
                for design in samples.keys() - {STOCK}
            ]
        groups = [[case for case in cases if case.is_small == is_small] for is_small in (False, True)]
        if all(np.mean([case.holds for case in group]) >= FIT_COVERAGE for group in groups):
            width = np.prod([np.median([case.found.log_margin for case in group]) for group in groups])
            fits.append((width, [*map(str, values), *summary(groups[0]), *summary(groups[1])]))
    columns = [f"{group}: {one}" for group in ("large", "small") for one in ("hold", "half-width", "error")]
    print_table([*grid, *columns], [row for _, row in sorted(fits)[:5]], text_columns=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["fit", "check"])
    parser.add_argument("truth", type=Path)
    parser.add_argument("--builtin", type=Path, nargs="+")
    parser.add_argument("--accel-sim", type=Path, nargs="+")
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    (fit if arguments.step == "fit" else check)(arguments)


if __name__ == "__main__":
    main()
