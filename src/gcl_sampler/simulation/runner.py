"""One queue for the orders of any workloads and designs. What the cache has is not run again."""

import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from queue import Empty, SimpleQueue

from gcl_sampler.gpu.l2 import Traffic
from gcl_sampler.simulation.cache import write_outcomes
from gcl_sampler.simulation.journal import JournalReader, discard_journal, resumable_outcomes
from gcl_sampler.simulation.orders import Order, Stretch, stretches_of
from gcl_sampler.simulation.priming_error import with_priming_margins
from gcl_sampler.simulation.simulator import Identity, Outcome
from gcl_sampler.simulation.starts import Start, StartFinder
from gcl_sampler.simulation.tasks import SimulationTask, TaskResult, perform
from gcl_sampler.support.console import notice, progress
from gcl_sampler.support.errors import InputError

_PROGRESS_LINE_INTERVAL_S = 30
_JOURNAL_INTERVAL_S = 2


@dataclass(frozen=True)
class Attempt:
    """One launch on one simulator. `logs` holds what the simulator wrote, whatever came of it."""

    outcome: Outcome | None
    failure: str | None
    logs: Path


@dataclass
class Delivery:
    """What came of an order. Launches that came after a failed one in its process have no attempt.

    `refusal` says why the order cannot be run at all, as when the simulator rejects a misspelt option.
    `doubts` has the `StartState.doubt` of each primed launch. `simulated` and `cached` count launches.
    """

    identity: Identity
    attempts: dict[int, Attempt] = field(default_factory=dict)
    doubts: Mapping[int, Traffic] = field(default_factory=dict)
    refusal: InputError | None = None
    simulated: int = 0
    cached: int = 0

    def add(self, launches: Sequence[int], result: TaskResult, logs: Path) -> None:
        for launch, outcome in zip(launches, result.outcomes, strict=False):
            if launch in self.doubts:
                outcome = with_priming_margins(outcome, self.doubts[launch], self.identity)
            self.attempts[launch] = Attempt(outcome, None, logs / str(launch))
        if result.failure is not None:
            failed = launches[len(result.outcomes)]
            self.attempts[failed] = Attempt(None, result.failure, logs / str(failed))


Deliveries = dict[Order, Delivery]


def run_orders(orders: Collection[Order], executor: Callable[[], Executor]) -> Deliveries:
    """`executor` is called only when there is work, so that a cached run starts no cluster."""
    deliveries, missing = {order: Delivery(order.design.simulator.identity) for order in orders}, []
    for alike in _with_same_states(orders):
        with _refusing(alike, deliveries):
            missing += _take_cached(alike, deliveries)
    cached = sum(delivery.cached for delivery in deliveries.values())
    notice(f"Simulations: {sum(len(one.launches) for one in missing):,} to run, {cached:,} cached.")
    if tasks := _stage(missing, deliveries):
        _simulate(tasks, executor(), deliveries)
    return deliveries


def is_cached(order: Order) -> bool:
    """Whether the cache has all of the order."""
    return not _take_cached([order], {order: Delivery(order.design.simulator.identity)})


@contextmanager
def _refusing(orders: Collection[Order], deliveries: Deliveries) -> Iterator[None]:
    """Bad input stops only the orders that it concerns, unless one of them is required."""
    try:
        yield
    except InputError as error:
        if any(order.required for order in orders):
            raise
        for order in orders:
            deliveries[order].refusal = deliveries[order].refusal or error


def _with_same_states(orders: Collection[Order]) -> list[list[Order]]:
    """Designs with the same L2 and SMs share a workload's L2 states, which take a replay to find."""
    groups: dict[tuple[object, ...], list[Order]] = defaultdict(list)
    for order in orders:
        identity = order.design.simulator.identity
        hardware = (replace(identity.gpu, name=""), identity.l2_layout, identity.needs_primers)
        groups[order.scratch, order.needs_states and hardware].append(order)
    return list(groups.values())


def _take_cached(alike: Sequence[Order], deliveries: Deliveries) -> list[Stretch]:
    """Deliver what the cache has for these orders, and return the rest."""
    costs = {launch: cost for order in alike for launch, cost in order.costs.items()}
    starts, missing = _find_starts(alike[0], costs) if alike[0].needs_states else {}, []
    for order in alike:
        deliveries[order].doubts = {launch: start.doubt for launch, start in starts.items()}
        for stretch, outcomes in stretches_of(order, starts):
            if outcomes is None:
                missing += _resume(stretch, deliveries[order])
            else:
                deliveries[order].add(stretch.launches, TaskResult(outcomes, None), stretch.entry.directory)
                deliveries[order].cached += len(outcomes)
    return missing


def _find_starts(order: Order, costs: Mapping[int, float]) -> dict[int, Start]:
    identity = order.design.simulator.identity
    assert identity.l2_layout, "only a simulator that keeps its L2 is primed"
    return StartFinder(order.source, order.table, identity, identity.l2_layout, order.scratch).starts(costs)


