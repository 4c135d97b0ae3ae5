"""Given clusters and their samples: the weights, and what to expect of them."""

import numpy as np

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.balance import balance_shares
from gcl_sampler.sampling.calibration import calibrate
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.method import Selection, Uncertainty, members_by_group
from gcl_sampler.sampling.signatures import Signatures, gap_variance
from gcl_sampler.sampling.stratum import Stratum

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
    weights = calibrate(signatures, balance_shares(counts, covered), clusters, rows, weights, adjustable)
    count_errors = {
        name: round(float(abs(weights @ values[rows] - values.sum())), 3) for name, values in counts.items()
    }
    # Rounding keeps a whole number of launches whole.
    uncertainty = Uncertainty(spreads, *_neighbours(signatures, signatures.group[rows]), count_errors)
    return Selection(clusters, rows, np.round(weights, 8), uncertainty)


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
