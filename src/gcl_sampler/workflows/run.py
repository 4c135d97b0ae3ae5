"""From traces to an estimate and its report, in one go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.hyfiss.adapter import NAME as HYFISS
from gcl_sampler.simulation.settings import BASELINE, SimulationSettings
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import EncoderChoice, choose_gpu
from gcl_sampler.workflows.estimate import Estimates, estimate
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import Simulation, prepare_simulators, simulate_plan


@dataclass(frozen=True)
class Run:
    simulation: Simulation
    estimates: Estimates
    report: Path


def run(
    traces: Path | str,
    output: Path | str,
    *,
    encoder: EncoderChoice = None,
    method: str = defaults.METHOD,
    target_error: float = defaults.TARGET_ERROR_PERCENT,
    seed: int = defaults.SEED,
    profile: Path | str | None = None,
    skip_damaged: bool = False,
    **simulation_options: Any,
) -> Run:
    """Sample, simulate until `target_error` is met, estimate and report. Takes `simulate`'s options too."""
    settings, directory = SimulationSettings(**simulation_options), Path(output)
    gpu = choose_gpu(settings.gpu, open_workload(traces))
    # Before the analysis, so that a mistyped path does not cost an hour.
    simulators = prepare_simulators(settings, gpu, Path(traces))
    baseline = simulators[BASELINE].identity
    plan = sample(
        traces,
        directory,
        encoder=encoder,
        method=method,
        gpu=baseline.gpu if settings.configs and baseline.name != HYFISS else gpu,
        target_error=target_error,
        seed=seed,
        profile=profile,
        skip_damaged=skip_damaged,
        jobs=settings.jobs,
        scheduler=settings.scheduler,
    )
    simulation = simulate_plan(plan, directory, simulators, settings, meet_target=True)
    estimates = estimate(directory)
    if (reached := 100 * (estimates[CYCLES].relative_half_width or 0)) > target_error:
        notice(f"note: the interval is ±{reached:.2g}%, which misses the target of ±{target_error:g}%.")
    return Run(simulation, estimates, write_report(directory))
