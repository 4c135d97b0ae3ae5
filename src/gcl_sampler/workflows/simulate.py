"""From a plan to its samples' results, on one GPU or several."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gcl_sampler.gpu import Gpu
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.tracer_settings import write_tracer_settings
from gcl_sampler.simulation.campaign import Campaign
from gcl_sampler.simulation.executors import open_executor
from gcl_sampler.simulation.outputs import write_logs, write_results
from gcl_sampler.simulation.provenance import Provenance, logs_directory, results_files, results_path
from gcl_sampler.simulation.reduced_list import write_reduced_list
from gcl_sampler.simulation.runner import Runner
from gcl_sampler.simulation.settings import BASELINE, SimulationSettings, open_simulators
from gcl_sampler.simulation.shrinking import Shrinking
from gcl_sampler.simulation.simulator import Simulator
from gcl_sampler.simulation.staging import WholeTraces, open_source, staging_directory
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import SimulationError


@dataclass(frozen=True)
class Configuration:
    """One simulated GPU. `cycles` is the whole workload's estimate, and `ratio` that over the baseline's."""

    results: Path
    cycles: float
    ratio: float
    provenance: Provenance


@dataclass(frozen=True)
class Simulation:
    """`plan` has any substitutes and added samples. `simulated` and `cached` count jobs."""

    plan: Plan
    baseline: Configuration
    sweeps: dict[str, Configuration]
    simulated: int
    cached: int
    failures: dict[int, str]


def simulate(
    plan: Path | str,
    *,
    simulator: str | None = None,
    binary: Path | str | None = None,
    configs: Sequence[Path | str] = (),
    gpu: str | None = None,
    sweeps: Mapping[str, Sequence[Path | str]] | None = None,
    launch_latency: int | None = None,
    prime: bool = True,
    counters: Sequence[str] = (),
    milestones: bool | None = None,
    shrink: bool = False,
    timeout: float | None = None,
    traces: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Simulation:
    """Simulate the samples of the plan in this directory, and write PLAN/results.csv.

    If part of the workload stays uncovered, the rest is written and SimulationError is raised.
    """
    settings = SimulationSettings(
        simulator=simulator,
        binary=binary,
        configs=configs,
        gpu=gpu,
        sweeps=sweeps,
        launch_latency=launch_latency,
        prime=prime,
        counters=counters,
        milestones=milestones,
        shrink=shrink,
        timeout=timeout,
        jobs=jobs,
        scheduler=scheduler,
    )
    loaded = Plan.load(plan)
    directory = Path(plan).parent if Path(plan).is_file() else Path(plan)
    moved = None if traces is None else Path(traces)
    simulators = prepare_simulators(settings, loaded.gpu, moved or loaded.traces)
    return simulate_plan(loaded, directory, simulators, settings, traces=moved)


def prepare_simulators(settings: SimulationSettings, gpu: Gpu, traces: Path) -> Mapping[str, Simulator]:
    simulators = open_simulators(settings, gpu, traces)
    if not settings.shrink:
        return simulators
    from gcl_sampler.proxy import SHORTENING_VERSION, shorten_sample

    return {name: Shrinking(one, shorten_sample, SHORTENING_VERSION) for name, one in simulators.items()}


def simulate_plan(
    plan: Plan,
    directory: Path,
    simulators: Mapping[str, Simulator],
    settings: SimulationSettings,
    *,
    traces: Path | None = None,
    meet_target: bool = False,
) -> Simulation:
    """With `meet_target`, samples are added until the interval is as narrow as the plan asks."""
    table = LaunchTable.load(directory)
    source = open_source(plan, table, traces)
    with ExitStack() as stack:
        runner = Runner(
            simulators,
            source,
            stack.enter_context(staging_directory(directory)),
            cache(lambda: stack.enter_context(open_executor(settings.scheduler, settings.jobs))),
            settings.prime,
            settings.timeout,
        )
        campaign = Campaign(plan, table, runner)
        campaign.cover()
        if meet_target:
            campaign.meet_target()
        write_logs(campaign, directory)

    if campaign.uncovered_share == 1:
        raise _uncovered(campaign, directory, "")
    if campaign.plan != plan:
        _save_revision(campaign, directory)
    records = write_results(campaign, settings, directory)
    if campaign.uncovered:
        raise _uncovered(campaign, directory, " `gcl-sampler estimate` can estimate the rest.")
    return _summarise(campaign, records, directory)


def _save_revision(campaign: Campaign, directory: Path) -> None:
    source = campaign.runner.source
    write_tracer_settings(campaign.plan, directory)
    if isinstance(source, WholeTraces):
        write_reduced_list(campaign.plan, campaign.table, source.workload, directory)
    campaign.plan.save(directory)
    for name, path in results_files(directory).items():
        if name not in campaign.runner.simulators:
            notice(f"note: the plan's samples have changed, so simulate the sweep of {path} again.")


def _uncovered(campaign: Campaign, directory: Path, sequel: str) -> SimulationError:
    launch = campaign.uncovered[0].launch
    return SimulationError(
        f"{campaign.uncovered_share:.1%} of the workload is left uncovered: "
        f"no sample worked in {len(campaign.uncovered):,} of {campaign.plan.cluster_count:,} clusters.",
        hint=f"Launch {launch:,}: {campaign.failures[launch]}.\n"
        f"The logs are under {logs_directory(directory)}.{sequel}",
    )


def _summarise(campaign: Campaign, records: Mapping[str, Provenance], directory: Path) -> Simulation:
    cycles = {
        name: sum(sample.weight * record.cycles[sample.launch] for sample in campaign.plan.samples)
        for name, record in records.items()
    }
    sweeps = {
        name: Configuration(
            results_path(directory, name), total, total / (cycles[BASELINE] or 1), records[name]
        )
        for name, total in cycles.items()
    }
    baseline, runner = sweeps.pop(BASELINE), campaign.runner
    return Simulation(campaign.plan, baseline, sweeps, runner.simulated, runner.cached, campaign.failures)
