"""From traces to a plan that is ready to simulate: the steps that `run` and `study` share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from gcl_sampler.gpu import Gpu
from gcl_sampler.plans import Plan, PlanDirectory
from gcl_sampler.plans.plan import Hardware
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.profiles import is_profile
from gcl_sampler.simulation.designs import Design
from gcl_sampler.simulation.hardware import hardware_of
from gcl_sampler.simulation.registry import SIMULATORS
from gcl_sampler.simulation.staging import open_source
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Workload, open_workload
from gcl_sampler.workflows.analyse import EncoderChoice, choose_gpu
from gcl_sampler.workflows.sample import check_plan_output, plan_workload, write_plan
from gcl_sampler.workflows.simulate import Assignment


@dataclass(frozen=True)
class CheckedWorkload:
    """A workload whose designs and outputs have passed every check that is quick."""

    workload: Workload
    gpu: Gpu
    designs: Mapping[str, Design]
    directory: PlanDirectory
    profile: Path | str | None

    def assign(
        self,
        *,
        encoder: EncoderChoice = None,
        method: str = defaults.METHOD,
        target_error: float = defaults.TARGET_ERROR_PERCENT,
        seed: int = defaults.SEED,
        skip_damaged: bool = False,
        is_provisional: bool = False,
    ) -> Assignment:
        """Analyse the workload, and sample it for the baseline's GPU. A provisional plan is not written."""
        baseline, directory = self.designs[BASELINE], self.directory
        settings, identity = baseline.settings, baseline.simulator.identity
        configured = bool(settings.configs) and not SIMULATORS[identity.name].own_gpu
        plan, table = plan_workload(
            self.workload,
            encoder=encoder,
            method=method,
            gpu=replace(identity.gpu, name=baseline.hardware.label) if configured else self.gpu,
            target_error=target_error,
            seed=seed,
            profile=self.profile,
            skip_damaged=skip_damaged,
            jobs=settings.jobs,
            scheduler=settings.scheduler,
            shrink=settings.shrink is not False and not settings.full,
        )
        plan = plan.model_copy(update={"hardware": baseline.hardware}) if configured else plan
        # Another plan that has results is not replaced yet, because adding samples may lead to it again.
        # A plan for traces of one SM is always written, because the second pass needs it.
        is_wanted = not is_provisional and (not directory.has_results or directory.holds(plan))
        if is_wanted or table.facts["one_sm"].any():
            write_plan(plan, table, self.workload, directory.path, settings.jobs)
        source = open_source(plan, table, None, settings.jobs, directory.path)
        return Assignment(plan, table, source, self.designs, directory)


def check_workload(
    traces: Path,
    directory: PlanDirectory,
    gpu: str | None,
    open_designs: Callable[[Hardware], Mapping[str, Design]],
    profile: Path | str | None,
) -> CheckedWorkload:
    """Open the traces and designs, and check the outputs, so that a mistake shows before the analysis."""
    if traces.is_file() and is_profile(traces, allow_results=True):
        hint = "Run `sample` on it, trace the samples, and give their traces to `simulate --traces`."
        raise InputError("is a profile, and only traces can be simulated.", traces, hint=hint)
    workload = open_workload(traces)
    chosen = choose_gpu(gpu, workload)
    designs = open_designs(hardware_of(chosen))
    check_plan_output(directory, workload, [profile])
    directory.check_results_output(designs, [profile])
    return CheckedWorkload(workload, chosen, designs, directory, profile)


def with_earlier_samples(assignment: Assignment) -> Assignment:
    """Go on from the plan in the directory, if an earlier run made it by adding samples to this one."""
    plan, stored = assignment.plan, assignment.directory.stored_plan()
    if stored is None or not set(plan.launches) < set(stored.launches):
        return assignment
    grown: Plan = plan.with_samples_of(stored)
    is_budgeted = stored.outlook is not None and stored.outlook.budget_cycles is not None
    return (
        assignment._replace(plan=grown)
        if assignment.directory.holds(grown) and not is_budgeted
        else assignment
    )
