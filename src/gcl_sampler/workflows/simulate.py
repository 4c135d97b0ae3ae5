"""From a plan to its samples' results, on one design or several."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from gcl_sampler.miniatures.shortener import MiniatureShortener
from gcl_sampler.plans import LaunchTable, Plan, PlanDirectory
from gcl_sampler.plans.paired import Ratio, paired_ratio
from gcl_sampler.plans.plan import Hardware
from gcl_sampler.plans.provenance import Provenance
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.ratios import counters_named
from gcl_sampler.plans.side_by_side import Labelled, clock_factor, state_differences
from gcl_sampler.simulation.answers import answer, question_of
from gcl_sampler.simulation.campaign import Grow, Workloads, run_campaign
from gcl_sampler.simulation.counters import reported_counters, unknown_counter
from gcl_sampler.simulation.design_run import DesignRun
from gcl_sampler.simulation.designs import Design, open_designs
from gcl_sampler.simulation.executors import open_executor
from gcl_sampler.simulation.hardware import planned_hardware
from gcl_sampler.simulation.reduced_list import stage_reduced_list
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.simulation.staging import Source, WholeTraces, open_source
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError, SimulationError
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.chosen_traces import (
    TracePlaces,
    default_hardware,
    find_chosen_traces,
    trace_places,
    with_notes_on_traces,
)
from gcl_sampler.workflows.deciding import decide_changes


class Assignment(NamedTuple):
    """A plan to simulate: where its traces are, the designs by name, and where the results go."""

    plan: Plan
    table: LaunchTable
    source: Source
    designs: Mapping[str, Design]
    directory: PlanDirectory


@dataclass(frozen=True)
class Configuration:
    """One design's results. `cycles` is the whole workload's estimate, and `ratio` that over the baseline's.

    `time_ratio` allows for the two clocks. `speedup` is `cycles` over all that was simulated for them.
    """

    results: Path
    cycles: float
    ratio: float
    provenance: Provenance
    time_ratio: float | None
    speedup: float
    differences: list[str]  # from the baseline
    paired: Ratio = field(default_factory=lambda: Ratio(1.0))  # `ratio` with its 95% interval

    @property
    def paired_time(self) -> Ratio | None:
        """`time_ratio` with its 95% interval."""
        return self.paired.times(self.time_ratio / self.ratio) if self.time_ratio else None


@dataclass(frozen=True)
class Simulation:
    """`plan` has any substitutes and added samples. `simulated` and `cached` count launches.

    `failed_sweeps` gives the cause for each sweep that has no estimate of the whole workload.
    """

    plan: Plan
    baseline: Configuration
    sweeps: dict[str, Configuration]
    simulated: int
    cached: int
    failures: dict[int, str]
    failed_sweeps: dict[str, str]


class SweepError(SimulationError):
    """Sweeps failed, but not the baseline. `finished` is what the function would have returned."""

    finished: Any


@one_library_thread()
def simulate(plan: Path | str, *, traces: TracePlaces = None, **options: Any) -> Simulation:
    """Simulate the samples of the plan in this directory, and write PLAN/results.csv.

    `traces` is one place or several, with the plan's traces if they moved, or with only the samples'.
    `options` are the fields of `SimulationSettings`. If part of the workload stays uncovered on any design,
    everything else is written and SimulationError is raised.
    """
    settings = SimulationSettings(**options)
    directory, loaded = PlanDirectory.open(plan)
    table, places = directory.table(loaded), trace_places(traces)
    moved = places[0] if places else None
    if chosen := find_chosen_traces(loaded, table, places, settings.jobs):
        designs = with_notes_on_traces(prepare_designs(settings, default_hardware(chosen), None), chosen)
    else:
        designs = prepare_designs(settings, planned_hardware(loaded), moved or loaded.traces)
    directory.check_results_output(designs)
    source = chosen or open_source(loaded, table, moved, settings.jobs, directory.path)
    return raise_failed_sweeps(
        simulate_plan(Assignment(loaded, table, source, designs, directory), grow=decide_changes), directory
    )


def prepare_designs(
    settings: SimulationSettings, planned: Hardware, traces: Path | None
) -> dict[str, Design]:
    counters_named(settings.counters)  # A ratio that is written wrongly is refused before any work.
    designs = open_designs(settings, planned, traces)
    if not designs[BASELINE].simulator.identity.cacheable:
        notice(
            "note: the binary is a script that does not show which program it runs, so nothing is cached. "
            "A line `# simulator: PATH` in it would say so."
        )
    return {name: with_shortener(design) for name, design in designs.items()}


def with_shortener(design: Design) -> Design:
    """The design, able to shorten long samples unless its settings keep them whole."""
    if design.settings.shrink is False or design.settings.full:
        return design
    return replace(design, shortener=MiniatureShortener.for_simulator(design.simulator))


def simulate_plan(assignment: Assignment, *, grow: Grow | None = None) -> Simulation:
    """Simulate one plan, and save all that worked before any failure is raised."""
    return only_simulation(simulate_plans({"": assignment}, grow=grow))


def only_simulation(outcomes: Mapping[str, Simulation | GclError]) -> Simulation:
    """The outcome of a single workload, which is raised if it is an error."""
    (finished,) = outcomes.values()
    if isinstance(finished, GclError):
        raise finished
    return finished


def simulate_plans(
    assignments: Mapping[str, Assignment], *, grow: Grow | None = None
) -> dict[str, Simulation | GclError]:
    """Simulate several workloads through one queue, which the first one's settings choose.

    `grow` may add samples after each round. A workload that fails gives its error, and stops no other.
    """
    finished: dict[str, Simulation | GclError] = {}
    with campaign_of(assignments, grow) as workloads:
        for name, runs in workloads.items():
            try:
                finished[name] = _save(runs, assignments[name].directory)
            except GclError as error:
                finished[name] = error
    return finished


@contextmanager
def campaign_of(assignments: Mapping[str, Assignment], grow: Grow | None = None) -> Iterator[Workloads]:
    """Run every job, and yield the runs while their logs still exist. Nothing is saved but in the cache."""
    settings = next(iter(assignments.values())).designs[BASELINE].settings
    with ExitStack() as stack:
        workloads = {
            name: _design_runs(name, one, stack.enter_context(one.directory.scratch()), len(assignments) == 1)
            for name, one in assignments.items()
        }
        executor = cache(lambda: stack.enter_context(open_executor(settings.scheduler, settings.jobs)))
        run_campaign(workloads, executor, grow)
        yield workloads


def _design_runs(workload: str, assignment: Assignment, scratch: Path, alone: bool) -> dict[str, DesignRun]:
    plan, table, source, designs, _ = assignment
    if designs[BASELINE].settings.full and not source.has_every_launch:
        raise InputError("--full needs the traces of every launch, and these are only the samples'.")

    def place(design: str) -> str:
        if workload:
            return f" for {workload} on {design}" if design else f" for {workload}"
        return f" on the sweep {design}" if design else ""

    return {
        name: DesignRun(plan, table, source, design, scratch, place(name), alone and name == BASELINE)
        for name, design in designs.items()
    }


def _save(all_runs: Mapping[str, DesignRun], directory: PlanDirectory) -> Simulation:
    """Write the results of each design that was not refused, and then raise what went wrong."""
    baseline = all_runs[BASELINE]
    if baseline.refusal:
        raise baseline.refusal
    runs = {name: run for name, run in all_runs.items() if not run.refusal}
    plan, source, named = baseline.sampled, baseline.source, counters_named(baseline.design.settings.counters)
    reported = reported_counters(one for run in runs.values() for one in run.outcomes.values())
    counters = [name for name in named if name in reported]
    answers = {
        name: answer(run, plan, counters, None if name == BASELINE else question_of(baseline))
        for name, run in runs.items()
    }
    stage = partial(stage_reduced_list, plan, source) if isinstance(source, WholeTraces) else None
    directory.save_results(plan, baseline.table, answers, stage)

    if baseline.uncovered:
        raise _uncovered(baseline, directory)
    refusals = (run.refusal for run in all_runs.values() if run.refusal)
    if error := next(refusals, None) or unknown_counter(reported, named):
        notice(f"note: the results so far are in {directory.results_path()}.")
        raise error
    return _summarise(runs, {name: one.record for name, one in answers.items()}, directory)


def raise_failed_sweeps(
    simulation: Simulation, directory: PlanDirectory, finished: object = None
) -> Simulation:
    if not simulation.failed_sweeps:
        return simulation
    (name, cause), *others = simulation.failed_sweeps.items()
    also = f" So did {', '.join(other for other, _ in others)}." if others else ""
    hint = f"Its logs are under {directory.logs_path(name)}. The other designs' results are whole."
    error = SweepError(f"the sweep {name} failed: {cause}{also}", hint=hint)
    error.finished = finished or simulation
    raise error


def _why_uncovered(run: DesignRun) -> str:
    launch = next(sample.launch for sample in run.uncovered if sample.launch in run.failures)
    clusters = {sample.cluster for sample in run.uncovered}
    cause = f"no sample worked in {len(clusters):,} of {run.plan.cluster_count:,} clusters"
    if run.in_order:
        cause = f"{len(run.uncovered):,} of {len(run.table):,} launches have no result"
    return (
        f"{run.uncovered_share:.1%} of the workload is left uncovered: {cause}. "
        f"Launch {launch:,}: {run.failures[launch]}."
    )


def _uncovered(run: DesignRun, directory: PlanDirectory) -> SimulationError:
    sequel = " `gcl-sampler estimate` can estimate the rest." if run.outcomes else ""
    return SimulationError(_why_uncovered(run), hint=f"The logs are under {directory.logs_path()}.{sequel}")


def _summarise(
    runs: Mapping[str, DesignRun], records: Mapping[str, Provenance], directory: PlanDirectory
) -> Simulation:
    def configuration(name: str) -> Configuration:
        record, cycles = records[name], runs[name].estimated_cycles
        ratio, clocks = (
            cycles / (runs[BASELINE].estimated_cycles or 1),
            clock_factor(record, records[BASELINE]),
        )
        spent = record.simulated_cycles(record.cycles)
        return Configuration(
            directory.results_path(name),
            cycles,
            ratio,
            record,
            time_ratio=clocks and ratio * clocks,
            speedup=cycles / spent if spent else 1.0,
            differences=state_differences(
                Labelled(name, record), Labelled("the baseline", records[BASELINE])
            ),
            paired=paired_ratio(runs[name].sample_results, runs[BASELINE].sample_results) or Ratio(ratio),
        )

    sweeps = {name: configuration(name) for name, run in runs.items() if not run.uncovered}
    failures = {
        launch: f"{cause} (sweep {name})" if name else cause
        for name, run in reversed(list(runs.items()))
        for launch, cause in run.failures.items()
    }
    return Simulation(
        runs[BASELINE].sampled,
        sweeps.pop(BASELINE),
        sweeps,
        simulated=sum(run.simulated for run in runs.values()),
        cached=sum(run.cached for run in runs.values()),
        failures=failures,
        failed_sweeps={name: _why_uncovered(run) for name, run in runs.items() if run.uncovered},
    )
