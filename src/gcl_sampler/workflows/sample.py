"""From traces to a plan's directory."""

from contextlib import nullcontext
from pathlib import Path

from gcl_sampler.encoder import Embedder, Encoder
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.plan import PLAN_FILE
from gcl_sampler.plans.tracer_settings import write_tracer_settings
from gcl_sampler.sampling import Settings, make_plan
from gcl_sampler.sampling.methods import find_method
from gcl_sampler.simulation.reduced_list import write_reduced_list
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Workload, open_workload
from gcl_sampler.workflows.analyse import EncoderChoice, GpuChoice, analyse, choose_encoder

_SHOWN_OPCODES = 5


def sample(
    traces: Path | str,
    output: Path | str | None = None,
    *,
    encoder: EncoderChoice = None,
    method: str = defaults.METHOD,
    gpu: GpuChoice = None,
    target_error: float = defaults.TARGET_ERROR_PERCENT,
    seed: int = defaults.SEED,
    profile: Path | str | None = None,
    skip_damaged: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Plan:
    """Choose the launches to simulate, and their weights. With `output`, write the plan's directory."""
    chosen, settings = find_method(method), Settings(seed, target_error)
    chosen.check_times(profile is not None)
    if output is not None and Path(output).exists() and not Path(output).is_dir():
        raise InputError("is a file, but a plan is a directory.", output)
    workload, embedder = open_workload(traces), choose_encoder(encoder)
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

        settings = Settings(seed, target_error, measured_times(Path(profile), table))
    elif profile is not None:
        notice(f"note: {chosen.name} looks at no measured times, so {profile} is not used.")
    plan = make_plan(table, workload.path, chosen.name, settings)
    if output is not None:
        write_plan(plan, table, workload, Path(output))
    return plan


def write_plan(plan: Plan, table: LaunchTable, workload: Workload, directory: Path) -> None:
    """Write a plan's directory. plan.json comes last, so that it never stands beside another plan's files."""
    (directory / PLAN_FILE).unlink(missing_ok=True)
    table.save(directory)
    write_tracer_settings(plan, directory)
    write_reduced_list(plan, table, workload, directory)
    plan.save(directory)


def _count_unseen_opcodes(table: LaunchTable, encoder: Embedder) -> None:
    if isinstance(encoder, Encoder) and (unseen := encoder.unseen_opcodes(table.opcodes)):
        unseen.sort(key=lambda opcode: -table.opcodes[opcode])
        share = sum(table.opcodes[opcode] for opcode in unseen) / sum(table.opcodes.values())
        shown = ", ".join(unseen[:_SHOWN_OPCODES]) + (", …" if len(unseen) > _SHOWN_OPCODES else "")
        notice(f"note: unseen opcodes: {len(unseen):,}, in {share:.1%} of the instructions ({shown}).")
