"""From a plan to its samples' results, on one design or several."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from gcl_sampler.plans import LaunchTable, Plan, PlanDirectory
from gcl_sampler.plans.plan import Hardware
from gcl_sampler.plans.provenance import Provenance
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.side_by_side import Labelled, clock_factor, state_differences
from gcl_sampler.simulation.answers import answer
from gcl_sampler.simulation.campaign import Trial, run_campaign
from gcl_sampler.simulation.counters import reported_counters, unknown_counter
from gcl_sampler.simulation.designs import Design, open_designs
from gcl_sampler.simulation.executors import open_executor
from gcl_sampler.simulation.hardware import planned_hardware
from gcl_sampler.simulation.reduced_list import stage_reduced_list
from gcl_sampler.simulation.runner import Runner
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.simulation.shrinking import Shrinking
from gcl_sampler.simulation.staging import Source, WholeTraces, open_source
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import SimulationError
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.chosen_traces import (
    TracePlaces,
    default_hardware,
    find_chosen_traces,
    trace_places,
    with_notes_on_traces,
)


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


@dataclass(frozen=True)
class Simulation:
    """`plan` has any substitutes and added samples. `simulated` and `cached` count jobs.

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
    source = chosen or open_source(loaded, table, moved, settings.jobs)
    return raise_failed_sweeps(simulate_plan(loaded, table, source, designs, directory), directory)


def prepare_designs(
    settings: SimulationSettings, planned: Hardware, traces: Path | None
) -> dict[str, Design]:
    designs = open_designs(settings, planned, traces)
    if not designs[BASELINE].simulator.identity.cacheable:
        notice(
            "note: the binary is a script that does not show which program it runs, so nothing is cached. "
            "A line `# simulator: PATH` in it would say so."
        )
    if not settings.shrink:
        return designs
    from gcl_sampler.proxy import SHORTENING_VERSION, shorten_sample

    return {
        name: replace(design, simulator=Shrinking(design.simulator, shorten_sample, SHORTENING_VERSION))
        for name, design in designs.items()
    }


def simulate_plan(
    plan: Plan,
    table: LaunchTable,
    source: Source,
    designs: Mapping[str, Design],
    directory: PlanDirectory,
    *,
    meet_target: bool = False,
) -> Simulation:
    """Simulate, and save all that worked before any failure is raised.

    With `meet_target`, samples are added until the interval is as narrow as the plan asks.
    """
    settings = designs[BASELINE].settings
    with ExitStack() as stack:
        scratch = stack.enter_context(directory.scratch())
        executor = cache(lambda: stack.enter_context(open_executor(settings.scheduler, settings.jobs)))
        runner = Runner(designs, source, scratch, executor)
        trials = run_campaign(plan, table, runner, meet_target=meet_target)

        plan = trials[BASELINE].plan
        baseline = designs[BASELINE].question(plan)
        reported = reported_counters(one for trial in trials.values() for one in trial.outcomes.values())
        counters = [name for name in settings.counters if name in reported]
        answers = {
            name: answer(trial, designs[name], plan, counters, None if name == BASELINE else baseline)
            for name, trial in trials.items()
        }
        stage = partial(stage_reduced_list, plan, source) if isinstance(source, WholeTraces) else None
        directory.save_results(plan, table, answers, stage)

    if trials[BASELINE].uncovered:
        raise _uncovered(trials[BASELINE], directory)
    if error := next(iter(runner.refusals.values()), None) or unknown_counter(reported, settings.counters):
        notice(f"note: the results so far are in {directory.results_path()}.")
        raise error
    return _summarise(trials, {name: one.record for name, one in answers.items()}, runner, directory)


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


def _why_uncovered(trial: Trial) -> str:
    launch = trial.uncovered[0].launch
    clusters = {sample.cluster for sample in trial.uncovered}
    return (
        f"{trial.uncovered_share:.1%} of the workload is left uncovered: "
        f"no sample worked in {len(clusters):,} of {trial.plan.cluster_count:,} clusters. "
        f"Launch {launch:,}: {trial.failures[launch]}."
    )


def _uncovered(trial: Trial, directory: PlanDirectory) -> SimulationError:
    sequel = " `gcl-sampler estimate` can estimate the rest." if trial.outcomes else ""
    return SimulationError(_why_uncovered(trial), hint=f"The logs are under {directory.logs_path()}.{sequel}")


def _summarise(
    trials: Mapping[str, Trial], records: Mapping[str, Provenance], runner: Runner, directory: PlanDirectory
) -> Simulation:
    def total(name: str) -> float:
        return sum(
            sample.weight * records[name].cycles[sample.launch] for sample in trials[name].plan.samples
        )

    def configuration(name: str) -> Configuration:
        record, cycles = records[name], total(name)
        ratio, clocks = cycles / (total(BASELINE) or 1), clock_factor(record, records[BASELINE])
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
        )

    sweeps = {name: configuration(name) for name, trial in trials.items() if not trial.uncovered}
    failures = {
        launch: f"{cause} (sweep {name})" if name else cause
        for name, trial in reversed(list(trials.items()))
        for launch, cause in trial.failures.items()
    }
    failed = {name: _why_uncovered(trial) for name, trial in trials.items() if trial.uncovered}
    baseline = sweeps.pop(BASELINE)
    return Simulation(
        trials[BASELINE].plan, baseline, sweeps, runner.simulated, runner.cached, failures, failed
    )
