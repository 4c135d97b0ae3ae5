"""Given clusters and their samples: the weights, and what to expect of them."""

import numpy as np

from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.method import Selection, Uncertainty, members_by_group
from gcl_sampler.sampling.signatures import Signatures, gap_variance
from gcl_sampler.sampling.stratum import Stratum
from gcl_sampler.sampling.table import Floats, Integers, LaunchTable

# Moving a share of the cycles from one sample to another errs by about this much of that share.
_TRANSFER_ERROR = 0.15
# A miss in instructions or cache traffic matters this much, beside the same relative miss in cycles.
_COUNT_IMPORTANCE = 1.0
_CYCLES_IMPORTANCE = 30.0
_MAX_ADJUSTMENT = 0.3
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
    weights = _calibrate(weights, rows, adjustable, signatures.cycles * covered, counts)
    count_errors = {name: _count_error(values, clusters, rows, weights) for name, values in counts.items()}
    # Rounding keeps a whole number of launches whole.
    uncertainty = Uncertainty(spreads, *_neighbours(signatures, signatures.group[rows]), count_errors)
    return Selection(clusters, rows, np.round(weights, 8), uncertainty)


def _calibrate(
    weights: Floats, rows: Integers, adjustable: np.ndarray, cycles: Floats, counts: dict[str, Floats]
) -> Floats:
    """Nudge the weights of mixed clusters until the samples also reproduce the totals that the traces give.

    One weight serves every counter, and this keeps IPC and hit rates as accurate as cycles.
    """
    names = ("thread_instructions", "l1_accesses", "l2_accesses")
    shares = [counts[name] / max(counts[name].sum(), 1) * _COUNT_IMPORTANCE for name in names]
    # Misses count as a share of the accesses, as they do in a hit rate.
    shares.append(counts["l2_misses"] / max(counts["l2_accesses"].sum(), 1) * _COUNT_IMPORTANCE)
    shares.append(cycles / cycles.sum() * _CYCLES_IMPORTANCE)
    carried = np.array([share[rows] * weights for share in shares])
    missing = np.array([share.sum() for share in shares]) - carried.sum(axis=1)
    freedom = adjustable / np.square(_TRANSFER_ERROR * carried[-1] / _CYCLES_IMPORTANCE + 1e-3)
    adjustments = freedom * (
        np.linalg.solve((carried * freedom) @ carried.T + np.eye(len(shares)), missing) @ carried
    )
    adjusted: Floats = weights * (1 + adjustments / max(1.0, np.abs(adjustments).max() / _MAX_ADJUSTMENT))
    return adjusted


def _count_error(predicted: Floats, clusters: Integers, rows: Integers, weights: Floats) -> float:
    """How far the samples miss the predicted total, allowing that misses in two clusters may not cancel."""
    misses = np.bincount(clusters[rows], weights * predicted[rows], clusters.max() + 1) - np.bincount(
        clusters, predicted
    )
    return round(float(abs(misses.sum()) + np.linalg.norm(misses)), 3)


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
