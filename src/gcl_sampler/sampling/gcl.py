"""Our method: cluster by embedding, size and cache state, as finely as the target error needs."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from gcl_sampler.plans.interval import Z_95
from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.allocation import Allocation, allocate
from gcl_sampler.sampling.balance import balance_shares
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.method import Selection, Settings, members_by_group
from gcl_sampler.sampling.signatures import Signatures, sign_launches
from gcl_sampler.sampling.stratum import Stratum
from gcl_sampler.sampling.weighing import weigh

# A launch may be drawn if it would add no more than this share to its cluster's variance.
_DRAW_TOLERANCE = 0.05
# How far the weighted samples may miss a total that the traces give, as a part of the target error.
_ALLOWED_IMBALANCE = 0.25
_BALANCING_ROUNDS = 6
# Each round grows the tree anew. This many samples balance the totals well without a second one, and whether
# it ran would decide the time more than the number of launches does.
_MAX_REBALANCED_SAMPLES = 1000
_EMPHASIS = 2.0


class _Clusterings:
    """What does not depend on the seed. It is kept while the table lives, since scoring tries many seeds."""

    def __init__(self, table: LaunchTable) -> None:
        self.signatures = sign_launches(table)
        self.shares = balance_shares(predicted_counts(table))
        self._known: dict[tuple[float, ...], list[Allocation]] = {}

    def allocations(self, target_error: float, emphasis: Floats) -> list[Allocation]:
        if (key := (target_error, *emphasis)) not in self._known:
            signatures = replace(self.signatures, loads=self.signatures.loads * emphasis)
            self._known[key] = allocate(signatures, target_error / 100 / Z_95)
        return self._known[key]


_CLUSTERINGS: WeakKeyDictionary[LaunchTable, _Clusterings] = WeakKeyDictionary()


def gcl(table: LaunchTable, settings: Settings) -> Selection:
    """Cycles come first. If that leaves other counters badly covered, they count for more next round."""
    known = _CLUSTERINGS.get(table) or _CLUSTERINGS.setdefault(table, _Clusterings(table))
    emphasis = np.ones(known.shares.shape[1])
    for _ in range(_BALANCING_ROUNDS):
        selection = _select(
            table, known.signatures, known.allocations(settings.target_error, emphasis), settings
        )
        misses = np.abs(selection.weights @ known.shares[selection.rows] - known.shares.sum(axis=0))
        missed = misses > _ALLOWED_IMBALANCE * settings.target_error / 100
        if not missed.any() or len(selection.rows) > _MAX_REBALANCED_SAMPLES:
            break
        emphasis[missed] *= _EMPHASIS
    return selection


def _select(
    table: LaunchTable, signatures: Signatures, allocations: list[Allocation], settings: Settings
) -> Selection:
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
