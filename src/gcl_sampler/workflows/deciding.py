"""Add samples where the interval cannot yet say whether a design is faster or slower than the baseline."""

from collections.abc import Iterable, Mapping

import numpy as np

from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.interval import Z_95
from gcl_sampler.plans.paired import lasting_margin, paired_ratio, paired_variances
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.table import Floats
from gcl_sampler.plans.verdicts import NEGLIGIBLE_CHANGE, Verdict, judge
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.sampling.revision import add_samples
from gcl_sampler.simulation.campaign import Workloads, meet_target
from gcl_sampler.simulation.design_run import DesignRun
from gcl_sampler.simulation.designs import Design
from gcl_sampler.support.console import notice
from gcl_sampler.workflows.budgeting import without_overhead
from gcl_sampler.workflows.planning import plan_table

# A change of exactly nothing can never be decided, so the cost stays within this many times the first plan's.
MAX_COST_FACTOR = 3
# Aiming at an interval that just excludes 1 would fail half of the time.
_AIM = 0.6


def decide_changes(workloads: Workloads) -> dict[str, Plan]:
    """A `Grow` that adds samples in the clusters that respond to undecided designs."""
    return {name: larger for name, runs in workloads.items() if (larger := _larger_plan(runs))}


def meet_target_and_decide(workloads: Workloads) -> dict[str, Plan]:
    """A `Grow` that first makes the baseline's own interval as narrow as its plan asks."""
    grown = meet_target(workloads)
    return grown | decide_changes({name: runs for name, runs in workloads.items() if name not in grown})


def replan(
    plan: Plan,
    table: LaunchTable,
    design: Design,
    max_cycles: float | None = None,
    overhead_cycles: float = 0,
) -> Plan:
    """The plan as it was first made, or as it would be made under a cap on its cost."""
    settings = SamplingSettings(
        plan.seed, plan.target_error, max_cycles=max_cycles, overhead_cycles=overhead_cycles
    )
    made = plan_table(table, plan.traces, plan.method, settings, shrink=design.settings.shrink is not False)
    made = without_overhead(made, overhead_cycles)
    return plan.with_samples_of(made).model_copy(update={"shrink_error": made.shrink_error})


def comparable_runs(runs: Mapping[str, DesignRun]) -> dict[str, DesignRun]:
    """The other designs that have a result for each of the baseline's samples."""
    samples = runs[BASELINE].plan.samples
    others = ((name, run) for name, run in runs.items() if name != BASELINE)
    return {name: run for name, run in others if run.plan.samples == samples and not run.uncovered}


def _larger_plan(runs: Mapping[str, DesignRun]) -> Plan | None:
    baseline = runs[BASELINE]
    plan = baseline.plan
    if plan.outlook is None or plan.outlook.budget_cycles is not None:
        return None
    undecided = dict(_undecided(comparable_runs(runs), baseline))
    if not undecided:
        return None
    first = replan(plan, baseline.table, baseline.design).outlook or plan.outlook
    room = min(MAX_COST_FACTOR * first.cycles - plan.outlook.cycles, plan.outlook.cycles)
    if room < first.cycles / 4:
        return None
    variances = np.mean(list(undecided.values()), axis=0)
    larger = add_samples(
        plan, baseline.table, variances, goal=1, max_cycles=room, failed=baseline.failures.keys()
    )
    if larger:
        notice(f"It is undecided{baseline.place} whether these are faster or slower: {', '.join(undecided)}.")
    return larger


def _undecided(runs: Mapping[str, DesignRun], baseline: DesignRun) -> Iterable[tuple[str, Floats]]:
    """Each design that more samples could decide, with its samples' variances in units of the goal."""
    for name, run in runs.items():
        ours, theirs = run.sample_results, baseline.sample_results
        if (cycles := paired_ratio(ours, theirs)) is None or cycles.low is None:
            continue
        own_clock, other_clock = (one.design.simulator.identity.clock_mhz for one in (run, baseline))
        time = cycles.times(other_clock / own_clock if own_clock and other_clock else 1)
        change = max(abs(time.ratio - 1), NEGLIGIBLE_CHANGE)
        if judge(time) == Verdict.UNDECIDED and lasting_margin(ours, theirs) < change:
            deviation = _AIM * change / Z_95
            yield name, paired_variances(ours, theirs) / deviation**2
