"""Choose the clusters, and the samples in each, that meet a variance for the fewest simulated cycles.

A tree of splits is grown past the target, and then pruned at the one price for a simulated cycle at which
the target is just met. Growing past it finds splits that pay only together with later ones.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.sampling.signatures import Signatures
from gcl_sampler.sampling.stratum import Stratum

# Reading the traces takes about this share of a full simulation's time, so samples that cost less are all but
# free. They are spent on accuracy past the target, down to this part of the target error.
FREE_SHARE = 1 / 420
BEST_ERROR = 0.2
# A plan that simulates more than this saves too little to take risks for, and goes that far too.
POOR_SHARE = 2 / 3
_OVERGROWTH = 0.03  # of the allowed variance
_PRICE_STEPS = 20


@dataclass(frozen=True)
class Allocation:
    stratum: Stratum
    samples: int


class _Pruned(NamedTuple):
    nodes: Integers
    samples: Integers
    variance: float
    cycles: float


@dataclass(frozen=True, eq=False)
class _Tree:
    """Node 0 is the root, and a node's second child follows its first. Variances are absolute."""

    strata: list[Stratum]
    first_child: Integers  # 0 for a leaf
    levels: list[Integers]  # the inner nodes, by depth
    penalty: Floats
    noise: Floats
    count: Integers
    sample_cycles: Floats

    def prune(self, price: float) -> _Pruned:
        """The nodes and sample counts that minimise variance + price × cycles."""
        # One more sample pays while n × (n + 1) is below this.
        worth = self.noise / (price * self.sample_cycles)
        samples = np.clip(np.ceil(np.sqrt(worth + 0.25) - 0.5), 1, self.count).astype(np.int64)
        variance = np.where(
            samples < self.count, self.penalty + self.noise * (1 / samples - 1 / self.count), 0
        )
        best = variance + price * samples * self.sample_cycles
        splits = np.zeros(len(best), bool)
        for nodes in reversed(self.levels):
            apart = best[self.first_child[nodes]] + best[self.first_child[nodes] + 1]
            splits[nodes] = apart <= best[nodes]
            best[nodes] = np.minimum(best[nodes], apart)
        reached = np.arange(len(best)) == 0
        for nodes in self.levels:
            children = self.first_child[nodes[reached[nodes] & splits[nodes]]]
            reached[children] = reached[children + 1] = True
        kept = np.flatnonzero(reached & ~splits)
        cycles = float(samples[kept] @ self.sample_cycles[kept])
        return _Pruned(kept, samples[kept], float(variance[kept].sum()), cycles)

    def prices_around(self, is_below: Callable[[_Pruned], bool]) -> tuple[float, float]:
        """Two close prices, of which only the lower leaves a tree that satisfies `is_below`."""
        low, high = np.log(self.strata[0].mass) + np.array([-60, 5])
        for _ in range(_PRICE_STEPS):
            middle = (low + high) / 2
            low, high = (middle, high) if is_below(self.prune(np.exp(middle))) else (low, middle)
        return float(np.exp(low)), float(np.exp(high))


def _grow(signatures: Signatures, allowed_variance: float) -> _Tree:
    strata: list[Stratum] = []
    depths: list[int] = []
    waiting: list[tuple[float, int]] = []

    def add(stratum: Stratum, depth: int) -> float:
        penalty = stratum.mass**2 * stratum.penalty
        if len(stratum.groups) > 1:
            heapq.heappush(waiting, (-penalty / stratum.sample_cycles, len(strata)))
        strata.append(stratum)
        depths.append(depth)
        return penalty

    first_children = {}
    penalty = add(Stratum(signatures, np.arange(len(signatures.counts))), 0)
    while waiting and penalty > _OVERGROWTH * allowed_variance:
        node = heapq.heappop(waiting)[1]
        first_children[node] = len(strata)
        penalty -= strata[node].mass ** 2 * strata[node].penalty
        penalty += sum(add(half, depths[node] + 1) for half in strata[node].split())

    first_child = np.array([first_children.get(node, 0) for node in range(len(strata))])
    inner_depths = np.where(first_child > 0, depths, -1)
    squared_masses = np.square([stratum.mass for stratum in strata])
    return _Tree(
        strata=strata,
        first_child=first_child,
        levels=[np.flatnonzero(inner_depths == depth) for depth in range(max(depths))],
        penalty=squared_masses * [stratum.penalty for stratum in strata],
        noise=squared_masses * [stratum.noise_variance for stratum in strata],
        count=np.array([stratum.count for stratum in strata]),
        sample_cycles=np.array([stratum.sample_cycles for stratum in strata]),
    )


def allocate(signatures: Signatures, relative_error: float) -> list[Allocation]:
    """The cheapest clusters found whose estimate has at most this relative standard error."""
    total = float(signatures.masses.sum())
    allowed_variance = (relative_error * total) ** 2
    tree = _grow(signatures, allowed_variance)
    needed = tree.prices_around(lambda pruned: pruned.variance <= allowed_variance)[0]
    best = tree.prices_around(lambda pruned: pruned.variance <= allowed_variance * BEST_ERROR**2)[0]
    free = tree.prices_around(lambda pruned: pruned.cycles > FREE_SHARE * total)[1]
    gains_little = tree.prune(needed).cycles > POOR_SHARE * total
    nodes, samples, *_ = tree.prune(best if gains_little else min(needed, max(free, best)))
    allocations = [
        Allocation(tree.strata[node], int(count)) for node, count in zip(nodes, samples, strict=True)
    ]
    return sorted(allocations, key=lambda allocation: int(allocation.stratum.groups[0]))
