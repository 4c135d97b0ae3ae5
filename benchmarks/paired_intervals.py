"""Check the paired intervals of studies against the ratios of full runs.

    python -m benchmarks paired_intervals TRUTH --builtin TRACES... --accel-sim TRACES[:N]... --binary PATH

TRUTH is a directory that keeps each full run as SIMULATOR/WORKLOAD.DESIGN.csv. Those that are missing are
simulated. `TRACES:N` takes only a workload's first N launches, which makes Accel-Sim's full runs affordable.
The intervals' constants come from `paired_fit`, which uses none of these designs.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gcl_sampler
from benchmarks.tables import publish_table
from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.random_designs import Variant, random_designs, stock_design
from gcl_sampler.plans import Results
from gcl_sampler.plans.paired import Ratio
from gcl_sampler.simulation.accel_sim.files import write_kernel_list
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.simulation.config_files import config_text
from gcl_sampler.studies.result import StudyResult
from gcl_sampler.studies.suites import find_workloads
from gcl_sampler.support.console import print_table
from gcl_sampler.traces import open_workload, read_launch, write_grouped

STOCK = stock_design("turing")
RANDOM_DESIGNS = random_designs(16, "paired-check", STOCK.name)
# These leave L2 and DRAM alone.
CORE_CHANGES = [
    Variant(name, PRESETS[STOCK.name], changes)
    for name, changes in {
        "fast-l1": {"gpgpu_l1_latency": "27"},
        "slow-int": {"trace_opcode_latency_initiation_int": "3,2"},
        "slow-shared": {"gpgpu_smem_latency": "36"},
        "few-banks": {"gpgpu_l1_banks": "2"},
    }.items()
]
# Accel-Sim aborts on another number of schedulers, unless its pipelines are resized too.
_RUNNABLE = [design for design in RANDOM_DESIGNS if "gpgpu_num_sched_per_core" not in design.changes]
ACCEL_SIM_DESIGNS = [*_RUNNABLE[:2], *CORE_CHANGES[:2]]
SMALL_CHANGE = 0.03


class Case(NamedTuple):
    workload: str
    design: str
    found: Ratio
    true: float
    changes_only_cores: bool

    @property
    def holds(self) -> bool:
        return abs(np.log(self.true / self.found.ratio)) <= (self.found.log_margin or 0) + 1e-12

    @property
    def is_small(self) -> bool:
        """A change that does nothing to a workload has an interval of no width, and is not counted."""
        return self.changes_only_cores and 0 < abs(self.true - 1) < SMALL_CHANGE


def open_traces(argument: str, home: Path) -> dict[str, Path]:
    """The workloads of a TRACES argument, by name. Those of `TRACES:N` are cut short, into `home`."""
    place, _, count = argument.partition(":")
    workloads = find_workloads(Path(place))
    if not count:
        return workloads
    shortened = {}
    for name, traces in workloads.items():
        directory = shortened[f"{name}-{count}"] = home / f"{name}-{count}"
        directory.mkdir()
        workload, files = open_workload(traces), [f"kernel-{one + 1}.traceg" for one in range(int(count))]
        for number, file in enumerate(files, 1):
            write_grouped(workload.launch(number), directory / file)
        write_kernel_list(directory, files)
    return shortened


def run_study(
    workloads: Mapping[str, Path], designs: Sequence[Variant], home: Path, **options: Any
) -> StudyResult:
    for design in designs:
        (home / f"{design.name}.config").write_text(config_text(design.changes))
    described = {
        "gpu": STOCK.name,
        "workloads": {name: str(path.absolute()) for name, path in workloads.items()},
        "designs": {one.name: [f"{one.name}.config"] if one.changes else STOCK.name for one in designs},
    }
    (home / "study.yaml").write_text(json.dumps(described))
    return gcl_sampler.study(home / "study.yaml", home / "out", launch_latency=0, mlflow=False, **options)


def full_cycles(
    truth: Path, name: str, traces: Path, designs: Sequence[Variant], **options: Any
) -> dict[str, np.ndarray]:
    """Each launch's cycles in the full run of each design. The options choose the simulator."""
    folder = truth / options["simulator"]
    paths = {design.name: folder / f"{name}.{design.name}.csv" for design in designs}
    missing = [design for design in designs if not paths[design.name].exists()]
    folder.mkdir(parents=True, exist_ok=True)
    if missing and options["simulator"] == "builtin":
        for design, results in zip(missing, run_builtin(traces, missing), strict=True):
            results.save(paths[design.name])
    elif missing:
        with tempfile.TemporaryDirectory() as home:
            for pair in run_study({name: traces}, missing, Path(home), full=True, **options).pairs:
                shutil.copyfile(Path(home, "out", pair.results), paths[pair.design])
    return {design: Results.load(path).counters["cycles"] for design, path in paths.items()}


