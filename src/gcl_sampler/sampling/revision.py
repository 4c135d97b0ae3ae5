"""Change a plan after simulation has begun: replace a sample that failed, or add samples for accuracy."""

from collections.abc import Collection

import numpy as np

from gcl_sampler.plans.interval import Z_95, sample_variances
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.plans.table import Integers, LaunchTable
from gcl_sampler.sampling.gcl import draw
from gcl_sampler.sampling.method import Selection, Settings, members_by_group
from gcl_sampler.sampling.methods import plan_from_selection, sample_identity
from gcl_sampler.sampling.signatures import sign_launches
from gcl_sampler.sampling.weighing import strata_of, weigh

# Doubling a cluster's samples is taken to remove this much of its variance.
_EXPECTED_GAIN = 0.5


def _replanned(plan: Plan, table: LaunchTable, selection: Selection) -> Plan:
    return plan_from_selection(
        table, selection, plan.traces, plan.method, Settings(plan.seed, plan.target_error)
    )


def _clusters(plan: Plan, table: LaunchTable) -> Integers:
    clusters: Integers = np.array(plan.clusters)[table.launches - 1]
    return clusters


def replace_sample(plan: Plan, table: LaunchTable, launch: int, failed: Collection[int] = ()) -> Plan | None:
    """The plan with another launch of the same cluster in this sample's place, or None if none is left."""
    old = plan.samples[plan.launches.index(launch)]
    clusters = _clusters(plan, table)
    candidates = np.flatnonzero(
        (clusters == old.cluster) & ~np.isin(table.launches, [*plan.launches, *failed])
    )
    if not len(candidates):
        return None
    random = np.random.default_rng([plan.seed, launch])
    if old.spread is None:
        samples = [sample for sample in plan.samples if sample is not old]
        samples.append(old.model_copy(update=sample_identity(table, int(random.choice(candidates)))))
        return plan.model_copy(update={"samples": tuple(sorted(samples, key=lambda sample: sample.launch))})
    signatures = sign_launches(table)
    substitute = draw(strata_of(signatures, clusters)[old.cluster], candidates, 1, random)
    kept = table.rows([other for other in plan.launches if other != launch])
    return _replanned(plan, table, weigh(table, signatures, clusters, np.concatenate([kept, substitute])))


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
    rows = table.rows([sample.launch for sample in kept])
    return _replanned(plan, table, weigh(table, sign_launches(table), _clusters(plan, table), rows))


def refine(plan: Plan, table: LaunchTable, results: Results, failed: Collection[int] = ()) -> Plan | None:
    """The plan with more samples where the results show most spread, keeping all the present ones.

    None means that the target error is met, that the method has no intervals, or that nothing is left to add.
    """
    if any(sample.spread is None for sample in plan.samples):
        return None
    cycles = results.take(plan.launches)[CYCLES]
    total = cycles @ [sample.weight for sample in plan.samples]
    variances = sample_variances(plan.samples, cycles)
    excess = variances.sum() - (plan.target_error / 100 * total / Z_95) ** 2
    if excess <= 0:
        return None

    signatures, clusters, rows = sign_launches(table), _clusters(plan, table), table.rows(plan.launches)
    strata, members = strata_of(signatures, clusters), members_by_group(clusters)
    cluster_variances = np.bincount(clusters[rows], variances, len(strata))
    cluster_cycles = np.bincount(clusters[rows], cycles, len(strata))
    sampled = np.isin(np.arange(len(table)), rows)
    available = ~sampled & ~np.isin(table.launches, list(failed))
    random = np.random.default_rng([plan.seed, len(rows)])
    for cluster in np.argsort(-cluster_variances / np.maximum(cluster_cycles, 1), kind="stable"):
        if excess <= 0 or cluster_variances[cluster] == 0:
            break
        stratum = strata[cluster]
        halves = stratum.split() if len(stratum.groups) > 1 else ()
        parts = [
            members[cluster][np.isin(signatures.group[members[cluster]], half.groups)] for half in halves
        ]
        lacking = [(half, part) for half, part in zip(halves, parts, strict=True) if not sampled[part].any()]
        # A mixed cluster is split if one half has no sample yet; otherwise its samples double.
        if lacking and available[lacking[0][1]].any():
            (stratum, candidates), count = lacking[0], 1
            clusters[candidates] = clusters.max() + 1
        else:
            candidates, count = members[cluster], int(sampled[members[cluster]].sum())
        if available[candidates].any():
            sampled[draw(stratum, candidates[available[candidates]], count, random)] = True
            excess -= _EXPECTED_GAIN * cluster_variances[cluster]
    if sampled.sum() == len(rows):
        return None
    return _replanned(plan, table, weigh(table, signatures, clusters, np.flatnonzero(sampled)))