def _resume(stretch: Stretch, delivery: Delivery) -> list[Stretch]:
    """Deliver what an interrupted run in order has finished of the stretch, and return what is left."""
    journal = stretch.journal
    if journal is None or not (outcomes := resumable_outcomes(journal, stretch.launches)):
        return [stretch]
    delivery.add(stretch.launches, TaskResult(outcomes, None), stretch.entry.directory)
    delivery.cached += len(outcomes)
    if not (rest := stretch.launches[len(outcomes) :]):
        return []
    start = _find_starts(stretch.order, {rest[0]: stretch.order.costs[rest[0]]}).get(rest[0])
    return [Stretch(stretch.order, rest, start)]


def _stage(stretches: Sequence[Stretch], deliveries: Deliveries) -> list[tuple[Stretch, SimulationTask]]:
    """Stage each workload's traces once, for all its designs."""
    by_workload: dict[Path, list[Stretch]] = defaultdict(list)
    for stretch in stretches:
        by_workload[stretch.order.scratch].append(stretch)
    tasks = []
    for scratch, own in by_workload.items():
        with _refusing({stretch.order for stretch in own}, deliveries):
            traces = own[0].order.source.stage(
                {launch for one in own for launch in (*one.lead_in, *one.launches)}, scratch
            )
            tasks += [(stretch, _task(stretch, traces)) for stretch in own]
    return tasks


def _task(stretch: Stretch, traces: Mapping[int, Path]) -> SimulationTask:
    return SimulationTask(
        stretch.order.design,
        {launch: traces[launch] for launch in stretch.launches},
        stretch.start.l2 if stretch.start else None,
        [traces[launch] for launch in stretch.lead_in],
        Path(tempfile.mkdtemp(prefix="job-", dir=stretch.order.scratch)),
        stretch.allowed_error,
        frozenset(stretch.detailed),
        stretch.order.is_one_process,
    )


def _simulate(
    tasks: Sequence[tuple[Stretch, SimulationTask]], executor: Executor, deliveries: Deliveries
) -> None:
    running: dict[Future[TaskResult], tuple[Stretch, SimulationTask]] = {}
    ended: SimpleQueue[Future[TaskResult]] = SimpleQueue()
    # Longest first, so that no long task is left to run alone at the end.
    for stretch, task in sorted(tasks, key=lambda pair: -pair[0].cost):
        running[future := executor.submit(perform, task)] = stretch, task
        future.add_done_callback(ended.put)
    journals = {
        stretch.order: JournalReader(task.journal, stretch.journal)
        for stretch, task in tasks
        if task.is_journalled
    }
    with _progress([stretch for stretch, _ in tasks]) as finish:
        while running:
            try:
                future = ended.get(timeout=_JOURNAL_INTERVAL_S if journals else None)
            except Empty:
                for order, journal in journals.items():
                    finish(order, journal.new_launches())
                continue
            stretch, task = running.pop(future)
            if task.is_journalled:
                journals.pop(stretch.order).new_launches()
            with _refusing([stretch.order], deliveries):
                result, delivery = future.result(), deliveries[stretch.order]
                delivery.add(stretch.launches, result, _keep(result, stretch, task))
                delivery.simulated += len(result.outcomes) + (result.failure is not None)
            finish(stretch.order, stretch.launches)


def _keep(result: TaskResult, stretch: Stretch, task: SimulationTask) -> Path:
    """Cache the launches that worked, and return the directory that holds the logs from now on."""
    if not result.outcomes or not task.design.simulator.identity.cacheable:
        return task.output
    write_outcomes(result.outcomes, task.output)
    entry = replace(stretch, launches=stretch.launches[: len(result.outcomes)]).entry
    if not entry.save(task.output) or result.failure is not None:
        return task.output
    # The journal of a run that was resumed stays, because nothing else has its first launches.
    if stretch.journal == entry.journal:
        discard_journal(entry.journal)
    shutil.rmtree(task.directory, ignore_errors=True)
    return entry.directory


@contextmanager
def _progress(stretches: Sequence[Stretch]) -> Iterator[Callable[[Order, Iterable[int]], None]]:
    """Yield a function to call with launches that have finished. A terminal gets a bar, and a log lines."""
    left = {(one.order, launch): one.order.costs[launch] for one in stretches for launch in one.launches}
    count, total, done = len(left), sum(left.values()), 0.0
    started = last_line = time.monotonic()

    def finish(order: Order, launches: Iterable[int]) -> None:
        nonlocal done, last_line
        cost, now = sum(left.pop((order, launch), 0) for launch in launches), time.monotonic()
        done += cost
        advance_bar(cost)
        if cost and left and not sys.stderr.isatty() and now - last_line >= _PROGRESS_LINE_INTERVAL_S:
            last_line = now
            remaining = timedelta(seconds=round((now - started) * max(0, total - done) / done))
            notice(f"Simulated {count - len(left):,} of {count:,}; about {remaining} left.")

    with progress("Simulating", total) as advance_bar:
        yield finish
