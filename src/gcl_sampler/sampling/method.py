"""The one interface of every sampling method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Settings:
    """Arrays have an entry for each row of the table."""

    seed: int = defaults.SEED
    target_error: float = defaults.TARGET_ERROR_PERCENT
    measured: Floats | None = None  # times or cycles, for the rivals that choose by them
    unfamiliar: NDArray[np.bool_] | None = None  # far from the encoder's training data: sampled more

    def __post_init__(self) -> None:
        if not (math.isfinite(self.target_error) and 0 < self.target_error <= 100):
            raise InputError(
                f"the target error is {self.target_error:g}, but must be a percentage above 0, up to 100."
            )
        if not 0 <= self.seed < 1 << 32:
            raise InputError(f"the seed is {self.seed}, but must be from 0 to 4294967295.")


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """For each sample, what `plan.Sample` describes. A neighbour is a place among the samples, or -1."""

    spreads: Floats
    neighbours: Integers
    neighbour_gaps: Floats
    count_errors: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Selection:
    """A cluster for each row of the table, and the sampled rows with their weights."""

    clusters: Integers
    rows: Integers
    weights: Floats
    uncertainty: Uncertainty | None = None


class Sampler(Protocol):
    def __call__(self, table: LaunchTable, settings: Settings) -> Selection: ...


def number_groups(*columns: NDArray[Any]) -> Integers:
    """A number for each distinct combination of the columns' values, in order of first appearance."""
    groups = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        distinct, codes = np.unique(column, return_inverse=True)
        groups = np.unique(groups * len(distinct) + codes, return_inverse=True)[1]
    first_rows = np.unique(groups, return_index=True)[1]
    return np.argsort(np.argsort(first_rows))[groups]


def members_by_group(groups: Integers) -> list[Integers]:
    """The rows of each group, ascending. Groups are numbered from 0."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def first_of_each(labels: NDArray[Any]) -> Selection:
    """Each cluster's first launch stands for it, weighted by the cluster's size."""
    clusters = number_groups(labels)
    return Selection(clusters, np.unique(clusters, return_index=True)[1], np.bincount(clusters).astype(float))
