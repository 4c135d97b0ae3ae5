"""Measure the noise of running a launch alone, and fit the other constants of `plans/paired.py`.

    python -m benchmarks paired_fit TRUTH TRACES... [--binary ACCEL_SIM]

TRUTH keeps the full runs, as for `paired_intervals`. Each workload runs on the built-in model with its own
choice of designs, none of which that check uses, and is sampled with several seeds. With --binary, the noise
is also measured on Accel-Sim, for the corpus's programs among the workloads.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import gcl_sampler
from benchmarks.paired_intervals import STOCK, Case, full_cycles, summary
from benchmarks.tables import ROOT
from gcl_sampler.gpu.random_designs import Variant, evaluation_designs
from gcl_sampler.plans import Plan, Results, paired
from gcl_sampler.plans.paired import SampleResults, paired_ratio
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.sampling.methods import make_plans
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.simulation.builtin.simulator import open_builtin
from gcl_sampler.simulation.priming_error import with_priming_margins
from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.simulation.staging import WholeTraces
from gcl_sampler.studies.suites import find_workloads
from gcl_sampler.support.console import print_table
from gcl_sampler.traces import Header, Records, open_workload, read_launch
from gcl_sampler.workflows.analyse import analyse

CORE_CHANGES = [
    Variant("slow-l1", STOCK.preset, {"gpgpu_l1_latency": "36"}),
    Variant("gto", STOCK.preset, {"gpgpu_scheduler": "gto"}),
    Variant("slow-fp32", STOCK.preset, {"trace_opcode_latency_initiation_sp": "4,2"}),
]
RANDOM_DESIGNS_EACH = 5
SEEDS = 4
GRID = {
    "WIDENING": (5, 7, 10),
    "VARIANCE_PER_CHANGE": (1, 2),
    "CHAOTIC_SHARE": (0.4, 0.6, 0.8),
    "NOISE_PER_DISAGREEMENT": (0.6, 1),
}


class Run(NamedTuple):
    """One plan on one design. `in_order` has every launch's cycles in the full run."""

    design: Variant
    samples: SampleResults
    in_order: np.ndarray

    @property
    def noise(self) -> np.ndarray:
        """Each sample's squared error from running alone, over the variance that the intervals expect."""
        alone, launches = self.samples.counters["cycles"], np.array(self.samples.plan.launches)
        return np.square(1 - self.in_order[launches - 1] / alone) / self.samples.squared_noise


def designs_for(workload: str) -> list[Variant]:
    random, offset = evaluation_designs(STOCK.name), sum(map(ord, workload))
    chosen = [random[(offset + 3 * step) % len(random)] for step in range(RANDOM_DESIGNS_EACH)]
    return [STOCK, CORE_CHANGES[0], CORE_CHANGES[1 + offset % 2], *chosen]


def builtin_runs(truth: Path, name: str, traces: Path) -> list[list[Run]]:
    """By plan, and then by design. Samples run as in a study, but in this process, which is much faster."""
    workload, designs = open_workload(traces), designs_for(name)
    source = WholeTraces(workload, analyse(workload, gpu=STOCK.name, jobs=1), jobs=1)
    plans = list(make_plans(source.table, traces, "gcl", SamplingSettings(), range(SEEDS)))
    in_order = full_cycles(truth, name, traces, designs, simulator="builtin")
    launches = {launch for plan in plans for launch in plan.launches}

    @cache
    def read(launch: int) -> tuple[Header, list[Records]]:
        header, batches = read_launch(workload.launch(launch))
        return header, list(batches)

    @cache
    def outcomes(place: int) -> dict[int, Outcome]:
        machine, found = designs[place].machine, {}
        identity = replace(open_builtin(STOCK.preset).identity, l2_layout=machine.l2_layout)
        for start in source.l2_states(launches, machine.gpu, machine.l2_layout):
            outcome = Outcome(TimingModel(machine, start.l2).run(*read(start.launch)).counters)
            found[start.launch] = with_priming_margins(outcome, start.doubt, identity)
        return found

    def run(plan: Plan, place: int) -> Run:
        results = Results.from_rows({launch: one.counters for launch, one in outcomes(place).items()})
        margins = {launch: one.margins for launch, one in outcomes(place).items()}
        return Run(designs[place], SampleResults.of(plan, results, margins), in_order[designs[place].name])

    return [[run(plan, place) for place in range(len(designs))] for plan in plans]


def accel_sim_run(name: str, traces: Path, binary: Path) -> Run:
    """On the stock GPU, whose full run comes with the corpus."""
    with tempfile.TemporaryDirectory() as home:
        gcl_sampler.run(traces, home, gpu=STOCK.name, binary=binary, launch_latency=0, shrink=False, jobs=1)
        found = gcl_sampler.estimate(home)
    samples = SampleResults.recorded(found.plan, found.measurements.results, found.provenance)
    return Run(STOCK, samples, Results.load(corpus_truth(name)).counters["cycles"])


def corpus_truth(name: str) -> Path:
    return ROOT / "data" / STOCK.name / f"{name}.truth.csv"


def cases_of(name: str, runs: Sequence[Run]) -> Iterator[Case]:
    stock, *others = runs
    for run in others:
        found = paired_ratio(run.samples, stock.samples)
        true = run.in_order.sum() / stock.in_order.sum()
        yield Case(name, run.design.name, found, true, run.design in CORE_CHANGES)


def print_grid(studies: Sequence[tuple[str, Sequence[Run]]]) -> None:
    rows = []
    for values in itertools.product(*GRID.values()):
        with patch.multiple(paired, **dict(zip(GRID, values, strict=True))):
            cases = [case for name, runs in studies for case in cases_of(name, runs)]
        random = [case for case in cases if not case.changes_only_cores]
        rows.append([*map(str, values), *summary(random), *summary([one for one in cases if one.is_small])])
    columns = [f"{group}: {one}" for group in ("random", "small") for one in ("hold", "half-width", "error")]
    print_table([*GRID, *columns], rows, text_columns=0)


def print_noise(simulator: str, runs: Sequence[Run]) -> None:
    """With the right constants, the mean is near 1 and about 5% pass the 95% bound."""
    noise = np.concatenate([run.noise for run in runs])
    print(
        f"{simulator}: {np.mean(noise > 1.96**2):.1%} of {len(noise):,} samples pass the noise's 95% bound. "
        f"Their variance is {np.minimum(noise, 25).mean():.2f} of that expected, with errors cut at 5 sigma."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("truth", type=Path)
    parser.add_argument("traces", type=Path, nargs="+")
    parser.add_argument("--binary", type=Path)
    arguments = parser.parse_args()
    workloads = {name: path for place in arguments.traces for name, path in find_workloads(place).items()}
    studies = [
        (name, runs) for name, path in workloads.items() for runs in builtin_runs(arguments.truth, name, path)
    ]
    print_grid(studies)
    print_noise("built-in", [run for _, runs in studies for run in runs])
    if arguments.binary:
        known = {name: path for name, path in workloads.items() if corpus_truth(name).exists()}
        print_noise("Accel-Sim", [accel_sim_run(*workload, arguments.binary) for workload in known.items()])


if __name__ == "__main__":
    main()
