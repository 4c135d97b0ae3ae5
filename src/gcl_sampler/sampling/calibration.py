"""Move weight between the samples of mixed clusters, where that lowers the expected error.

This is kriging with soft constraints: a launch between two samples is counted partly by each, and the
weights also reproduce the totals that the traces give. Clusters of identical launches keep whole weights.
"""

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.sampling.signatures import Signatures, gap_variances, mean_gap_variances

_MAX_CHANGE = 0.5  # of a weight
_CYCLES_IMPORTANCE = 30.0
_RIDGE = 1e-6
# Clusters are calibrated among their nearest in cycles, so many at a time, which keeps the work linear.
_CLUSTERS_TOGETHER = 128


def calibrate(
    signatures: Signatures,
    shares: Floats,
    clusters: Integers,
    rows: Integers,
    weights: Floats,
    free: NDArray[np.bool_],
) -> Floats:
    """`shares` and `clusters` have a row for each launch, and `weights` and `free` one for each sample."""
    sampled = np.unique(clusters[rows])
    mean_cycles = np.bincount(clusters, signatures.cycles)[sampled] / np.bincount(clusters)[sampled]
    parts = np.full(clusters.max() + 1, -1)
    count = -(-len(sampled) // _CLUSTERS_TOGETHER)
    parts[sampled[np.argsort(mean_cycles, kind="stable")]] = np.arange(len(sampled)) * count // len(sampled)
    launch_parts, weights = parts[clusters], weights.copy()
    for part in np.unique(launch_parts[rows[free]]):
        own = launch_parts[rows] == part
        weights[own] *= _factors(signatures, shares, launch_parts == part, rows[own], weights[own], free[own])
    return weights


def _factors(
    signatures: Signatures,
    shares: Floats,
    members: NDArray[np.bool_],
    rows: Integers,
    weights: Floats,
    free: NDArray[np.bool_],
) -> Floats:
    """Minimise the variance of the estimated cycles plus the squared misses of the known totals."""
    cycles = signatures.cycles / signatures.cycles.sum()
    carried, moving = weights * cycles[rows], rows[free]
    groups, places = np.unique(signatures.group[members], return_inverse=True)
    masses = np.asarray(np.bincount(places, cycles[members]), float)
    ours, everyone = signatures.points[signatures.group[moving]], signatures.points[signatures.group[rows]]
    noise = np.square(signatures.noise[signatures.group[moving]])

    gaps = gap_variances(ours, everyone)
    curvature = np.diag(noise + _RIDGE) - gaps[:, free] / 2
    slope = (mean_gap_variances(ours, signatures.points[groups], masses) - gaps @ carried) / 2
    slope += noise * (carried[free] - cycles[moving])

    loads = np.column_stack([shares[moving] / cycles[moving, None], np.full(len(moving), _CYCLES_IMPORTANCE)])
    misses = np.append(weights @ shares[rows] - shares[members].sum(axis=0), 0)
    factors = np.ones(len(rows))
    factors[free] += _bounded_step(curvature + loads @ loads.T, slope + loads @ misses, carried[free])
    return factors


def _bounded_step(curvature: Floats, slope: Floats, sizes: Floats) -> Floats:
    """The step to a quadratic's minimum, relative to `sizes`. Those that stray furthest stop at a limit."""
    step, loose = np.zeros(len(sizes)), np.ones(len(sizes), bool)
    while loose.any():
        held = curvature[np.ix_(loose, ~loose)] @ (step * sizes)[~loose]
        step[loose] = np.linalg.solve(curvature[np.ix_(loose, loose)], -slope[loose] - held) / sizes[loose]
        if (furthest := np.abs(step).max()) <= _MAX_CHANGE:
            return step
        loose &= np.abs(step) <= max(_MAX_CHANGE, 0.8 * furthest)
        step = step.clip(-_MAX_CHANGE, _MAX_CHANGE)
    return np.zeros(len(sizes))