def run_builtin(traces: Path, designs: Sequence[Variant]) -> list[Results]:
    """The same results as `--full` gives, in less time, because all designs share one reading of a trace."""
    workload, models = open_workload(traces), [TimingModel(design.machine) for design in designs]
    rows: list[dict[int, dict[str, float]]] = [{} for _ in designs]
    for number in range(1, len(workload) + 1):
        header, batches = read_launch(workload.launch(number))
        records = list(batches)
        for model, own in zip(models, rows, strict=True):
            own[number] = model.run(header, records).counters
    return list(map(Results.from_rows, rows))


def study_cases(
    arguments: argparse.Namespace, traces: Sequence[str], designs: Sequence[Variant], **options: Any
) -> Iterator[Case]:
    compared, options = [STOCK, *designs], options | {"jobs": arguments.jobs}
    with tempfile.TemporaryDirectory() as home:
        workloads = {name: path for one in traces for name, path in open_traces(one, Path(home)).items()}
        runs = {
            name: full_cycles(arguments.truth, name, path, compared, **options)
            for name, path in workloads.items()
        }
        if arguments.truth_only or not workloads:
            return
        result = run_study(workloads, compared, Path(home), shrink=False, **options)
    for name, cycles in runs.items():
        for design in designs:
            metric = result[name, design.name].metrics["cycles"]
            found = Ratio(metric.ratio or 0, metric.ratio_low, metric.ratio_high)
            true = cycles[design.name].sum() / cycles[STOCK.name].sum()
            yield Case(name, design.name, found, true, design in CORE_CHANGES)


def summary(cases: Sequence[Case]) -> list[str]:
    widths = [100 * (case.found.log_margin or 0) for case in cases]
    errors = [100 * abs(case.found.ratio / case.true - 1) for case in cases]
    holding = sum(case.holds for case in cases)
    return [
        f"{holding} of {len(cases)} ({holding / len(cases):.0%})",
        f"{np.median(widths):.2f}%",
        f"{np.median(errors):.2f}%",
    ]


def publish(builtin: Sequence[Case], accel_sim: Sequence[Case]) -> None:
    shown = [*accel_sim, *(case for case in builtin if not case.holds)]
    print_table(
        ["workload", "design", "full runs", "study", "low", "high"],
        [[*case[:2], *(f"{one:.4f}" for one in (case.true, *vars(case.found).values()))] for case in shown],
        text_columns=2,
    )
    groups = {
        ("built-in", "16 random designs"): [case for case in builtin if not case.changes_only_cores],
        ("built-in", "small changes to the cores"): [case for case in builtin if case.is_small],
        ("Accel-Sim", "2 random designs and 2 changes to the cores"): accel_sim,
        ("Accel-Sim", "of those, small changes to the cores"): [case for case in accel_sim if case.is_small],
    }
    names = [", ".join(dict.fromkeys(case.workload for case in cases)) for cases in (builtin, accel_sim)]
    caption = f"""Ratios of cycles to the stock Turing GPU from one study with whole samples, against the same
        simulator's full runs at launch latency 0. Small changes are above 0 and under 3%, and leave L2 and
        DRAM alone. The workloads are {names[0]} on the built-in model, and {names[1]} on Accel-Sim, where a
        number is how many of the program's first launches were taken. opacus-387 and torch-1101 are whole and
        were traced on GPUs; the others were emulated. No constant was set on these designs."""
    columns = ["Simulator", "Designs", "Intervals that hold", "Median half-width", "Median error"]
    rows = [[*group, *summary(cases)] for group, cases in groups.items() if cases]
    publish_table("paired_intervals", caption, columns, rows, text_columns=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--builtin", nargs="+", default=[])
    parser.add_argument("--accel-sim", nargs="+", default=[])
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--truth-only", action="store_true", help="Make the full runs, and score nothing.")
    arguments = parser.parse_args()
    designs = [*RANDOM_DESIGNS, *CORE_CHANGES]
    builtin = list(study_cases(arguments, arguments.builtin, designs, simulator="builtin", milestones=False))
    options = {"simulator": "accel-sim", "binary": arguments.binary}
    accel_sim = list(study_cases(arguments, arguments.accel_sim, ACCEL_SIM_DESIGNS, **options))
    if not arguments.truth_only:
        publish(builtin, accel_sim)


if __name__ == "__main__":
    main()
