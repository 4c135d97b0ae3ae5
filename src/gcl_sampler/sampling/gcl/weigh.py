"""Weigh: turn the samples into weights, and say what error to expect of them.

A cluster's samples share its predicted cycles equally, so sample k starts with the weight

    w_k = (predicted cycles of its cluster) / (samples in its cluster × predicted cycles of k)

Calibration then moves the share d_k of the workload's cycles to each sample of a mixed cluster, to minimise

    |miss + Σ_k d_k load_k|² + Σ_k (stiffness d_k deviation_k)²      with Σ_k d_k = 0

The first term is what remains of the miss in the known totals. The second is the variance that the move adds,
since the prediction of sample k is itself unsure by deviation_k.
"""

import numpy as np

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.gcl.cluster import Cluster, Pool
from gcl_sampler.sampling.gcl.sign import Signatures
from gcl_sampler.sampling.method import Selection, Uncertainty, members_by_group

# These keep the work linear in the samples: only the heaviest are calibrated, and a sample's neighbour is
# sought among those that are closest to it in predicted cycles.
_MAX_CALIBRATED = 128
_NEIGHBOUR_WINDOW = 256
# The weight of the condition that the moves sum to 0, which is as good as exact beside the other terms.
_EXACT = 1e3


def weigh_samples(table: LaunchTable, clusters: list[Cluster], rows: Integers) -> Selection:
    """`rows` ascend. A cluster without a sample, as after failed simulations, is left out of the totals."""
    pool = clusters[0].stratum.pool
    signatures = pool.signatures
    group_labels = np.empty(len(signatures.counts), np.int64)
    for label, cluster in enumerate(clusters):
        group_labels[cluster.stratum.groups] = label
    labels, groups = group_labels[signatures.group], signatures.group[rows]

    carried, spreads = signatures.launch_shares[rows], np.zeros(len(rows))
    movable = np.zeros(len(rows), bool)
    for cluster, own in zip(clusters, members_by_group(labels[rows]), strict=False):
        stratum = cluster.stratum
        if 0 < len(own) < stratum.size:
            places = np.searchsorted(stratum.groups, groups[own])
            carried[own] = stratum.share / len(own)
            # The samples' variances are summed as if independent, so each carries its part of the cluster's.
            spreads[own] = np.sqrt((stratum.misfits + stratum.scatter(len(own)))[places].sum())
            movable[own] = len(stratum.groups) > 1

    covered = np.isin(group_labels, labels[rows])
    miss = carried @ signatures.loads[groups] - signatures.shares[covered] @ signatures.loads[covered]
    moving = np.argsort(-carried * movable, kind="stable")[: min(int(movable.sum()), _MAX_CALIBRATED)]
    if len(moving) > 1:
        carried[moving] += _calibrate(pool, miss, groups[moving], carried[moving])
    # Rounding keeps a whole number of launches whole.
    weights = np.round(carried / signatures.launch_shares[rows], 8)

    count_errors = {}
    for name, values in predicted_counts(table).items():
        count_miss = float(weights @ values[rows] - values[covered[signatures.group]].sum())
        count_errors[name] = round(pool.settings.count_margin * abs(count_miss), 3)
    neighbours = _neighbours(signatures, rows)
    return Selection(labels, rows, weights, Uncertainty(spreads, *neighbours, count_errors))


def known_misses(table: LaunchTable, clusters: list[Cluster], rows: Integers) -> Floats:
    """How far these samples, once weighted, miss each of the known totals."""
    signatures = clusters[0].stratum.pool.signatures
    carried = weigh_samples(table, clusters, rows).weights * signatures.launch_shares[rows]
    misses: Floats = carried @ signatures.loads[signatures.group[rows]] - signatures.shares @ signatures.loads
    return misses


def _calibrate(pool: Pool, miss: Floats, groups: Integers, carried: Floats) -> Floats:
    from scipy.optimize import lsq_linear

    deviations = pool.settings.weight_stiffness * pool.signatures.deviations[groups]
    terms = np.vstack([pool.signatures.loads[groups].T, np.diag(deviations), np.full(len(groups), _EXACT)])
    goals = np.concatenate([-miss, np.zeros(len(groups) + 1)])
    limit = pool.settings.max_weight_change
    changes: Floats = lsq_linear(terms * carried, goals, (-limit, limit), method="bvls", tol=1e-14).x
    return changes * carried


def _neighbours(signatures: Signatures, rows: Integers) -> tuple[Integers, Floats]:
    """Each sample's most similar other sample, or -1, and the standard deviation of their e_i - e_j."""
    order = np.argsort(signatures.launch_shares[rows], kind="stable")
    neighbours, gaps = np.full(len(rows), -1), np.full(len(rows), np.inf)
    for near in np.array_split(order, 1 + len(rows) // _NEIGHBOUR_WINDOW) if len(rows) > 1 else ():
        groups = signatures.group[rows[near]]
        noise = signatures.noise[groups]
        variances = signatures.gap_variances(groups, groups) + noise + noise[:, None]
        np.fill_diagonal(variances, np.inf)
        neighbours[near], gaps[near] = near[variances.argmin(axis=1)], np.sqrt(variances.min(axis=1))
    return neighbours, gaps
