"""Run each wanted launch on its designs, except where the cache already has the answer."""

import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.simulation.cache import Entry, write_outcome
from gcl_sampler.simulation.designs import Design
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.simulator import Job, Outcome, Simulator
from gcl_sampler.simulation.staging import Source
from gcl_sampler.support.console import notice, progress
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.traces import Launch, read_header

_PROGRESS_LINE_INTERVAL_S = 30
_BATCH_BYTES = 64 << 20


@dataclass(frozen=True)
class Attempt:
    """One launch on one simulator. `logs` holds what the simulator wrote, whatever came of it."""

    outcome: Outcome | None
    failure: str | None
    logs: Path


@dataclass(frozen=True)
class _Task:
    simulator: Simulator
    launch: int
    trace: Path
    primer: Footprint | None
    directory: Path
    timeout_s: float | None

    @property
    def output(self) -> Path:
        return self.directory / "output"


def _perform(task: _Task) -> Outcome | str:
    """Runs in a worker. A failed simulation is a result, given as its cause."""
    if not task.directory.is_dir():
        hint = "Keep the plan and the traces on a file system that all workers share."
        raise InputError("is not visible to a worker.", task.directory, hint=hint)
    scratch, primer = task.directory / "scratch", task.directory / "primer.traceg"
    # A cluster runs a task again when it loses the worker.
    for directory in (scratch, task.output):
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
    if task.primer is not None:
        write_primer(primer, task.primer, read_header(Launch.from_file(task.trace)))
    job = Job(task.launch, task.trace, primer if task.primer else None, scratch, task.output, task.timeout_s)
    try:
        return task.simulator.run(job)
    except SimulationError as error:
        return error.located_cause.rstrip(".")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        primer.unlink(missing_ok=True)


class _Wanted(NamedTuple):
    design: str
    launch: int
    cost: float
    primer: Footprint | None
    entry: Entry


@dataclass
class Runner:
    """`executor` is called only when there is work, so that a cached run starts no cluster.

    A sweep that its simulator refuses outright, as for a misspelt option, is listed in `refusals`.
    """

    designs: Mapping[str, Design]
    source: Source
    scratch: Path
    executor: Callable[[], Executor]
    simulated: int = 0
    cached: int = 0
    refusals: dict[str, InputError] = field(default_factory=dict)

    def run(self, costs: Mapping[str, Mapping[int, float]]) -> dict[tuple[str, int], Attempt]:
        """Try each design's launches. Their costs order the jobs and give the time left."""
        attempts: dict[tuple[str, int], Attempt] = {}
        for batch in _in_batches(self._wanted(costs)):
            missing = []
            for job in batch:
                if self.designs[job.design].simulator.identity.cacheable and (outcome := job.entry.load()):
                    attempts[job.design, job.launch] = Attempt(outcome, None, job.entry.directory)
                else:
                    missing.append(job)
            self.cached += len(batch) - len(missing)
            self.simulated += len(missing)
            notice(f"Simulations: {len(missing):,} to run, {len(batch) - len(missing):,} cached.")
            if missing:
                attempts |= self._simulate(missing)
        return attempts

    def _wanted(self, costs: Mapping[str, Mapping[int, float]]) -> Iterator[_Wanted]:
        """Designs of one size share their primers, which take a replay of the program to find."""
        sharing: dict[Gpu | None, list[str]] = defaultdict(list)
        for name in costs:
            design = self.designs[name]
            sharing[replace(design.simulator.identity.gpu, name="") if design.primed else None].append(name)
        for gpu, names in sharing.items():
            identities = {name: self.designs[name].simulator.identity for name in names}
            launches = sorted({launch for name in names for launch in costs[name]})
            primers = self.source.primers(launches, gpu) if gpu else zip(launches, repeat(None))
            for launch, found in primers:
                primer, digest = found if found and found.line_count else None, self.source.digest(launch)
                for name, identity in identities.items():
                    if launch in costs[name]:
                        entry = Entry.of(identity, launch, digest, primer)
                        yield _Wanted(name, launch, costs[name][launch], primer, entry)

    def _simulate(self, jobs: list[_Wanted]) -> dict[tuple[str, int], Attempt]:
        traces = self.source.stage({job.launch for job in jobs}, self.scratch)
        executor, running, attempts = self.executor(), {}, {}
        # Longest first, so that no long job is left to run alone at the end.
        for job in sorted(jobs, key=lambda job: -job.cost):
            design, directory = (
                self.designs[job.design],
                Path(tempfile.mkdtemp(prefix="job-", dir=self.scratch)),
            )
            task = _Task(
                design.simulator,
                job.launch,
                traces[job.launch],
                job.primer,
                directory,
                design.settings.timeout,
            )
            running[executor.submit(_perform, task)] = job, task
        with _progress([job.cost for job in jobs]) as advance:
            for future in as_completed(running):
                job, task = running[future]
                try:
                    attempts[job.design, job.launch] = _keep(future.result(), task, job.entry)
                except InputError as error:
                    self._refuse(job.design, error)
                advance(job.cost)
        return attempts

    def _refuse(self, design: str, error: InputError) -> None:
        if design == BASELINE:
            raise error
        if self.refusals.setdefault(design, error) is error:
            notice(f"warning: going on without the sweep {design}: {error.located_cause}")


def _in_batches(jobs: Iterable[_Wanted]) -> Iterator[list[_Wanted]]:
    """As many jobs at a time as their primers allow in memory. An ordinary plan's are one batch."""
    batch, batch_bytes = [], 0
    for job in jobs:
        batch.append(job)
        batch_bytes += job.primer.runs.nbytes if job.primer else 0
        if batch_bytes >= _BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


def _keep(result: Outcome | str, task: _Task, entry: Entry) -> Attempt:
    if isinstance(result, str):
        return Attempt(None, result, task.output)
    write_outcome(result, task.output)
    if not task.simulator.identity.cacheable or not entry.save(task.output):
        return Attempt(result, None, task.output)
    shutil.rmtree(task.directory, ignore_errors=True)
    return Attempt(result, None, entry.directory)


@contextmanager
def _progress(costs: list[float]) -> Iterator[Callable[[float], None]]:
    """A terminal gets a bar; a batch job's log gets a line now and then."""
    total, done, finished = sum(costs), 0.0, 0
    started = last_line = time.monotonic()

    def advance(cost: float) -> None:
        nonlocal done, finished, last_line
        done, finished, now = done + cost, finished + 1, time.monotonic()
        advance_bar(cost)
        if not sys.stderr.isatty() and now - last_line >= _PROGRESS_LINE_INTERVAL_S:
            last_line = now
            left = timedelta(seconds=round((now - started) * max(0, total - done) / done))
            notice(f"Simulated {finished:,} of {len(costs):,}; about {left} left.")

    with progress("Simulating", total) as advance_bar:
        yield advance
