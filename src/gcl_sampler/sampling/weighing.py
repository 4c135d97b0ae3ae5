"""Given clusters and their samples: the weights, and what to expect of them."""

import numpy as np

from gcl_sampler.sampling.balance import balance_shares
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.method import Selection, Uncertainty, members_by_group
from gcl_sampler.sampling.signatures import Signatures, gap_variance
from gcl_sampler.sampling.stratum import Stratum
from gcl_sampler.sampling.table import Floats, Integers, LaunchTable

# Moving a share of the cycles from one sample to another errs by about this much of that share.
_TRANSFER_ERROR = 0.15
_SMALLEST_RISK = 1e-3
_CYCLES_IMPORTANCE = 10.0
_MAX_ADJUSTMENT = 0.5
_CALIBRATION_ROUNDS = 200
_NEIGHBOUR_WINDOW = 64


def strata_of(signatures: Signatures, clusters: Integers) -> list[Stratum]:
    group_clusters = np.zeros(len(signatures.counts), np.int64)
    group_clusters[signatures.group] = clusters
    return [Stratum(signatures, groups) for groups in members_by_group(group_clusters)]


def weigh(table: LaunchTable, signatures: Signatures, clusters: Integers, rows: Integers) -> Selection:
    """A cluster's samples share its predicted cycles equally. A cluster without samples is left uncovered."""
    rows = np.sort(rows)
    weights, spreads, adjustable = np.ones(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), bool)
    for stratum, places in zip(
        strata_of(signatures, clusters), members_by_group(clusters[rows]), strict=False
    ):
        if 0 < len(places) < stratum.count:
            weights[places] = stratum.mass / len(places) / signatures.cycles[rows[places]]
            misfit = float(stratum.misfits(signatures.group[rows[places]]).mean())
            # The samples' errors are summed as if independent, so each carries its share of the cluster's.
            spreads[places] = np.sqrt(stratum.variance(len(places), misfit) * len(places))
            adjustable[places] = len(stratum.groups) > 1

    covered = np.isin(clusters, clusters[rows])
    counts = {name: values * covered for name, values in predicted_counts(table).items()}
    weights = _calibrate(
        weights, rows, adjustable, signatures.cycles * covered, balance_shares(counts, covered)
    )
    count_errors = {
        name: round(float(abs(weights @ values[rows] - values.sum())), 3) for name, values in counts.items()
    }
    # Rounding keeps a whole number of launches whole.
    uncertainty = Uncertainty(spreads, *_neighbours(signatures, signatures.group[rows]), count_errors)
    return Selection(clusters, rows, np.round(weights, 8), uncertainty)


def _calibrate(
    weights: Floats, rows: Integers, adjustable: np.ndarray, cycles: Floats, shares: Floats
) -> Floats:
    """Nudge the weights of mixed clusters until the samples reproduce the totals that the traces give.

    It is least squares: the misses in those totals, against the risk in moving cycles between samples.
    """
    shares = np.column_stack([shares, _CYCLES_IMPORTANCE * cycles / cycles.sum()])
    carried = shares[rows].T * weights
    missing = shares.sum(axis=0) - carried.sum(axis=1)
    freedom = adjustable / np.square(_TRANSFER_ERROR * carried[-1] / _CYCLES_IMPORTANCE + _SMALLEST_RISK)
    adjustments = np.zeros(len(rows))
    for _ in range(_CALIBRATION_ROUNDS):
        left = missing - carried @ np.where(freedom > 0, 0, adjustments)
        pull = np.linalg.solve((carried * freedom) @ carried.T + np.eye(len(missing)), left)
        adjustments = np.where(freedom > 0, freedom * (pull @ carried), adjustments)
        # The weights that stray furthest are held at the limit, and the others make up for them.
        furthest = np.abs(adjustments).max()
        if furthest <= _MAX_ADJUSTMENT:
            break
        freedom[np.abs(adjustments) > max(_MAX_ADJUSTMENT, furthest * 0.8)] = 0
        adjustments = adjustments.clip(-_MAX_ADJUSTMENT, _MAX_ADJUSTMENT)
    else:
        return weights
    adjusted: Floats = weights * (1 + adjustments)
    return adjusted


def _neighbours(signatures: Signatures, groups: Integers) -> tuple[Integers, Floats]:
    """Each sample's nearest other sample, among those near it in predicted cycles."""
    order = np.argsort(signatures.masses[groups] / signatures.counts[groups], kind="stable")
    points, noise = signatures.points[groups].astype(float), signatures.noise[groups]
    neighbours, variances = np.full(len(groups), -1), np.full(len(groups), np.inf)
    for step in range(1, min(_NEIGHBOUR_WINDOW, len(groups))):
        these, those = order[:-step], order[step:]
        gaps = (
            gap_variance(np.square(points[these] - points[those]).sum(axis=1))
            + noise[these] ** 2
            + noise[those] ** 2
        )
        for ours, theirs in ((these, those), (those, these)):
            closer = gaps < variances[ours]
            neighbours[ours[closer]], variances[ours[closer]] = theirs[closer], gaps[closer]
    return neighbours, np.sqrt(variances)
