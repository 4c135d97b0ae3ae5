"""Trace a program: first one SM of every launch, then the whole of a plan's samples."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from gcl_sampler._native import _tracer
from gcl_sampler.plans.plan import Plan
from gcl_sampler.simulation.priming import history_bytes
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError
from gcl_sampler.traces.status import STATUS_FILE, Status
from gcl_sampler.traces.touched import write_manifest
from gcl_sampler.tracing import differences
from gcl_sampler.tracing.directories import (
    add_to_status,
    complete_kernel_list,
    rank_directory,
    rank_of_directory,
    statuses_of_run,
    vacate,
)
from gcl_sampler.tracing.failure import ProgramFailure
from gcl_sampler.tracing.schedule import RankSchedule, Schedule, make_schedule, write_schedule
from gcl_sampler.tracing.settings import TracerSettings, TraceScope

_SAME_RUN = "Both passes need the same program, input, seeds and ranks."


class Tracer(Protocol):
    """A GPU with the NVBit tool, or the emulator."""

    @property
    def sm_count(self) -> int: ...

    def run(
        self, command: Sequence[str], settings: TracerSettings, keep_stdout: bool
    ) -> ProgramFailure | None:
        """Run the program to its end, and say how it failed if it did."""


@dataclass(frozen=True)
class Traced:
    output: Path
    launches: int
    bytes: int


@dataclass(frozen=True)
class _FinishedPass:
    program: str
    failure: ProgramFailure | None
    statuses: list[Status]
    traced: Traced

    def raise_failures(self) -> None:
        if self.failure:
            raise self.failure.as_error(self.program, self.kept)
        for status in self.statuses:
            if status.errors:
                more = f", and {STATUS_FILE} has {len(status.errors) - 1:,} more" if status.errors[1:] else ""
                raise GclError(f"{status.errors[0]}{more}.", status.directory, hint=self.kept)

    @property
    def kept(self) -> str | None:
        count = self.traced.launches
        return f"The {count:,} finished launches in {self.traced.output} can be read." if count else None


def first_pass(
    command: Sequence[str],
    output: Path,
    machine: Tracer,
    scope: TraceScope,
    sm_count: int | None = None,
    keep_stdout: bool = True,
) -> Traced:
    """Record the launches in `scope`. `sm_count` is the simulated GPU's, and defaults to the machine's."""
    if scope.hardware_sm is not None and scope.hardware_sm >= machine.sm_count:
        raise InputError(f"--sm is {scope.hardware_sm}, but the GPU's SMs are 0 to {machine.sm_count - 1}.")
    _prepare(output)
    run = _run(command, machine, TracerSettings(output, sm_count or machine.sm_count, scope), keep_stdout)
    run.raise_failures()
    if not run.traced.launches:
        made = sum(count for status in run.statuses for count in status.launches.values())
        wanted = "left to record after --skip-kernel" if scope.skipped_kernels else "in the range to record"
        cause = f"made {made:,} launches, and none was {wanted}." if made else "launched no kernel."
        raise InputError(cause, command[0])
    return run.traced


def second_pass(
    command: Sequence[str],
    output: Path,
    machine: Tracer,
    plan: Plan,
    l2_bytes: int | None = None,
    keep_stdout: bool = True,
) -> Traced:
    """Record the plan's samples whole, with enough earlier accesses to prime an L2 of `l2_bytes`.

    The default is the L2 of the plan's GPU.
    """
    kept_bytes = history_bytes(l2_bytes or plan.gpu.l2_bytes)
    schedule = make_schedule(plan, kept_bytes)
    _prepare(output)
    # Inside the output, which ranks on other nodes can see too.
    with tempfile.TemporaryDirectory(prefix=".schedule-", dir=output) as schedules:
        write_schedule(schedule, Path(schedules))
        settings = TracerSettings(
            output, machine.sm_count, schedules=Path(schedules), history_bytes=kept_bytes
        )
        run = _run(command, machine, settings, keep_stdout)

    for status in run.statuses:
        if status.differences:
            raise _differs(status.differences[0], status.directory)
    ranks = [(schedule[rank], status) for status in run.statuses if (rank := _rank(status)) in schedule]
    for first, second in ranks:
        if not differences.missing_samples(first, second):
            write_manifest(second.directory, plan.traces_digest, kept_bytes, second.samples)
    run.raise_failures()
    _require_ranks(schedule, run)
    for first, second in ranks:
        _compare(first, second)
    return run.traced


def _rank(status: Status) -> int | None:
    return rank_of_directory(status.directory)


def _prepare(output: Path) -> None:
    # Under an MPI launcher each rank runs this command, and answers for its own directory alone.
    own = rank_directory(output, _tracer.rank())
    if own.exists() and (not own.is_dir() or any(own.iterdir())):
        raise InputError("already exists and is not an empty directory.", own)
    if own == output and rank_of_directory(output) is not None:
        raise InputError("is a name kept for a rank's own directory.", output, hint="Choose another.")
    output.mkdir(parents=True, exist_ok=True)


def _run(
    command: Sequence[str], machine: Tracer, settings: TracerSettings, keep_stdout: bool
) -> _FinishedPass:
    try:
        failure = machine.run(command, settings, keep_stdout)
    except BaseException:
        if kept := _collect(command[0], None, settings).kept:
            notice(f"note: {kept}")
        raise
    return _collect(command[0], failure, settings)


def _collect(program: str, failure: ProgramFailure | None, settings: TracerSettings) -> _FinishedPass:
    statuses = statuses_of_run(settings.output, settings.run)
    launches = sum(complete_kernel_list(status.directory) for status in statuses)
    size = sum(path.stat().st_size for status in statuses for path in status.directory.glob("kernel*"))
    for status in statuses:
        for warning in status.warnings:
            notice(f"warning: {status.directory}: {warning}.")
        # Unless there are traces, or more errors than our message shows, free the directory for a retry.
        if not launches and len(status.errors) <= 1:
            vacate(status.directory)
        elif failure:
            add_to_status(
                status.directory, "error" if failure.was_killed else "warning", f"the program {failure}"
            )
    return _FinishedPass(program, failure, statuses, Traced(settings.output, launches, size))


def _differs(how: str, path: Path | str, hint: str = _SAME_RUN) -> InputError:
    return InputError(f"this run differs from the first pass: {how}.", path, hint=hint)


def _require_ranks(schedule: Schedule, run: _FinishedPass) -> None:
    own_rank = _tracer.rank()
    # A plan made from one rank's directory leaves the others with nothing to do.
    expected = set(schedule) if own_rank is None or None in schedule else {own_rank} & set(schedule)
    for rank in expected - {_rank(status) for status in run.statuses}:
        if rank is None:
            raise _differs("no process without a rank launched a kernel", run.program)
        raise _differs(f"rank {rank} launched no kernel", run.program)


def _compare(first: RankSchedule, second: Status) -> None:
    # A process that left without closing its contexts has not counted its launches.
    counts = list(differences.count_differences(first, second)) if second.launches else []
    if missing := differences.missing_samples(first, second):
        raise _differs(counts[0] if counts else f"it never reached sample {missing[0]}", second.directory)
    if found := [*counts, *differences.changed_samples(first, second, differences.UNACCEPTABLE_CHANGE)]:
        hint = f"{_SAME_RUN} If the difference is harmless, these traces can be used."
        raise _differs(found[0], second.directory, hint)
    if changed := list(differences.changed_samples(first, second, differences.NOTABLE_CHANGE)):
        notice(f"warning: {len(changed):,} of {len(first.samples):,} samples changed a little: {changed[0]}.")
