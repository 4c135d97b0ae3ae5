"""A launch's signature: its embedding, size and cache state. Names never enter.

Launches with close signatures miss their predicted cycles by nearly the same factor. The axes are scaled so
that the variance of the difference is `gap_variance` of the distance. Equal signatures form a group.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.balance import balance_shares
from gcl_sampler.sampling.cost import Cost, predict_cost, predicted_counts
from gcl_sampler.sampling.method import number_groups

EMBEDDING_AXES = 32
EMBEDDING_SCALE = 0.08
SIZE_SCALE = 0.05
# For each part of the predicted cycles, as a share of them.
PART_SCALES = {"cold": 1.2, "trips": 0.25, "issue": 0.3, "l1": 0.7, "l2": 0.4, "dram": 0.2, "conflicts": 0.05}
# Between a smooth trend (2) and a random walk (1). The unit is the distance at which gap equals distance.
ROUGHNESS = 1.2
GAP_UNIT = 0.1
# Launches of one signature differ through their addresses and the schedulers' state, the more as they queue.
# A part adds this variance, in squared cycles: rate × its cycles × (its share of all cycles) ^ power.
NOISE_FLOOR = 0.001
PART_NOISE = {"issue": (1.8, 2), "l2": (40, 1), "dram": (30, 0), "conflicts": (2, 1)}
# The part of a miss in the known totals that is expected to survive the calibration of the weights.
IMBALANCE_LEFT = 0.1

_RESOLUTION = 1e-4
_MAX_AXIS_FITTING_ROWS = 4096
_PAIRS_PER_BATCH = 1 << 22

Points = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Signatures:
    """`group` and `cycles` have an entry for each launch, and the rest one for each group."""

    group: Integers
    cycles: Floats  # predicted
    points: Points
    counts: Integers
    masses: Floats  # predicted cycles in all
    noise: Floats  # relative standard deviation among its launches
    loads: Floats  # its `balance_shares` over its share of the cycles, times their weight in the choice


def gap_variance(squared_distances: Floats) -> Floats:
    variances: Floats = GAP_UNIT**2 * (np.maximum(squared_distances, 0) / GAP_UNIT**2) ** (ROUGHNESS / 2)
    return variances


def gap_variances(these: Points, those: Points) -> Floats:
    """Between each of these points and each of those."""
    # Close to the origin, the expansion below loses no digits.
    here, there = these.astype(float) - those[0], those.astype(float) - those[0]
    return gap_variance(
        np.square(here).sum(axis=1)[:, None] + np.square(there).sum(axis=1) - 2 * here @ there.T
    )


def mean_gap_variances(these: Points, those: Points, shares: Floats) -> Floats:
    """For each of these points, the sum of its gaps to those, weighted by `shares`."""
    batches = np.array_split(these, min(len(these), 1 + len(these) * len(those) // _PAIRS_PER_BATCH))
    return np.concatenate([gap_variances(batch, those) @ shares for batch in batches])


def _principal_axes(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    centred = embeddings - embeddings.mean(axis=0)
    fitted = centred[:: 1 + len(centred) // _MAX_AXIS_FITTING_ROWS].astype(float)
    axes = np.linalg.eigh(fitted.T @ fitted)[1][:, -min(EMBEDDING_AXES, len(centred)) :]
    projected: NDArray[np.float32] = centred @ axes.astype(np.float32)
    return projected


def _size_axes(cost: Cost) -> Floats:
    parts = (scale * getattr(cost, part) / cost.cycles for part, scale in PART_SCALES.items())
    return np.column_stack([SIZE_SCALE * np.log(cost.cycles), *parts])


def _noise(cost: Cost) -> Floats:
    variance = np.square(NOISE_FLOOR * cost.cycles)
    for part, (rate, power) in PART_NOISE.items():
        cycles = getattr(cost, part)
        variance += rate * cycles * (cycles / cost.cycles) ** power
    noise: Floats = np.sqrt(variance) / cost.cycles
    return noise


def sign_launches(table: LaunchTable) -> Signatures:
    cost = predict_cost(table)
    sizes = _size_axes(cost)
    codes = _principal_axes(table.embeddings) * np.float32(EMBEDDING_SCALE)
    code_groups = np.unique(np.rint(codes / _RESOLUTION).astype(np.int32), axis=0, return_inverse=True)[1]
    group = number_groups(code_groups.ravel()[table.behaviour], *np.rint(sizes / _RESOLUTION).T)
    firsts = np.unique(group, return_index=True)[1]
    masses = np.asarray(np.bincount(group, cost.cycles), float)
    shares = np.column_stack(
        [np.bincount(group, column) for column in balance_shares(predicted_counts(table)).T]
    )
    return Signatures(
        group=group,
        cycles=cost.cycles,
        points=np.hstack([codes[table.behaviour[firsts]], sizes[firsts].astype(np.float32)]),
        counts=np.bincount(group),
        masses=masses,
        noise=_noise(cost)[firsts],
        loads=IMBALANCE_LEFT * shares * (masses.sum() / masses[:, None]),
    )
