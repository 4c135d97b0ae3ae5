"""Simulate workloads' samples until each has a result: replace those that fail, and add more on request.

All workloads and designs advance together, in rounds that share one queue. A workload's baseline decides its
plan. Its other designs run the same samples, so that sampling error cancels in their ratios, and replace only
those that fail on them. So no design's results depend on another design's failures.
"""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Executor

import numpy as np

from gcl_sampler.plans import Plan, Results
from gcl_sampler.plans.estimates import combined_margin
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling.revision import refine
from gcl_sampler.simulation.design_run import DesignRun, predicted_total
from gcl_sampler.simulation.runner import is_cached, run_orders
from gcl_sampler.support.console import notice

MAX_REFINEMENTS = 8
# Samples are predicted only roughly, so a plan that comes this near to the full run's cost may well pass it.
IN_ORDER_SHARE = 0.9
# Where the results' own margins take more of the target than this, meeting it would need too many samples.
_MOST_MARGIN_SHARE = 0.85

Workloads = Mapping[str, Mapping[str, DesignRun]]
"""By workload, and then by design."""
Grow = Callable[[Workloads], Mapping[str, Plan]]
"""Is shown the workloads that can take more samples, and returns larger plans for those that need them."""


def run_campaign(workloads: Workloads, executor: Callable[[], Executor], grow: Grow | None = None) -> None:
    """Give each run results for all its samples, except in clusters where no launch can be simulated."""
    first_plans = {name: runs[BASELINE].sampled for name, runs in workloads.items()}
    for runs in workloads.values():
        _choose_in_order(runs)
    _run_round(workloads, executor)
    for _ in range(MAX_REFINEMENTS):
        if grow is None or not _add_samples(workloads, grow):
            break
        _run_round(workloads, executor)
    for name, runs in workloads.items():
        if not runs[BASELINE].outcomes:
            # Substitutes that failed too are no reason to change the plan.
            runs[BASELINE].sampled = first_plans[name]
    _cover(_follow_baselines(workloads), executor)


def meet_target(workloads: Workloads) -> dict[str, Plan]:
    """A `Grow` that adds samples where a baseline's results show most spread, until its target is met."""
    grown = {}
    for name, runs in workloads.items():
        run = runs[BASELINE]
        results = Results.from_rows({launch: outcome.counters for launch, outcome in run.outcomes.items()})
        plan, costs = _with_real_margins(run), run.with_primers(run.table.prediction.cycles)
        if refined := refine(plan, run.table, results, run.failures.keys(), costs, run.headroom):
            notice(f"The interval is wider than ±{run.plan.target_error:g}%.")
            grown[name] = refined
    return grown


def _with_real_margins(run: DesignRun) -> Plan:
    """The plan, with the part of its target that shortening and priming really took set aside."""
    plan, outcomes = run.plan, run.outcomes
    margins = [sample.weight * outcomes[sample.launch].margins.get(CYCLES, 0) for sample in plan.samples]
    taken = 100 * combined_margin(np.array(margins)) / max(run.estimated_cycles, 1)
    is_reachable = taken < _MOST_MARGIN_SHARE * plan.target_error
    return plan.model_copy(update={"shrink_error": taken}) if is_reachable else plan


def _choose_in_order(runs: Mapping[str, DesignRun]) -> None:
    """Simulate every launch in order if that is asked for, or if the samples would save next to nothing."""
    baseline = runs[BASELINE]
    plan, settings = baseline.plan, baseline.design.settings
    latency = baseline.design.simulator.identity.launch_latency or 0
    sampled_cycles = sum(baseline.expected_costs(plan).values()) + latency * len(plan.samples)
    share = sampled_cycles / (predicted_total(plan.samples) + latency * len(baseline.table))
    # A timeout limits single samples, which one long process would not have.
    is_possible = baseline.source.has_every_launch and baseline.design.primed and settings.timeout is None
    is_cheaper = is_possible and share >= IN_ORDER_SHARE and not settings.shrink
    if is_cheaper and not settings.full and (order := baseline.next_order()) and is_cached(order):
        # `run` has grown the plan this far, and its samples are paid for.
        return
    if is_cheaper and not settings.full:
        notice(
            f"The samples{baseline.place} would cost about {share:.0%} of a full run, "
            "so every launch is simulated in order instead."
        )
    for run in runs.values():
        run.in_order = settings.full or is_cheaper


def _run_round(workloads: Workloads, executor: Callable[[], Executor]) -> None:
    """Simulate all new samples. Only the baselines replace failed ones, since the plans may still change."""
    baselines = [runs[BASELINE] for runs in workloads.values()]
    _run_untried([*baselines, *_follow_baselines(workloads)], executor)
    _cover(baselines, executor)
    _run_untried(_follow_baselines(workloads), executor)


def _follow_baselines(workloads: Workloads) -> list[DesignRun]:
    """Give the other designs their baseline's samples, and return those designs' runs."""
    followers = []
    for runs in workloads.values():
        baseline = runs[BASELINE]
        for run in runs.values():
            if run is not baseline and not baseline.refusal:
                run.sampled, run.in_order = baseline.sampled, run.in_order and baseline.in_order
                followers.append(run)
    return followers


def _run_untried(runs: Collection[DesignRun], executor: Callable[[], Executor]) -> bool:
    """Returns whether there was anything to run."""
    ordered = {order: run for run in runs if (order := run.next_order())}
    for order, delivery in run_orders(ordered, executor).items() if ordered else ():
        ordered[order].record(delivery)
    return bool(ordered)


def _cover(runs: Collection[DesignRun], executor: Callable[[], Executor]) -> None:
    """Replace failed samples until none is left to try, and then drop those that still have no result."""
    while True:
        for run in runs:
            run.replace_failed()
        if not _run_untried(runs, executor):
            break
    for run in runs:
        run.drop_failed()


def _add_samples(workloads: Workloads, grow: Grow) -> bool:
    """Returns whether any plan grew. None grows so far that it would cost more than a full run."""
    growing = {
        name: {design: run for design, run in runs.items() if not run.refusal}
        for name, runs in workloads.items()
        if _can_grow(runs[BASELINE])
    }
    grown = False
    for name, larger in (grow(growing) if growing else {}).items():
        baseline = workloads[name][BASELINE]
        larger = baseline.sampled.with_samples_of(larger)
        costs = baseline.expected_costs(larger)
        if sum(costs[launch] for launch in costs.keys() - baseline.attempts.keys()) > baseline.headroom:
            notice(f"No samples are added{baseline.place}: they would bring the cost above a full run's.")
            baseline.is_settled = True
            continue
        notice(f"Samples added{baseline.place}: {len(larger.samples) - len(baseline.sampled.samples):,}.")
        baseline.sampled, grown = larger, True
    return grown


def _can_grow(run: DesignRun) -> bool:
    return run.source.has_every_launch and not (run.in_order or run.is_settled or run.uncovered)
