"""Change a plan after simulation has begun: replace a sample that failed, or add samples for accuracy."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from gcl_sampler.plans.interval import Z_95, sample_variances
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.gcl.cluster import Cluster, Pool, Stratum, grow_clusters
from gcl_sampler.sampling.gcl.draw import draw_samples
from gcl_sampler.sampling.gcl.sign import sign_launches
from gcl_sampler.sampling.gcl.weigh import weigh_samples
from gcl_sampler.sampling.method import GclSettings, SamplingSettings, members_by_group
from gcl_sampler.sampling.methods import plan_from_selection, sample_identity


def replace_sample(plan: Plan, table: LaunchTable, launch: int, failed: Collection[int] = ()) -> Plan | None:
    """The plan with another launch of the same cluster in this sample's place, or None if none is left."""
    old = plan.samples[plan.launches.index(launch)]
    is_free = ~np.isin(table.launches, [*plan.launches, *failed])
    candidates = np.flatnonzero((_labels(plan, table) == old.cluster) & is_free)
    if not len(candidates):
        return None
    random = np.random.default_rng([plan.seed, launch])
    if old.spread is None:
        samples = [sample for sample in plan.samples if sample is not old]
        samples.append(old.model_copy(update=sample_identity(table, int(random.choice(candidates)))))
        return plan.model_copy(update={"samples": tuple(sorted(samples, key=lambda sample: sample.launch))})
    clusters = _clusters(plan, table, set(plan.launches) - {launch}, {*failed, launch})
    clusters[old.cluster] = replace(clusters[old.cluster], samples=clusters[old.cluster].samples + 1)
    return _replanned(plan, table, clusters, draw_samples(clusters, random))


def drop_sample(plan: Plan, table: LaunchTable, launch: int) -> Plan | None:
    """The plan with this sample's weight on its cluster's other samples, or None if it has no others."""
    old = plan.samples[plan.launches.index(launch)]
    kept = [sample for sample in plan.samples if sample is not old]
    siblings = sum(sample.weight for sample in kept if sample.cluster == old.cluster)
    if not siblings:
        return None
    if old.spread is None:
        scale = {old.cluster: 1 + old.weight / siblings}
        samples = (one.model_copy(update={"weight": one.weight * scale.get(one.cluster, 1)}) for one in kept)
        return plan.model_copy(update={"samples": tuple(samples)})
    launches = sorted(sample.launch for sample in kept)
    return _replanned(plan, table, _clusters(plan, table, launches), table.rows(launches))


def refine(
    plan: Plan,
    table: LaunchTable,
    results: Results,
    failed: Collection[int] = (),
    costs: Floats | None = None,
    max_cycles: float = math.inf,
) -> Plan | None:
    """The plan with more samples where the results show most spread, as `add_samples` adds them.

    None means that the target is met, that the plan has a budget or no intervals, or that nothing is left.
    """
    if plan.outlook and plan.outlook.budget_cycles is not None:
        return None
    cycles = results.take(plan.launches)[CYCLES]
    total = float(cycles @ [sample.weight for sample in plan.samples])
    goal = (plan.sampling_target / 100 * total / Z_95) ** 2
    variances = sample_variances(plan.samples, cycles)
    return add_samples(plan, table, variances, goal=goal, max_cycles=max_cycles, costs=costs, failed=failed)


def add_samples(
    plan: Plan,
    table: LaunchTable,
    variances: Floats,
    *,
    goal: float = 0,
    max_cycles: float = math.inf,
    overhead_cycles: float = 0,
    costs: Floats | None = None,
    failed: Collection[int] = (),
) -> Plan | None:
    """The plan with all its samples and more, added where they remove most variance for their cost.

    `variances` is what each sample adds to the variance of some estimate, in any unit. Samples are added
    until the sum should fall to `goal`, as long as the new ones cost `max_cycles` at most. A launch costs
    `costs`, by default its predicted cycles, plus `overhead_cycles`. None means that nothing was added.
    """
    if any(sample.spread is None for sample in plan.samples) or variances.sum() <= goal:
        return None
    costs = (table.prediction.cycles if costs is None else costs) + overhead_cycles
    clusters = _clusters(plan, table, plan.launches, failed, costs)
    seen = np.bincount([sample.cluster for sample in plan.samples], variances, len(clusters))
    clusters = [
        replace(cluster, emphasis=variance / cluster.variance) if cluster.variance else cluster
        for cluster, variance in zip(clusters, seen, strict=True)
    ]
    # Results that have just shown the model to be wrong say little of how many samples will be enough.
    # So one call halves the standard error at most, and the next one sees the new results.
    goal = goal and max(goal, float(variances.sum()) / 4)
    clusters = grow_clusters(clusters, goal, sum(cluster.cost for cluster in clusters) + max_cycles)
    if sum(cluster.samples for cluster in clusters) == len(plan.samples):
        return None
    random = np.random.default_rng([plan.seed, len(plan.samples)])
    rows = draw_samples(clusters, random, costs[table.rows(plan.launches)].sum() + max_cycles)
    return _replanned(plan, table, clusters, rows)


def _labels(plan: Plan, table: LaunchTable) -> Integers:
    labels: Integers = np.array(plan.clusters)[table.launches - 1]
    return labels


def _clusters(
    plan: Plan,
    table: LaunchTable,
    taken: Collection[int],
    failed: Collection[int] = (),
    costs: Floats | None = None,
) -> list[Cluster]:
    """The plan's clusters, with the `taken` launches as their samples."""
    labels, settings = _labels(plan, table), GclSettings()
    signatures = sign_launches(table, settings, apart=labels)
    is_taken = np.isin(table.launches, list(taken))
    pool = replace(
        Pool.of(signatures, table.prediction.cycles if costs is None else costs, settings),
        taken=is_taken,
        usable=is_taken | ~np.isin(table.launches, list(failed)),
    )
    group_labels = labels[[rows[0] for rows in signatures.members]]
    strata = (Stratum(pool, groups) for groups in members_by_group(group_labels))
    return [Cluster(stratum, stratum.fewest_samples) for stratum in strata]


def _replanned(plan: Plan, table: LaunchTable, clusters: list[Cluster], rows: Integers) -> Plan:
    selection = weigh_samples(table, clusters, rows)
    settings = SamplingSettings(plan.seed, plan.target_error)
    revised = plan_from_selection(table, selection, plan.traces, plan.method, settings)
    outlook = None
    if plan.outlook and revised.outlook:
        # The new samples are taken to be primed and shortened like the earlier ones.
        changes = {
            "cycles": plan.outlook.cycles * plan.predicted_speedup / revised.predicted_speedup,
            "sampling_error": revised.outlook.sampling_error,
        }
        outlook = plan.outlook.model_copy(update=changes)
    return plan.with_samples_of(revised.model_copy(update={"outlook": outlook}))
