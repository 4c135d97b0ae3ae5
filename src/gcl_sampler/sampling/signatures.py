"""A launch's signature: its embedding, size and cache state. Names never enter.

Launches with close signatures miss their predicted cycles by nearly the same factor. The axes are scaled so
that the variance of the difference is `gap_variance` of the distance. Equal signatures form a group.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.sampling.cost import Cost, predict_cost, predicted_counts
from gcl_sampler.sampling.method import number_groups
from gcl_sampler.sampling.table import Floats, Integers, LaunchTable

EMBEDDING_AXES = 32
EMBEDDING_SCALE = 0.1
SIZE_SCALE = 0.1
INSTRUCTIONS_SCALE = 0.03
BOUND_SCALE = 0.2
COLD_SCALE = 0.4
# Between a smooth trend (2) and a random walk (1). The unit is the distance at which gap equals distance.
ROUGHNESS = 1.5
GAP_UNIT = 0.1
# Identical launches differ through the schedulers' state, the more as warps compete for an SM.
NOISE_FLOOR = 0.002
CONTENTION_NOISE = 0.025

_RESOLUTION = 1e-4
_MAX_AXIS_FITTING_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Signatures:
    """`group` and `cycles` have an entry for each launch, and the rest one for each group."""

    group: Integers
    cycles: Floats  # predicted
    points: NDArray[np.float32]
    counts: Integers
    masses: Floats  # predicted cycles in all
    noise: Floats  # relative standard deviation among its launches


def gap_variance(squared_distances: Floats) -> Floats:
    variances: Floats = GAP_UNIT**2 * (np.maximum(squared_distances, 0) / GAP_UNIT**2) ** (ROUGHNESS / 2)
    return variances


def _principal_axes(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    centred = embeddings - embeddings.mean(axis=0)
    fitted = centred[:: 1 + len(centred) // _MAX_AXIS_FITTING_ROWS].astype(float)
    axes = np.linalg.eigh(fitted.T @ fitted)[1][:, -min(EMBEDDING_AXES, len(centred)) :]
    projected: NDArray[np.float32] = centred @ axes.astype(np.float32)
    return projected


def size_axes(table: LaunchTable, cost: Cost) -> Floats:
    counts = predicted_counts(table)
    return np.column_stack(
        [
            SIZE_SCALE * np.log(cost.cycles),
            INSTRUCTIONS_SCALE * np.log1p(counts["thread_instructions"]),
            INSTRUCTIONS_SCALE * np.log1p(counts["warp_instructions"]),
            *(BOUND_SCALE * bound / cost.cycles for bound in (cost.issue, cost.memory, cost.dram)),
            COLD_SCALE * cost.cold / cost.cycles,
        ]
    )


def sign_launches(table: LaunchTable) -> Signatures:
    cost = predict_cost(table)
    sizes = size_axes(table, cost)
    codes = _principal_axes(table.embeddings) * np.float32(EMBEDDING_SCALE)
    code_groups = np.unique(np.rint(codes / _RESOLUTION).astype(np.int32), axis=0, return_inverse=True)[1]
    group = number_groups(code_groups.ravel()[table.behaviour], *np.rint(sizes / _RESOLUTION).T)
    firsts = np.unique(group, return_index=True)[1]
    contention = np.maximum(cost.issue, np.maximum(cost.memory, cost.dram))[firsts] / cost.cycles[firsts]
    return Signatures(
        group=group,
        cycles=cost.cycles,
        points=np.hstack([codes[table.behaviour[firsts]], sizes[firsts].astype(np.float32)]),
        counts=np.bincount(group),
        masses=np.bincount(group, cost.cycles),
        noise=NOISE_FLOOR + CONTENTION_NOISE * contention**2,
    )
