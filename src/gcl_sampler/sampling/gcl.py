"""Our method: cluster by embedding, size and cache state, as finely as the target error needs."""

import numpy as np

from gcl_sampler.sampling.allocation import Allocation, allocate
from gcl_sampler.sampling.interval import Z_95
from gcl_sampler.sampling.method import Selection, Settings, members_by_group
from gcl_sampler.sampling.signatures import Signatures, sign_launches
from gcl_sampler.sampling.stratum import Stratum
from gcl_sampler.sampling.table import Integers, LaunchTable
from gcl_sampler.sampling.weighing import weigh

# A launch may be drawn if it would add no more than this share to its cluster's variance.
_DRAW_TOLERANCE = 0.15


def gcl(table: LaunchTable, settings: Settings) -> Selection:
    signatures = sign_launches(table)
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
    misfits = stratum.misfits(groups)[places]
    good_enough = misfits.min() + _DRAW_TOLERANCE * (misfits.min() + stratum.noise_variance / count)
    return members[np.lexsort((random.random(len(members)), np.maximum(misfits, good_enough)))[:count]]
