"""From traces to an estimate and its report, in one go."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gcl_sampler.plans import PlanDirectory
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.support.outputs import output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.analyse import EncoderChoice
from gcl_sampler.workflows.assigning import check_workload
from gcl_sampler.workflows.costs import CpuClock, announce_cost
from gcl_sampler.workflows.deciding import meet_target_and_decide
from gcl_sampler.workflows.estimate import Estimates, estimate
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.simulate import (
    Simulation,
    only_simulation,
    prepare_designs,
    raise_failed_sweeps,
    simulate_plan,
)
from gcl_sampler.workflows.spending import check_budget, simulate_within


@dataclass(frozen=True)
class FinishedRun:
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
    budget: str | None = None,
    **simulation_options: Any,
) -> FinishedRun:
    """Sample, simulate until `target_error` is met, estimate and report. Takes `simulate`'s options too.

    A `budget`, such as "30min" or "5%", replaces the target error: the interval is the narrowest for it.
    """
    clock = CpuClock()
    settings, directory = SimulationSettings(**simulation_options), PlanDirectory(output_path(output))
    limit = check_budget(budget, method, settings)
    open_designs = partial(prepare_designs, settings, traces=Path(traces))
    workload = check_workload(Path(traces), directory, settings.gpu, open_designs, profile)
    directory.check_report_output()
    assignment = workload.assign(
        encoder=encoder,
        method=method,
        target_error=target_error,
        seed=seed,
        skip_damaged=skip_damaged,
        is_provisional=bool(limit),
    )
    if limit:
        simulation = only_simulation(simulate_within(limit, {"": assignment}, clock))
    else:
        announce_cost({"": assignment})
        simulation = simulate_plan(assignment, grow=meet_target_and_decide)

    estimates = estimate(directory.path)
    if not limit and (reached := 100 * (estimates[CYCLES].relative_half_width or 0)) > target_error:
        notice(f"note: the interval is ±{reached:.2g}%, which misses the target of ±{target_error:g}%.")
    finished = FinishedRun(simulation, estimates, write_report(directory.path))
    raise_failed_sweeps(simulation, directory, finished)
    return finished
