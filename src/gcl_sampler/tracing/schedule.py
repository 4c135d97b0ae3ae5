"""What a second pass does with each launch: trace it whole, note its accesses, or only check it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.gpu.l2 import LINE_BYTES, Footprint
from gcl_sampler.plans.plan import NO_CLUSTER, Plan
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.traces import Launch, open_workload
from gcl_sampler.traces.facts import Facts
from gcl_sampler.traces.status import read_status
from gcl_sampler.traces.survey import Survey, open_survey
from gcl_sampler.tracing.directories import rank_of_directory

SAMPLE, HISTORY, CHECK = "s", "h", "c"
# Our tracer counts contexts from 0. The stock one names them by their handles, which change from run to run.
_FIRST_HANDLE = 1 << 16
_CHANGED = "Run `gcl-sampler sample` again."


class ScheduledLaunch(NamedTuple):
    context: int
    kernel_id: int
    action: str
    number: int  # in the plan
    shape: tuple[int, ...]  # grid, then block
    name: str
    warp_instructions: int


@dataclass(frozen=True)
class RankSchedule:
    """One rank's launches. `launches` has each context's count in the first pass, if that is known."""

    steps: list[ScheduledLaunch]
    launches: Mapping[int, int]

    @property
    def samples(self) -> list[ScheduledLaunch]:
        return [step for step in self.steps if step.action == SAMPLE]


Schedule = Mapping[int | None, RankSchedule]  # by rank


class _Lookback:
    """Goes back from a sample, launch by launch, until those launches have touched enough to fill L2.

    A first pass may miss lines but never invents one, so it never stops too early.
    """

    def __init__(self, lines: int) -> None:
        self._wanted = lines
        self._lines: set[int] = set()
        self._footprints: set[int] = set()

    def needs(self, facts: Facts) -> bool:
        if len(self._lines) >= self._wanted:
            return False
        # Most launches repeat another's footprint.
        if (key := hash(facts.footprint_runs)) not in self._footprints:
            self._footprints.add(key)
            self._lines.update(Footprint.from_bytes(facts.footprint_runs).lines()[0].tolist())
        return True


def make_schedule(plan: Plan, history_bytes: int) -> Schedule:
    plan.require_traces("a second pass")
    workload = open_workload(plan.traces)
    if len(workload) != plan.launch_count:
        cause = f"has {len(workload):,} launches, but the plan was made from {plan.launch_count:,}."
        raise InputError(cause, plan.traces, hint=_CHANGED)
    by_directory: dict[Path, list[Launch]] = defaultdict(list)
    for number, cluster in enumerate(plan.clusters, 1):
        if cluster != NO_CLUSTER:
            launch = workload.launch(number)
            by_directory[Path(launch.file.name).parent].append(launch)

    schedule = {}
    with open_survey(workload, plan.gpu.sm_count) as survey:
        survey.read()
        for directory, launches in by_directory.items():
            steps = list(_steps_backwards(survey, launches, plan, history_bytes // LINE_BYTES))[::-1]
            rank = rank_of_directory(directory.resolve())
            if rank in schedule or len({step[:2] for step in steps}) < len(steps):
                cause = "is not one run of a program: two launches have the same rank, context and id."
                raise InputError(cause, plan.traces)
            status = read_status(directory)
            schedule[rank] = RankSchedule(steps, status.launches if status else {})
    return schedule


def _steps_backwards(
    survey: Survey, launches: list[Launch], plan: Plan, lines: int
) -> Iterator[ScheduledLaunch]:
    contexts = _context_numbers(launches)
    digests = {sample.launch: sample.digest for sample in plan.samples}
    lookbacks: dict[int, _Lookback] = {}
    for launch in reversed(launches):
        if (facts := survey.cached(launch.number)) is None:
            changed = InputError("changed while it was being read.", launch.file.name)
            raise survey.damage.get(launch.number, changed)
        fields, context = facts.fields, contexts[launch.context]
        if launch.number in digests:
            if fields["digest"].tobytes().hex() != digests[launch.number]:
                raise InputError("has changed since the plan was made.", launch.file.name, hint=_CHANGED)
            # Whatever a later sample still needs, this one needs too.
            action, lookbacks[context] = SAMPLE, _Lookback(lines)
        else:
            action = HISTORY if context in lookbacks and lookbacks[context].needs(facts) else CHECK
        shape = (*fields["grid"].tolist(), *fields["block"].tolist())
        kernel_id, instructions = int(fields["kernel_id"]), int(fields["warp_instructions"])
        yield ScheduledLaunch(context, kernel_id, action, launch.number, shape, facts.name, instructions)


def _context_numbers(launches: list[Launch]) -> dict[str | None, int]:
    named = {context: int(context or "0", 16) for context in (launch.context for launch in launches)}
    if max(named.values()) < _FIRST_HANDLE:
        return named
    return {context: number for number, context in enumerate(named)}


def write_schedule(schedule: Schedule, directory: Path) -> None:
    """Write the schedule in the form that tracer/core/settings.hpp describes."""
    for rank, own in schedule.items():
        with atomic_write(directory / ("only" if rank is None else f"rank-{rank}")) as file:
            for step in own.steps:
                print(
                    step.context, step.kernel_id, step.action, step.number, *step.shape, step.name, file=file
                )
