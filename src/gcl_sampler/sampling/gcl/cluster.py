"""Cluster: find the cheapest clusters, and numbers of samples in them, that meet the target error.

A cluster holds the share M of the predicted cycles, and launch j the share a_j of the cluster's. If launch k
stands for it, the estimate's relative error is M (e_k - Σ a_j e_j). With g as `Signatures.gap_variances`,
and n samples like k, the variance of that is M² (misfit_k + scatter_k), where

    misfit_k  = Σ_j a_j g(k, j) - ½ Σ_ij a_i a_j g(i, j)
    scatter_k = noise_k (1 / n - 2 a_k) + Σ_j a_j² noise_j

All launches start in one cluster. Each step adds one sample where that removes most variance for its cost:
either by halving a cluster with weighted K-Means, or by drawing once more in it.
"""

import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.interval import Z_95
from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.sampling.gcl.sign import Signatures
from gcl_sampler.sampling.method import GclSettings, SamplingSettings

# Sums over a cluster's launches go over this many of its groups at most, which keeps the work linear.
_MAX_SUMMED_GROUPS = 96
_GROUPS_PER_BATCH = 4096
# Among so few groups K-Means seldom improves on its start, and a small workload is spared the seconds that
# scikit-learn takes to import.
_MAX_UNREFINED_GROUPS = 1024
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Pool:
    """The launches to draw from. In a revision some are `taken` already, and some are not `usable`."""

    signatures: Signatures
    settings: GclSettings
    costs: Floats  # [groups]: of simulating one launch as a sample
    total_emphasis: Floats  # [known totals]: how much of a miss in each counts as error
    taken: NDArray[np.bool_]  # [launches]
    usable: NDArray[np.bool_]  # [launches]

    @classmethod
    def of(cls, signatures: Signatures, launch_costs: Floats, settings: GclSettings) -> "Pool":
        costs = np.bincount(signatures.group, launch_costs) / signatures.counts
        nobody = np.zeros(len(launch_costs), bool)
        emphasis = np.full(signatures.loads.shape[1], settings.imbalance_left)
        return cls(signatures, settings, costs, emphasis, nobody, ~nobody)

    @cached_property
    def sample_limits(self) -> Integers:
        """[groups, 2]: the fewest and the most samples that each group can have."""
        counts = [np.bincount(self.signatures.group, marked) for marked in (self.taken, self.usable)]
        return np.column_stack(counts).astype(np.int64)


