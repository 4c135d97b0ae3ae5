"""From traces to an estimate and its report, in one go."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gcl_sampler.plans import PlanDirectory
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.profiles import is_profile
from gcl_sampler.simulation.campaign import meet_target
from gcl_sampler.simulation.hardware import hardware_of
from gcl_sampler.simulation.registry import SIMULATORS
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.simulation.staging import open_source
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.outputs import output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import EncoderChoice, choose_gpu
from gcl_sampler.workflows.estimate import Estimates, estimate
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import check_plan_output, plan_workload, write_plan
from gcl_sampler.workflows.simulate import (
    Assignment,
    Simulation,
    prepare_designs,
    raise_failed_sweeps,
    simulate_plan,
)


@dataclass(frozen=True)
class Run:
    simulation: Simulation
    estimates: Estimates
    report: Path


@one_library_thread()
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
    settings, directory = SimulationSettings(**simulation_options), PlanDirectory(output_path(output))
    if Path(traces).is_file() and is_profile(Path(traces), allow_results=True):
        hint = "Run `sample` on it, trace the samples, and give their traces to `simulate --traces`."
        raise InputError("is a profile, and `run` needs traces to simulate.", traces, hint=hint)
    workload = open_workload(traces)
    # All of this comes before the analysis, so that a mistyped path does not cost an hour.
    gpu = choose_gpu(settings.gpu, workload)
    designs = prepare_designs(settings, hardware_of(gpu), Path(traces))
    check_plan_output(directory, workload, [profile])
    directory.check_results_output(designs, [profile])
    directory.check_report_output()

    hardware, identity = designs[BASELINE].hardware, designs[BASELINE].simulator.identity
    configured = bool(settings.configs) and not SIMULATORS[identity.name].own_gpu
    plan, table = plan_workload(
        workload,
        encoder=encoder,
        method=method,
        gpu=replace(identity.gpu, name=hardware.label) if configured else gpu,
        target_error=target_error,
        seed=seed,
        profile=profile,
        skip_damaged=skip_damaged,
        jobs=settings.jobs,
        scheduler=settings.scheduler,
    )
    plan = plan.model_copy(update={"hardware": hardware}) if configured else plan
    # Earlier results stay with their plan until there are new ones: samples that are added may make it the
    # same plan again. Traces of one SM go no further than the plan, which the second pass needs.
    if not directory.has_results or directory.holds(plan) or table.facts["one_sm"].any():
        write_plan(plan, table, workload, directory.path, settings.jobs)
    source = open_source(plan, table, None, settings.jobs)
    simulation = simulate_plan(Assignment(plan, table, source, designs, directory), grow=meet_target)

    estimates = estimate(directory.path)
    if (reached := 100 * (estimates[CYCLES].relative_half_width or 0)) > target_error:
        notice(f"note: the interval is ±{reached:.2g}%, which misses the target of ±{target_error:g}%.")
    finished = Run(simulation, estimates, write_report(directory.path))
    raise_failed_sweeps(simulation, directory, finished)
    return finished
