"""Our method: cluster by embedding, size and cache state, as finely as the target error needs."""

from dataclasses import replace

import numpy as np

from gcl_sampler.sampling.allocation import Allocation, allocate
from gcl_sampler.sampling.balance import balance_shares
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.interval import Z_95
from gcl_sampler.sampling.method import Selection, Settings, members_by_group
from gcl_sampler.sampling.signatures import Signatures, sign_launches
from gcl_sampler.sampling.stratum import Stratum
from gcl_sampler.sampling.table import Integers, LaunchTable
from gcl_sampler.sampling.weighing import weigh

# A launch may be drawn if it would add no more than this share to its cluster's variance.
_DRAW_TOLERANCE = 0.05
# How far the weighted samples may miss a total that the traces give, as a part of the target error.
_ALLOWED_IMBALANCE = 0.25
_BALANCING_ROUNDS = 6
_EMPHASIS = 2.0


def gcl(table: LaunchTable, settings: Settings) -> Selection:
    """Cycles come first. If that leaves other counters badly covered, they count for more next round."""
    signatures, shares = sign_launches(table), balance_shares(predicted_counts(table))
    for _ in range(_BALANCING_ROUNDS):
        selection = _select(table, signatures, settings)
        misses = np.abs(selection.weights @ shares[selection.rows] - shares.sum(axis=0))
        missed = misses > _ALLOWED_IMBALANCE * settings.target_error / 100
        if not missed.any():
            break
        signatures = replace(signatures, loads=signatures.loads * np.where(missed, _EMPHASIS, 1))
    return selection


def _select(table: LaunchTable, signatures: Signatures, settings: Settings) -> Selection:
    allocations = allocate(signatures, settings.target_error / 100 / Z_95)
    clusters = _clusters(signatures, allocations)
    random = np.random.default_rng(settings.seed)
    rows = []
    for allocation, members in zip(allocations, members_by_group(clusters), strict=True):
        extra = settings.unfamiliar is not None and bool(settings.unfamiliar[members].any())
        rows.append(draw(allocation.stratum, members, allocation.samples + extra, random))
    return weigh(table, signatures, clusters, np.concatenate(rows))


def _clusters(signatures: Signatures, allocations: list[Allocation]) -> Integers:
    group_clusters = np.zeros(len(signatures.counts), np.int64)
    for cluster, allocation in enumerate(allocations):
        group_clusters[allocation.stratum.groups] = cluster
    return group_clusters[signatures.group]


def draw(stratum: Stratum, members: Integers, count: int, random: np.random.Generator) -> Integers:
    """Up to `count` of these launches, at random among those near the stratum's centre."""
    groups, places = np.unique(stratum.signatures.group[members], return_inverse=True)
    penalties = stratum.penalties(groups)[places]
    good_enough = penalties.min() + _DRAW_TOLERANCE * (penalties.min() + stratum.noise_variance / count)
    return members[np.lexsort((random.random(len(members)), np.maximum(penalties, good_enough)))[:count]]
