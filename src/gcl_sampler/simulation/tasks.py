"""What a worker does: one simulator process, which runs one launch or several in a row."""

import json
import resource
import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.simulation.cache import OUTCOME_FILE
from gcl_sampler.simulation.designs import Design
from gcl_sampler.simulation.journal import JournalWriter
from gcl_sampler.simulation.simulator import Job, Outcome
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.traces import Launch, read_launch


@dataclass(frozen=True)
class SimulationTask:
    """`traces` are by launch, in the order to run them. `l2` is a file with the state before `lead_in`.

    With `allowed_error` there is one launch, and the design's shortener runs it. A task that `is_journalled`
    writes down each launch as it finishes.
    """

    design: Design
    traces: Mapping[int, Path]
    l2: Path | None
    lead_in: Sequence[Path]
    directory: Path
    allowed_error: float | None
    detailed: Collection[int]
    is_journalled: bool = False

    @property
    def journal(self) -> Path:
        return self.directory / "journal"

    @property
    def output(self) -> Path:
        """Holds a directory of logs for each launch that has any, named by its number."""
        return self.directory / "output"


class TaskResult(NamedTuple):
    """The outcomes of the first launches, and why the next one failed if they are not all there."""

    outcomes: list[Outcome]
    failure: str | None


def perform(task: SimulationTask) -> TaskResult:
    """Runs in a worker. A failed simulation is a result, and is not raised."""
    if not task.directory.is_dir():
        hint = "Keep the plan and the traces on a file system that all workers share."
        raise InputError("is not visible to a worker.", task.directory, hint=hint)
    scratch, started = task.directory / "scratch", _cpu_seconds()
    jobs, outcomes, failure = _lay_out(task, scratch), [], None
    try:
        for job, outcome in zip(jobs, _simulate(task, jobs), strict=True):
            if job.on_finish:
                job.on_finish(outcome)
            # A full run has hundreds of extras for each of thousands of launches, and most are zero.
            extras = {name: count for name, count in outcome.extras.items() if count or job.detailed}
            outcomes.append(replace(outcome, extras=extras))
    except SimulationError as error:
        failure = error.located_cause.rstrip(".")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    pace = (_cpu_seconds() - started) / (sum(one.simulated_cycles for one in outcomes) or 1)
    timed = [replace(one, cpu_seconds=round(pace * one.simulated_cycles, 4)) for one in outcomes]
    for job, outcome in zip(jobs, timed, strict=False):
        if job.detailed:
            (job.output / OUTCOME_FILE).write_text(
                json.dumps(asdict(outcome), default=float), encoding="utf-8"
            )
    for job in jobs:
        if not any(job.output.iterdir()):
            job.output.rmdir()
    return TaskResult(timed, failure)


def _lay_out(task: SimulationTask, scratch: Path) -> list[Job]:
    # A cluster runs a task again when it loses the worker.
    for directory in (scratch, task.output):
        shutil.rmtree(directory, ignore_errors=True)
    l2, jobs = _starting_l2(task), list[Job]()
    write_down = JournalWriter(task.journal) if task.is_journalled else None
    for launch, trace in task.traces.items():
        own = [directory / str(launch) for directory in (scratch, task.output)]
        for directory in own:
            directory.mkdir(parents=True)
        timeout_s, detailed = task.design.settings.timeout, launch in task.detailed
        job = Job(launch, trace, None if jobs else l2, own[0], own[1], timeout_s, detailed)
        jobs.append(replace(job, on_finish=partial(write_down, launch)) if write_down else job)
    return jobs


def _starting_l2(task: SimulationTask) -> Footprint | None:
    if task.l2 is None:
        return None
    l2, machine = Footprint.from_bytes(task.l2.read_bytes()), task.design.simulator.identity.machine
    if not task.lead_in or machine is None:
        return l2
    model = TimingModel(replace(machine, launch_latency=0))
    model.warm(l2)
    for trace in task.lead_in:
        model.run(*read_launch(Launch.from_file(trace)))
    return model.l2_contents()


def _simulate(task: SimulationTask, jobs: list[Job]) -> Iterator[Outcome]:
    simulator, shortener = task.design.simulator, task.design.shortener
    if shortener is not None and task.allowed_error is not None:
        yield shortener.run(simulator, jobs[0], task.allowed_error)
    else:
        yield from simulator.run_in_order(jobs)


def _cpu_seconds() -> float:
    """Of this thread, and of the simulators that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime
