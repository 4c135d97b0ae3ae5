"""How well miniatures stand for long launches in Accel-Sim, on one design and between designs.

    python -m benchmarks miniatures launches ACCEL_SIM DIRECTORY TRACES:LAUNCH=TRUTH...
    python -m benchmarks miniatures designs ACCEL_SIM DIRECTORY TRACES:LAUNCH=TRUTH... --design CONFIG...

TRUTH is the results file of a full run. For `designs`, `{}` in it stands for `baseline` and for each config's
name. DIRECTORY keeps what was simulated. `--about` says in the caption what the launches are. long_launches/
has five kernels that nothing was tuned on, and five designs.
"""

import argparse
import json
import math
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, mean

from benchmarks.tables import publish_table
from gcl_sampler.gpu import PRESETS
from gcl_sampler.miniatures.budget import USUAL_ERROR
from gcl_sampler.miniatures.shortener import MiniatureShortener
from gcl_sampler.plans import Results
from gcl_sampler.plans.estimates import HIT_RATES
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.accel_sim.adapter import open_simulator
from gcl_sampler.simulation.builtin.model import Skipping, TimingModel
from gcl_sampler.simulation.builtin.simulator import run_launch
from gcl_sampler.simulation.simulator import Job, Outcome, SimulatorRequest
from gcl_sampler.simulation.staging import stage_launch
from gcl_sampler.traces import open_workload

# L2 starts as this many earlier launches leave it in the built-in model.
LEAD_IN = 2
LAUNCHES = """Long launches of {about} at `--target-error 5`, each against its result in Accel-Sim's full run
on the RTX 2060. The traces are emulated. The speedup counts every cycle that Accel-Sim ran, primers included.
"Held" says which intervals hold the truth, of those for the cycles and the two hit rates."""
DESIGNS = """Long launches of {about}: the cycles on a changed RTX 2060 over those on the stock one, from
Accel-Sim's full runs and from miniatures at `--target-error 5`. The traces are emulated."""


@dataclass(frozen=True)
class LongLaunch:
    traces: Path
    number: int
    truths: str

    @classmethod
    def parse(cls, text: str) -> "LongLaunch":
        if not (parts := re.fullmatch(r"(.+):(\d+)=(.+)", text)):
            raise ValueError(text)
        return cls(Path(parts[1]), int(parts[2]), parts[3])

    @property
    def name(self) -> str:
        return f"{self.traces.name} {self.number}"

    def truth_path(self, design: Path | None) -> Path:
        return Path(self.truths.replace("{}", design.stem if design else "baseline"))

    def truth(self, design: Path | None = None) -> dict[str, float]:
        counters = Results.load(self.truth_path(design), [self.number]).take([self.number])
        return {name: float(values[0]) for name, values in counters.items()}


def shortened(launch: LongLaunch, design: Path | None, options: argparse.Namespace) -> Outcome:
    kept = options.directory / f"{launch.name} {design.stem if design else 'baseline'}.json"
    if not kept.exists():
        configs = (design,) if design else ()
        simulator = open_simulator(SimulatorRequest(PRESETS["turing"], configs, options.accel_sim, 0))
        workload, model = open_workload(launch.traces), TimingModel(simulator.machine)
        for earlier in range(max(1, launch.number - LEAD_IN), launch.number):
            run_launch(model, workload.launch(earlier), skipping=Skipping(1 << 60, lambda _: 1e-6, math.inf))
        with tempfile.TemporaryDirectory(dir=options.directory) as scratch:
            trace = stage_launch(Path(scratch), (), workload.launch(launch.number))
            (output := Path(scratch, "output")).mkdir()
            job = Job(launch.number, trace, model.l2_contents(), Path(scratch), output)
            started = sum(os.times()[:4])
            outcome = MiniatureShortener().run(simulator, job, USUAL_ERROR)
        kept.write_text(json.dumps(vars(outcome) | {"cpu_seconds": sum(os.times()[:4]) - started}))
    return Outcome(**json.loads(kept.read_text()))


def held(outcome: Outcome, truth: dict[str, float]) -> list[str]:
    counters, margins = outcome.counters, outcome.margins
    names = ["cycles"] if abs(counters[CYCLES] - truth[CYCLES]) <= margins.get(CYCLES, 0) else []
    for name, (misses, accesses) in HIT_RATES.items():
        rate = counters[misses] / counters[accesses]
        margin = math.hypot(margins.get(misses, 0), rate * margins.get(accesses, 0)) / counters[accesses]
        names += [name[:2].upper()] if abs(rate - truth[misses] / truth[accesses]) <= margin else []
    return names


def score_launches(options: argparse.Namespace) -> None:
    rows, errors, speedups, holds = [], [], [], []
    for launch in options.launches:
        outcome, truth = shortened(launch, None, options), launch.truth()
        errors.append(outcome.counters[CYCLES] / truth[CYCLES] - 1)
        speedups.append(truth[CYCLES] / outcome.simulated_cycles)
        holds += held(outcome, truth)
        margin = outcome.margins.get(CYCLES, 0) / truth[CYCLES]
        size = f"{truth['warp_instructions'] / 1e6:.1f}M"
        figures = [
            f"{errors[-1]:+.1%}",
            f"±{margin:.1%}",
            f"{speedups[-1]:.1f}×",
            f"{outcome.cpu_seconds:.0f}",
        ]
        rows.append([launch.name, ", ".join(held(outcome, truth)), size, *figures])
    coverage = f"{len(holds)} of {(1 + len(HIT_RATES)) * len(rows)}"
    rows.append(
        ["Mean", coverage, "", f"{mean(map(abs, errors)):.1%}", "", f"{geometric_mean(speedups):.1f}×", ""]
    )
    columns = ["Launch", "Held", "Warp instructions", "Error", "Interval", "Speedup", "CPU seconds"]
    publish_table("miniature_launches", LAUNCHES.format(about=options.about), columns, rows, text_columns=2)


def score_designs(options: argparse.Namespace) -> None:
    rows = []
    for launch in options.launches:
        for design in [each for each in options.design if launch.truth_path(each).exists()]:
            wanted = launch.truth(design)[CYCLES] / launch.truth()[CYCLES]
            changed, stock = (shortened(launch, each, options).counters[CYCLES] for each in (design, None))
            figures = [f"{wanted:.3f}", f"{changed / stock:.3f}", f"{changed / stock / wanted - 1:+.1%}"]
            rows.append([launch.name, design.stem, *figures])
    columns = ["Launch", "Design", "Full runs", "Miniatures", "Error"]
    publish_table("miniature_designs", DESIGNS.format(about=options.about), columns, rows, text_columns=2)


if __name__ == "__main__":
    tables = {"launches": score_launches, "designs": score_designs}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("accel_sim", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("launches", type=LongLaunch.parse, nargs="+")
    parser.add_argument("--design", type=Path, nargs="+", default=[])
    parser.add_argument("--about", default="validation programs, on which the constants were tuned,")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    tables[arguments.table](arguments)
