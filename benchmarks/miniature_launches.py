"""The tables `launches` and `designs` of the benchmark `miniatures`."""

import argparse
import json
import math
import os
import re
import resource
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean

from benchmarks.tables import publish_table
from gcl_sampler.gpu import PRESETS
from gcl_sampler.miniatures.budget import USUAL_ERROR
from gcl_sampler.miniatures.shortener import MiniatureShortener
from gcl_sampler.plans import Estimate, Results
from gcl_sampler.plans.estimates import HIT_RATES, IPC, estimate_launch
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.accel_sim.adapter import open_simulator
from gcl_sampler.simulation.builtin.model import Skipping, TimingModel
from gcl_sampler.simulation.builtin.simulator import run_launch
from gcl_sampler.simulation.simulator import Job, SimulatorRequest
from gcl_sampler.simulation.staging import stage_launch
from gcl_sampler.traces import open_workload, summarise

BOUNDED_METRICS = (CYCLES, IPC, *HIT_RATES)
# L2 starts as this many earlier launches leave it in the built-in model, which fast-forwards through them.
LEAD_IN = 2
_CACHES_ONLY = Skipping(1 << 60, lambda _: 1e-6, math.inf)
LAUNCHES = """Single launches at `--target-error 5`, against Accel-Sim's full runs of emulated traces on the
RTX 2060. The speedup counts every cycle that Accel-Sim ran, primers included. "Held" counts the intervals of
cycles, IPC and the two hit rates that hold the truth. CPU time includes unpacking the trace, and the memory
is that of our own process."""
DESIGNS = """The cycles on a changed RTX 2060 over those on the stock one, from Accel-Sim's full runs of
emulated traces and from miniatures at `--target-error 5`."""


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

    def truth(self, design: Path | None = None) -> dict[str, float]:
        path = Path(self.truths.replace("{}", _design_name(design)))
        counters = Results.load(path, [self.number]).take([self.number])
        return {name: float(values[0]) for name, values in counters.items()}


@dataclass(frozen=True)
class Shortened:
    counters: dict[str, float]
    margins: dict[str, float]
    simulated_cycles: float
    cpu_s: float
    peak_mib: float


def intervals_held(estimates: Mapping[str, Estimate], truth: Mapping[str, float]) -> list[bool]:
    """Whether each interval holds the truth, but for rounding. A cache that is never used has no hit rate."""
    return [
        (estimates[name].low or 0) - 1e-9 <= truth[name] <= (estimates[name].high or 0) + 1e-9
        for name in BOUNDED_METRICS
        if name in truth
    ]


def tally(held: Sequence[bool]) -> str:
    return f"{sum(held)} of {len(held)}"


def score_launches(options: argparse.Namespace) -> None:
    rows, errors, speedups, held = [], [], [], []
    results = _shorten_all(options, [(launch, None) for launch in options.launches])
    for (launch, _), result in results.items():
        truth, estimates = launch.truth(), estimate_launch(result.counters, result.margins)
        errors.append(result.counters[CYCLES] / truth[CYCLES] - 1)
        speedups.append(truth[CYCLES] / result.simulated_cycles)
        true_metrics = {name: one.estimate for name, one in estimate_launch(truth, {}).items()}
        held.append(intervals_held(estimates, true_metrics))
        rows.append(
            [
                launch.name,
                f"{truth['warp_instructions'] / 1e6:.1f}M",
                f"{errors[-1]:+.1%}",
                f"±{estimates[CYCLES].relative_half_width:.1%}",
                tally(held[-1]),
                f"{speedups[-1]:.1f}×",
                f"{result.cpu_s:.0f}",
                f"{result.peak_mib:.0f}",
            ]
        )
    coverage = tally([one for own in held for one in own])
    means = [f"{mean(map(abs, errors)):.1%}", "", coverage, f"{geometric_mean(speedups):.1f}×"]
    rows.append(["Mean", "", *means, "", ""])
    columns = ["Launch", "Warp instructions", "Error", "Interval", "Held", "Speedup", "CPU s", "Peak MiB"]
    publish_table(f"miniature_launches{options.suffix}", f"{LAUNCHES} {options.about}", columns, rows)


def score_designs(options: argparse.Namespace) -> None:
    designs = [None, *options.design]
    results = _shorten_all(options, [(launch, design) for launch in options.launches for design in designs])
    rows = []
    for launch in options.launches:
        cells = []
        for design in options.design:
            wanted = launch.truth(design)[CYCLES] / launch.truth()[CYCLES]
            found = results[launch, design].counters[CYCLES] / results[launch, None].counters[CYCLES]
            cells.append(f"{wanted:.3f} ({found / wanted - 1:+.1%})")
        rows.append([launch.name, *cells])
    caption = f"{DESIGNS} Each cell has the full runs' ratio, and the miniatures' error. {options.about}"
    columns = ["Launch", *map(_design_name, options.design)]
    publish_table(f"miniature_designs{options.suffix}", caption, columns, rows)


def _design_name(design: Path | None) -> str:
    return design.stem if design else "baseline"


def _shorten_all(
    options: argparse.Namespace, cases: Sequence[tuple[LongLaunch, Path | None]]
) -> dict[tuple[LongLaunch, Path | None], Shortened]:
    """Each case has a process of its own, so that its peak memory is its own too."""
    paths = {case: options.directory / f"{case[0].name} {_design_name(case[1])}.json" for case in cases}
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        shorten = partial(pool.submit, _shorten, options.accel_sim)
        for future in [shorten(*case, path) for case, path in paths.items() if not path.exists()]:
            future.result()
    return {case: Shortened(**json.loads(path.read_text())) for case, path in paths.items()}


def _shorten(accel_sim: Path, launch: LongLaunch, design: Path | None, kept: Path) -> None:
    simulator = open_simulator(SimulatorRequest(PRESETS["turing"], (design,) if design else (), accel_sim, 0))
    workload, model = open_workload(launch.traces), TimingModel(simulator.machine)
    for earlier in range(max(1, launch.number - LEAD_IN), launch.number):
        run_launch(model, workload.launch(earlier), skipping=_CACHES_ONLY)
    whole = workload.launch(launch.number)
    ready = [launch.number] if whole.path and summarise(whole).simulable else []
    with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
        started = sum(os.times()[:4])
        trace = stage_launch(Path(scratch), ready, whole)
        (output := Path(scratch, "output")).mkdir()
        job = Job(launch.number, trace, model.l2_contents(), Path(scratch), output)
        outcome = MiniatureShortener().run(simulator, job, USUAL_ERROR)
        cpu_s = sum(os.times()[:4]) - started
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    result = Shortened(
        dict(outcome.counters), dict(outcome.margins), outcome.simulated_cycles, cpu_s, peak_mib
    )
    kept.write_text(json.dumps(vars(result)))
