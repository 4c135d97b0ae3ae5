"""From traces, or a profile, to a plan's directory."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from gcl_sampler.encoder import Embedder, Encoder
from gcl_sampler.plans import LaunchTable, Plan, PlanDirectory
from gcl_sampler.plans.directory import Inputs
from gcl_sampler.plans.tracer_settings import MAX_LEAD_IN
from gcl_sampler.profiles import is_profile
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.sampling.methods import find_method
from gcl_sampler.simulation.reduced_list import stage_reduced_list
from gcl_sampler.simulation.staging import WholeTraces
from gcl_sampler.support import defaults
from gcl_sampler.support.budget import Budget, parse_budget
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.outputs import output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import Workload, open_workload
from gcl_sampler.traces.storage import DiskFile
from gcl_sampler.workflows.analyse import EncoderChoice, GpuChoice, analyse, choose_encoder
from gcl_sampler.workflows.budgeting import plan_within
from gcl_sampler.workflows.planning import plan_table
from gcl_sampler.workflows.sample_profile import sample_profile

_SHOWN_OPCODES = 5


@one_library_thread()
def sample(
    traces: Path | str,
    output: Path | str | None = None,
    *,
    encoder: EncoderChoice = None,
    method: str = defaults.METHOD,
    gpu: GpuChoice = None,
    target_error: float | None = None,
    seed: int = defaults.SEED,
    profile: Path | str | None = None,
    skip_damaged: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    lead_in: int = 0,
    shrink: bool = True,
    budget: str | None = None,
) -> Plan:
    """Choose the launches to simulate, and their weights. With `output`, write the plan's directory.

    `traces` may be a profile instead. The tracer's settings name `lead_in` launches before each sample too.
    With `shrink`, part of the target error is left for shortening long samples when they are simulated.
    A `budget`, such as "30min" or "5%", replaces the target error: the interval is the narrowest for it.
    """
    limit = None if budget is None else parse_budget(budget)
    if limit and target_error is not None:
        raise InputError("--budget takes the place of --target-error, so give only one of them.")
    directory = None if output is None else PlanDirectory(output_path(output))
    if not 0 <= lead_in <= MAX_LEAD_IN:
        raise InputError(f"the lead-in is {lead_in:,}, but must be from 0 to {MAX_LEAD_IN:,} launches.")
    if (path := Path(traces)).is_file() and is_profile(path, allow_results=True):
        if limit:
            hint = "Give --target-error instead."
            raise InputError("is a profile, and --budget needs traces to predict costs.", path, hint=hint)
        for option, value in (("--encoder", encoder), ("--profile", profile)):
            if value is not None:
                notice(f"note: {path} is a profile, so {option} is not used.")
        target = defaults.PROFILE_TARGET_ERROR_PERCENT if target_error is None else target_error
        return sample_profile(path, directory, method, gpu, SamplingSettings(seed, target), lead_in)
    workload = open_workload(traces)
    if directory:
        check_plan_output(directory, workload, [profile])
    plan, table = plan_workload(
        workload,
        encoder=encoder,
        method=method,
        gpu=gpu,
        target_error=defaults.TARGET_ERROR_PERCENT if target_error is None else target_error,
        seed=seed,
        profile=profile,
        skip_damaged=skip_damaged,
        jobs=jobs,
        scheduler=scheduler,
        shrink=shrink,
        budget=limit,
    )
    plan = plan.model_copy(update={"lead_in": lead_in})
    if directory:
        write_plan(plan, table, workload, directory.path, jobs)
    return plan


def plan_workload(
    workload: Workload,
    *,
    encoder: EncoderChoice,
    method: str,
    gpu: GpuChoice,
    target_error: float,
    seed: int,
    profile: Path | str | None,
    skip_damaged: bool,
    jobs: int | None,
    scheduler: str | None,
    shrink: bool = True,
    budget: Budget | None = None,
) -> tuple[Plan, LaunchTable]:
    chosen, settings = find_method(method), SamplingSettings(seed, target_error)
    chosen.check_times(profile is not None)
    if budget and not chosen.minds_costs:
        raise InputError(f"the method {chosen.name} cannot keep to a budget.", hint="Use --method gcl.")
    embedder = choose_encoder(encoder)
    if scheduler is not None:
        from gcl_sampler.simulation.executors import open_executor
    with nullcontext() if scheduler is None else open_executor(scheduler, jobs) as executor:
        table = analyse(
            workload,
            embedder,
            gpu,
            use_values=chosen.uses_values,
            skip_damaged=skip_damaged,
            jobs=jobs,
            executor=executor,
        )
    _count_unseen_opcodes(table, embedder)
    if profile is not None and chosen.needs_times:
        from gcl_sampler.workflows.measurements import measured_times

        settings = SamplingSettings(seed, target_error, measured_times(Path(profile), table))
    elif profile is not None:
        notice(f"note: {chosen.name} looks at no measured times, so {profile} is not used.")

    def make(max_cycles: float | None = None, overhead_cycles: float = 0) -> Plan:
        capped = replace(settings, max_cycles=max_cycles, overhead_cycles=overhead_cycles)
        return plan_table(table, workload.path, chosen.name, capped, shrink)

    return noting_unfinished(plan_within(budget, table, make) if budget else make(), workload), table


def noting_unfinished(plan: Plan, workload: Workload) -> Plan:
    """Record in the plan whether tracing stopped early, so that estimates can say they are partial."""
    return plan.model_copy(update={"unfinished": workload.unfinished.cause if workload.unfinished else None})


def check_plan_output(directory: PlanDirectory, workload: Workload, inputs: Inputs = ()) -> None:
    files = (file.path for file in workload.files if isinstance(file, DiskFile))
    directory.check_plan_output([workload.path, *inputs], chain([workload.path], files))


def write_plan(
    plan: Plan, table: LaunchTable, workload: Workload, directory: Path, jobs: int | None = None
) -> None:
    stage = partial(stage_reduced_list, plan, WholeTraces(workload, table, jobs))
    PlanDirectory(directory).save_plan(plan, table, stage)


def _count_unseen_opcodes(table: LaunchTable, encoder: Embedder) -> None:
    if isinstance(encoder, Encoder) and (unseen := encoder.unseen_opcodes(table.opcodes)):
        unseen.sort(key=lambda opcode: -table.opcodes[opcode])
        share = sum(table.opcodes[opcode] for opcode in unseen) / sum(table.opcodes.values())
        shown = ", ".join(unseen[:_SHOWN_OPCODES]) + (", …" if len(unseen) > _SHOWN_OPCODES else "")
        notice(f"note: unseen opcodes: {len(unseen):,}, in {share:.1%} of the instructions ({shown}).")
