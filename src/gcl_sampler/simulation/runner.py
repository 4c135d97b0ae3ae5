"""Run each wanted launch on each simulator, except where the cache already has the answer."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.simulation.cache import Entry
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.simulator import Job, Outcome, Simulator
from gcl_sampler.simulation.staging import Source
from gcl_sampler.support.console import notice, progress
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.traces import Launch, read_header

_PROGRESS_LINE_INTERVAL_S = 30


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


@dataclass
class Runner:
    """`executor` is called only when there is work, so that a cached run starts no cluster."""

    simulators: Mapping[str, Simulator]
    source: Source
    staging: Path
    executor: Callable[[], Executor]
    prime: bool = True
    timeout_s: float | None = None
    simulated: int = 0
    cached: int = 0

    def run(self, costs: Mapping[int, float]) -> dict[tuple[str, int], Attempt]:
        """Try these launches on every simulator. Their costs order the jobs and give the time left."""
        primers = self._primers(costs)
        attempts, missing = {}, {}
        for name, simulator in self.simulators.items():
            for launch in costs:
                primer = primers[name].get(launch)
                entry = Entry.of(simulator.identity, launch, self.source.digest(launch), primer)
                if outcome := entry.load():
                    attempts[name, launch] = Attempt(outcome, None, entry.directory)
                else:
                    missing[name, launch] = entry, primer
        self.cached += len(attempts)
        self.simulated += len(missing)
        notice(f"Simulations: {len(missing):,} to run, {len(attempts):,} cached.")
        return attempts | self._simulate(missing, costs) if missing else attempts

    def _primers(self, costs: Mapping[int, float]) -> dict[str, dict[int, Footprint]]:
        by_gpu: dict[Gpu, dict[int, Footprint]] = {}
        primers: dict[str, dict[int, Footprint]] = {name: {} for name in self.simulators}
        for name, simulator in self.simulators.items():
            if self.prime and simulator.identity.keeps_l2:
                gpu = replace(simulator.identity.gpu, name="")
                if gpu not in by_gpu:
                    chosen = self.source.primers(costs.keys(), gpu)
                    by_gpu[gpu] = {launch: primer for launch, primer in chosen.items() if primer.line_count}
                primers[name] = by_gpu[gpu]
        return primers

    def _simulate(
        self, missing: Mapping[tuple[str, int], tuple[Entry, Footprint | None]], costs: Mapping[int, float]
    ) -> dict[tuple[str, int], Attempt]:
        traces = self.source.stage({launch for _, launch in missing}, self.staging)
        executor, running, attempts = self.executor(), {}, {}
        try:
            # Longest first, so that no long job is left to run alone at the end.
            for name, launch in sorted(missing, key=lambda key: -costs[key[1]]):
                entry, primer = missing[name, launch]
                directory = Path(tempfile.mkdtemp(prefix="job-", dir=self.staging))
                task = _Task(self.simulators[name], launch, traces[launch], primer, directory, self.timeout_s)
                running[executor.submit(_perform, task)] = name, task, entry
            with _progress([costs[launch] for _, launch in missing]) as advance:
                for future in as_completed(running):
                    name, task, entry = running[future]
                    attempts[name, task.launch] = _keep(future.result(), task, entry)
                    advance(costs[task.launch])
        except _lost_worker_errors() as error:
            hint = "It may have run out of memory: try fewer --jobs. Finished samples are cached."
            raise SimulationError("a worker process died.", hint=hint) from error
        return attempts


def _keep(result: Outcome | str, task: _Task, entry: Entry) -> Attempt:
    if isinstance(result, str):
        return Attempt(None, result, task.output)
    entry.save(result, task.output)
    shutil.rmtree(task.directory, ignore_errors=True)
    return Attempt(result, None, entry.directory)


def _lost_worker_errors() -> tuple[type[Exception], ...]:
    distributed = sys.modules.get("distributed")
    return (BrokenExecutor, distributed.KilledWorker) if distributed else (BrokenExecutor,)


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
