"""Draw: choose each cluster's samples at random, so that together they reproduce the known totals.

A sample is usually drawn with probability proportional to

    chance_k / (1 + |miss|² / tolerance²) ^ balance_preference

where chance_k is `Stratum.chances`, and miss is how far all the samples, with launch k among them, would miss
the known totals. Since that depends on the other samples, each is drawn again a few times in turn, which is
Gibbs sampling. A sample that is a little large for its cluster is thereby offset by a small one elsewhere.

Those preferences rest on predictions. So each cluster has the probability `blind_share` of ignoring them, and
is then drawn in proportion to cycles alone. That gives every launch a real chance.
"""

import numpy as np

from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.sampling.gcl.cluster import Cluster

_DRAWS_WITHIN_BUDGET = 16


def draw_samples(
    clusters: list[Cluster], random: np.random.Generator, max_cost: float | None = None
) -> Integers:
    """The sampled rows, with any taken before. If every draw passes `max_cost`, the cheapest is kept."""
    pool = clusters[0].stratum.pool
    draws = []
    for _ in range(_DRAWS_WITHIN_BUDGET):
        rows = _balanced_draw(clusters, random)
        draws.append((float(pool.costs[pool.signatures.group[rows]].sum()), rows))
        if max_cost is None or draws[-1][0] <= max_cost or len(rows) == len(pool.usable):
            break
    return min(draws, key=lambda draw: draw[0])[1]


def _balanced_draw(clusters: list[Cluster], random: np.random.Generator) -> Integers:
    pool = clusters[0].stratum.pool
    urns = [_Urn(cluster, random) for cluster in clusters]
    miss = np.sum([urn.miss for urn in urns], axis=0)
    tolerance = pool.settings.balance_tolerance * np.sqrt(sum(urn.variance for urn in urns))
    for _ in range(pool.settings.balancing_rounds if tolerance else 0):
        for urn in urns:
            miss = urn.draw_again(miss, tolerance)
    return np.sort(np.concatenate([urn.rows[urn.drawn] for urn in urns]))


class _Urn:
    """One cluster's launches. To draw by chances, it takes the largest of log chance + Gumbel noise."""

    def __init__(self, cluster: Cluster, random: np.random.Generator) -> None:
        stratum, pool = cluster.stratum, cluster.stratum.pool
        self.rows, self._places = stratum.members
        self.variance = stratum.variance(cluster.samples)
        self._random, self._taken = random, pool.taken[self.rows]
        self._preference = pool.settings.balance_preference
        is_blind = random.random() < pool.settings.blind_share
        chances = (stratum.parts if is_blind else stratum.chances) / pool.signatures.counts[stratum.groups]
        self._log_chances = np.where(pool.usable[self.rows], np.log(chances)[self._places], -np.inf)
        scores = np.where(self._taken, np.inf, self._log_chances + random.gumbel(size=len(self.rows)))
        self.drawn = np.argsort(-scores)[: cluster.samples]
        # What a sample from each group adds to the miss. A cluster that is taken whole misses nothing.
        self._misses = stratum.load_offsets * (
            stratum.share / cluster.samples * (cluster.samples < stratum.size)
        )
        self._has_choice = not is_blind and len(stratum.groups) > 1 and cluster.samples < stratum.most_samples

    @property
    def miss(self) -> Floats:
        miss: Floats = self._misses[self._places[self.drawn]].sum(axis=0)
        return miss

    def draw_again(self, miss: Floats, tolerance: float) -> Floats:
        """Draw each new sample again, given the `miss` of all samples. Returns the miss after that."""
        for slot in np.flatnonzero(~self._taken[self.drawn] & self._has_choice):
            others = miss - self._misses[self._places[self.drawn[slot]]]
            penalties = self._preference * np.log1p(
                np.square((others + self._misses) / tolerance).sum(axis=1)
            )
            scores = self._log_chances - penalties[self._places] + self._random.gumbel(size=len(self.rows))
            scores[np.delete(self.drawn, slot)] = -np.inf
            self.drawn[slot] = scores.argmax()
            miss = others + self._misses[self._places[self.drawn[slot]]]
        return miss
