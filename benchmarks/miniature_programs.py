"""The table `programs` of the benchmark `miniatures`: `gcl-sampler run` on programs of the large suite."""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, mean

import gcl_sampler
from benchmarks.measuring import measure
from benchmarks.miniature_launches import intervals_held, tally
from benchmarks.tables import ROOT, publish_table
from gcl_sampler.corpus.suite.catalogue import SuiteCase, read_cases
from gcl_sampler.corpus.suite.manifest import read_suite_manifest
from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.plans import PlanDirectory, Results
from gcl_sampler.plans.estimates import whole_metrics
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.simulation.builtin.simulator import run_launch
from gcl_sampler.support.defaults import TARGET_ERROR_PERCENT
from gcl_sampler.traces import Launch

SUITE = ROOT / "suite"
TARGETS = (TARGET_ERROR_PERCENT, 5)
COLUMNS = ("Program", "Target", "Samples", "Error", "Interval", "Held", "Primers", "Speedup", "In CPU time")
CAPTION = """`run` from an empty cache, against Accel-Sim's full runs of emulated traces on the RTX 2060. The
speedup counts every simulated cycle. That in CPU time counts all of the command's work, against the full
run's time as the suite's manifest records it. "Held" counts the intervals of cycles, IPC and the two hit
rates that hold the truth. Release 0.1.0 was not simulated: its speedup is from its default plan, with the
samples' true cycles and its primers' on the built-in model."""


@dataclass(frozen=True)
class Score:
    samples: str
    error: float
    interval: float
    held: list[bool]
    primer_share: float
    speedup: float
    cpu_speedup: float


def score_programs(options: argparse.Namespace) -> None:
    cases = read_cases(SUITE, options.programs, "turing")
    with ThreadPoolExecutor(options.jobs) as pool:
        scores = {target: [pool.submit(_score, one, target, options) for one in cases] for target in TARGETS}
        released = list(pool.map(lambda case: _release_speedup(case, options), cases))
    rows = []
    for target, futures in scores.items():
        own = [future.result() for future in futures]
        names, speedups = [case.program for case in cases] + ["Mean"], [*released, geometric_mean(released)]
        for name, score, release in zip(names, [*own, _mean(own)], speedups, strict=True):
            is_mean = name == "Mean"
            rows.append(
                [
                    name,
                    f"{target:g}%",
                    score.samples,
                    f"{score.error:.2%}" if is_mean else f"{score.error:+.2%}",
                    f"±{score.interval:.2%}",
                    tally(score.held),
                    f"{score.primer_share:.1%}",
                    f"{score.speedup:.1f}×",
                    f"{score.cpu_speedup:.1f}×",
                    f"{release:.1f}×" if target == TARGET_ERROR_PERCENT else "",
                ]
            )
    caption = f"{CAPTION} {options.about}"
    publish_table(f"miniature_programs{options.suffix}", caption, [*COLUMNS, "Release 0.1.0"], rows)


def _mean(scores: list[Score]) -> Score:
    return Score(
        "",
        mean(abs(one.error) for one in scores),
        mean(one.interval for one in scores),
        [held for one in scores for held in one.held],
        mean(one.primer_share for one in scores),
        geometric_mean(one.speedup for one in scores),
        geometric_mean(one.cpu_speedup for one in scores),
    )


def _score(case: SuiteCase, target: float, options: argparse.Namespace) -> Score:
    plan = options.directory / f"{case.program}-{target:g}"
    if not (usage := plan.with_name(f"{plan.name}.json")).exists():
        command = [sys.executable, "-m", "gcl_sampler", "run", case.traces, "-o", plan, "--jobs", 1]
        command += ["--target-error", target, "--binary", options.accel_sim, "--launch-latency", 0]
        with tempfile.TemporaryDirectory(dir=options.directory) as cache:
            usage.write_text(json.dumps(vars(measure(command, XDG_CACHE_HOME=cache))))
    estimates, truth = gcl_sampler.estimate(plan), whole_metrics(Results.load(case.truth).counters)
    assert estimates.provenance is not None
    primers = sum((estimates.provenance.primer_cycles or {}).values())
    return Score(
        f"{len(estimates.plan.samples)} of {estimates.plan.launch_count}",
        estimates[CYCLES].estimate / truth[CYCLES] - 1,
        estimates[CYCLES].relative_half_width or 0,
        intervals_held(estimates.metrics, truth),
        primers / (estimates.simulated_cycles - primers),
        truth[CYCLES] / estimates.simulated_cycles,
        read_suite_manifest(SUITE)[case.name].simulation_cpu_s / json.loads(usage.read_text())["cpu_s"],
    )


def _release_speedup(case: SuiteCase, options: argparse.Namespace) -> float:
    """Its `run` might have added samples, so this errs in its favour."""
    if not (kept := options.directory / f"{case.program}-release.json").exists():
        with tempfile.TemporaryDirectory(dir=options.directory) as scratch:
            plan = Path(scratch, "plan")
            command = [options.release, "-m", "gcl_sampler", "sample", case.traces, "-o", plan, "--jobs", 1]
            measure(command, XDG_CACHE_HOME=Path(scratch, "cache"))
            launches = PlanDirectory.open(plan)[1].launches
            machine = machine_for_gpu(PRESETS["turing"], 0)
            primers = map(Launch.from_file, plan.glob("*/kernel-primer-*"))
            primer_cycles = sum(run_launch(TimingModel(machine), one).counters[CYCLES] for one in primers)
        kept.write_text(json.dumps({"launches": list(launches), "primer_cycles": primer_cycles}))
    stored, truth = json.loads(kept.read_text()), Results.load(case.truth)
    spent = truth.take(stored["launches"])[CYCLES].sum() + stored["primer_cycles"]
    return float(truth.counters[CYCLES].sum() / spent)