class Stratum:
    """A set of signature groups, and how well a launch of each would stand for all of them."""

    def __init__(self, pool: Pool, groups: Integers) -> None:
        signatures = pool.signatures
        self.pool, self.groups = pool, groups
        self.share = float(signatures.shares[groups].sum())
        self.size = int(signatures.counts[groups].sum())
        self.fewest_samples, self.most_samples = map(int, pool.sample_limits[groups].sum(axis=0))
        self.parts = signatures.shares[groups] / self.share
        self._launch_parts = self.parts / signatures.counts[groups]
        self._noise = signatures.noise[groups]

        places, parts = _representatives(self.parts, _MAX_SUMMED_GROUPS)
        batches = np.array_split(groups, 1 + len(groups) // _GROUPS_PER_BATCH)
        gaps = np.concatenate([signatures.gap_variances(batch, groups[places]) @ parts for batch in batches])
        self.misfits = np.maximum(gaps - gaps[places] @ parts / 2, 0)
        # The draw and the weights repair most of a miss in the known totals. The rest counts as error.
        imbalances = np.square(pool.total_emphasis * self.load_offsets).sum(axis=1)
        self._penalties = self.misfits + imbalances

        # A launch's chance grows with its cycles, and falls with its cost and with the variance it leaves.
        variances = self._penalties + self.scatter(1) + _TINY
        value = self._launch_parts / pool.costs[groups]
        chances = self.parts * value * (variances.min() / variances) ** pool.settings.centre_preference
        self.chances: Floats = chances / chances.sum()
        self.sample_cost = float(self.chances @ pool.costs[groups])
        self.penalty = self.share**2 * float(self.chances @ self._penalties)

    @property
    def load_offsets(self) -> Floats:
        """[groups, known totals]: by how much each group's load differs from the stratum's."""
        loads = self.pool.signatures.loads[self.groups]
        offsets: Floats = loads - self.parts @ loads
        return offsets

    def scatter(self, samples: int) -> Floats:
        own = (self.parts * self._launch_parts) @ self._noise
        scatter: Floats = np.maximum(self._noise * (1 / samples - 2 * self._launch_parts) + own, 0)
        return scatter

    def variance(self, samples: int) -> float:
        """What the stratum adds to the variance of the total's relative error, on average over draws."""
        if samples >= self.size:
            return 0.0
        return self.penalty + self.share**2 * float(self.chances @ self.scatter(samples))

    @cached_property
    def halves(self) -> tuple["Stratum", ...]:
        """Two strata that are each more alike, or none if that cannot be."""
        signatures = self.pool.signatures
        loads = self.pool.total_emphasis * self.load_offsets
        second = _two_means(np.hstack([signatures.points[self.groups], loads]), self.parts)
        if second.all() or not second.any():
            return ()
        halves = Stratum(self.pool, self.groups[~second]), Stratum(self.pool, self.groups[second])
        return halves if all(half.most_samples for half in halves) else ()

    @cached_property
    def members(self) -> tuple[Integers, Integers]:
        """The row of each launch, and its group's place in `groups`."""
        signatures = self.pool.signatures
        rows = np.concatenate([signatures.members[group] for group in self.groups])
        return rows, np.repeat(np.arange(len(self.groups)), signatures.counts[self.groups])


@dataclass(frozen=True, eq=False)
class Cluster:
    """A stratum and its number of samples. `emphasis` multiplies its variance, where results show more."""

    stratum: Stratum
    samples: int = 1
    emphasis: float = 1.0

    @cached_property
    def variance(self) -> float:
        return self.emphasis * self.stratum.variance(self.samples)

    @property
    def cost(self) -> float:
        return self.samples * self.stratum.sample_cost


def cluster_launches(pool: Pool, settings: SamplingSettings, every_launch_cost: float) -> list[Cluster]:
    """The clusters that meet the target error most cheaply, or that leave least error within the budget."""
    everything = Stratum(pool, np.arange(len(pool.costs)))
    clusters, budget = [Cluster(everything)], settings.max_cycles
    if budget is None:
        allowed = (settings.target_error / 100 / Z_95) ** 2
        clusters = grow_clusters(clusters, allowed, every_launch_cost, overshoot=True)
        least = allowed * settings.gcl.free_error**2
        clusters = grow_clusters(clusters, least, settings.gcl.free_share * every_launch_cost)
    elif budget < every_launch_cost:
        clusters = grow_clusters(clusters, 0, budget)
    # Launches in order need no primers, so it can cost less to take them all than to take most.
    if max(budget or 0, sum(cluster.cost for cluster in clusters)) >= every_launch_cost:
        return [replace(cluster, samples=cluster.stratum.size) for cluster in clusters]
    return clusters


def grow_clusters(
    clusters: Iterable[Cluster], allowed_variance: float, max_cost: float, overshoot: bool = False
) -> list[Cluster]:
    """Add samples, the most useful first, until the variance is allowed or the cost reaches `max_cost`.

    With `overshoot` the last sample may pass that cost. Otherwise samples that would pass it are left out.
    """
    clusters = list(clusters)
    variance, cost = sum(one.variance for one in clusters), sum(one.cost for one in clusters)
    if variance <= allowed_variance or cost >= max_cost:
        return clusters
    waiting: list[tuple[float, int, Cluster, list[Cluster]]] = []
    finished, arrivals = [], itertools.count()

    def consider(cluster: Cluster) -> None:
        if cluster.variance > 0 and cluster.samples < cluster.stratum.most_samples:
            worth, successors = _best_step(cluster)
            heapq.heappush(waiting, (-worth, next(arrivals), cluster, successors))
        else:
            finished.append(cluster)

    for cluster in clusters:
        consider(cluster)
    while waiting and variance > allowed_variance and cost < max_cost:
        *_, cluster, successors = heapq.heappop(waiting)
        added_cost = sum(one.cost for one in successors) - cluster.cost
        if cost + added_cost > max_cost and not overshoot:
            finished.append(cluster)
            continue
        variance += sum(one.variance for one in successors) - cluster.variance
        cost += added_cost
        for successor in successors:
            consider(successor)
    return sorted([*finished, *(entry[2] for entry in waiting)], key=lambda one: int(one.stratum.groups[0]))


def with_extra_samples(clusters: list[Cluster], marked: NDArray[np.bool_]) -> list[Cluster]:
    """One more sample in each cluster that has a marked launch."""
    return [
        replace(one, samples=min(one.samples + bool(marked[one.stratum.members[0]].any()), one.stratum.size))
        for one in clusters
    ]


def _best_step(cluster: Cluster) -> tuple[float, list[Cluster]]:
    """What the cluster becomes with one more sample, and the variance that this removes for each cycle."""
    stratum, samples = cluster.stratum, cluster.samples + 1
    again = replace(cluster, samples=samples)
    best = (cluster.variance - again.variance) / stratum.sample_cost, [again]
    if stratum.halves:
        first, second = stratum.halves
        fewest = max(1, first.fewest_samples, samples - second.most_samples)
        most = min(first.most_samples, samples - max(1, second.fewest_samples))
        count = min(max(round(samples * first.share / stratum.share), fewest), most)
        parts = [Cluster(first, count, cluster.emphasis), Cluster(second, samples - count, cluster.emphasis)]
        # A split may pay only together with later ones, so it is credited with half the misfit at least.
        gain = max(
            cluster.variance - sum(part.variance for part in parts), cluster.emphasis * stratum.penalty / 2
        )
        added_cost = max(
            sum(part.cost for part in parts) - cluster.cost, min(half.sample_cost for half in stratum.halves)
        )
        if gain / added_cost >= best[0]:
            best = gain / added_cost, parts
    return best


def _representatives(parts: Floats, limit: int) -> tuple[Integers, Floats]:
    """At most `limit` places, spread evenly through the cycles, and the part that each stands for."""
    if len(parts) <= limit:
        return np.arange(len(parts)), parts
    marks = (np.arange(limit) + 0.5) / limit
    places, hits = np.unique(np.searchsorted(np.cumsum(parts), marks), return_counts=True)
    return places, hits / limit


def _two_means(points: Floats, parts: Floats) -> NDArray[np.bool_]:
    """Which points fall into the second of two clusters, by K-Means weighted by cycles.

    It starts from the best cut across the main axis, so it needs no seed and only one try.
    """
    points = points - parts @ points
    positions = points @ np.linalg.eigh((points.T * parts) @ points)[1][:, -1]
    if np.ptp(positions) < _TINY:
        return np.zeros(len(points), bool)
    order = np.argsort(positions, kind="stable")
    before, moments = np.cumsum(parts[order])[:-1], np.cumsum((parts * positions)[order])[:-1]
    cut = np.argmax(moments**2 / np.maximum(before * (1 - before), _TINY))
    second: NDArray[np.bool_] = positions > positions[order[cut]]
    if len(points) <= _MAX_UNREFINED_GROUPS or not second.any():
        return second
    from sklearn.cluster import KMeans

    starts = np.array([np.average(points[side], axis=0, weights=parts[side]) for side in (~second, second)])
    return np.asarray(KMeans(2, init=starts, n_init=1).fit(points, sample_weight=parts).labels_ > 0)
