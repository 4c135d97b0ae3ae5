"""The one interface of every sampling method."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError


@dataclass(frozen=True)
class GclSettings:
    """The trade-offs of the default method. Its fitted constants are in `gcl.error_model`.

    Attributes:
        code_axes: How many principal axes of the embeddings a signature has.
        least_noise: The least relative standard deviation among launches with one signature. Emulated
            programs, on which the noise is fitted, repeat themselves more exactly than real ones.
        count_importance: What a relative miss in the total of instructions counts for, beside the same error
            in the cycles. It keeps IPC accurate.
        access_importance: The same for the totals of L1 and L2 accesses.
        hit_rate_importance: The same for a miss in the predicted L1 and L2 hit rates.
        design_importance: The same for the predicted total cycles on the encoder's probe designs.
        imbalance_left: The part of such misses that clustering expects the draw and the weights to leave.
        allowed_miss: The part of the target error by which trial draws may miss a known total.
        clustering_rounds: How often the launches are clustered at most, until they miss it no further.
        centre_preference: A launch's chance falls with this power of the variance that it would leave.
        balance_preference: It falls with this power of the squared miss in the known totals too.
        balance_tolerance: How far a draw may miss the known totals, in standard errors of the estimate.
        balancing_rounds: How often each sample is drawn again to balance the others.
        blind_share: The probability that a cluster is drawn by cycles alone, without those preferences.
        weight_stiffness: Calibration is this many times as wary of moving weight as the encoder's
            deviations alone would make it.
        max_weight_change: The largest part of a weight that calibration may add or take.
        count_margin: A known miss in a counter's total widens its interval by this much, since the traces
            predict that counter only roughly.
        free_share: Reading the traces takes about this share of a full simulation's time. Samples that cost
            less are nearly free, so they are added even when the target is met.
        free_error: The part of the target error at which even such samples are no longer added.
    """

    code_axes: int = 8
    least_noise: float = 0.005
    count_importance: float = 0.7
    access_importance: float = 0.05
    hit_rate_importance: float = 1.2
    design_importance: float = 1.0
    imbalance_left: float = 0.15
    allowed_miss: float = 0.25
    clustering_rounds: int = 5
    centre_preference: float = 6.0
    balance_preference: float = 4.0
    balance_tolerance: float = 0.2
    balancing_rounds: int = 4
    blind_share: float = 0.01
    weight_stiffness: float = 3.0
    max_weight_change: float = 0.5
    count_margin: float = 1.25
    free_share: float = 1 / 470
    free_error: float = 0.2


@dataclass(frozen=True, eq=False)
class SamplingSettings:
    """What is asked of a method. Arrays have an entry for each row of the table, and costs are in cycles.

    Attributes:
        target_error: The half-width to aim for in the cycles' 95% interval, in percent.
        measured: Times or cycles, for the rivals that choose by them.
        unfamiliar: Launches far from the encoder's training data. Their clusters get one more sample.
        costs: What each launch costs to simulate, after any shortening. By default, its predicted cycles.
        primer_costs: What each launch costs besides when it is simulated out of order.
        overhead_cycles: What every sample costs besides, such as a simulator's start.
        max_cycles: A cap on the cost. It replaces `target_error`: the interval is the narrowest within it.
    """

    seed: int = defaults.SEED
    target_error: float = defaults.TARGET_ERROR_PERCENT
    measured: Floats | None = None
    unfamiliar: NDArray[np.bool_] | None = None
    costs: Floats | None = None
    primer_costs: Floats | None = None
    overhead_cycles: float = 0
    max_cycles: float | None = None
    gcl: GclSettings = GclSettings()

    def __post_init__(self) -> None:
        if not (math.isfinite(self.target_error) and 0 < self.target_error <= 100):
            raise InputError(
                f"the target error is {self.target_error:g}, but must be a percentage above 0, up to 100."
            )
        if not 0 <= self.seed < 1 << 32:
            raise InputError(f"the seed is {self.seed}, but must be from 0 to 4294967295.")

    def sample_costs(self, table: LaunchTable) -> Floats:
        """What each launch would cost as a sample."""
        primers = 0 if self.primer_costs is None else self.primer_costs
        return self._own_costs(table) + primers + self.overhead_cycles

    def every_launch_cost(self, table: LaunchTable) -> float:
        """What it costs to simulate every launch in order, which needs one start and no primers."""
        return float(self._own_costs(table).sum()) + self.overhead_cycles

    def _own_costs(self, table: LaunchTable) -> Floats:
        return table.prediction.cycles if self.costs is None else self.costs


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
    def __call__(self, table: LaunchTable, settings: SamplingSettings) -> Selection: ...


class RepeatedSampler(Protocol):
    """A method that shares most of its work between seeds. It gives a selection for each."""

    def __call__(
        self, table: LaunchTable, settings: SamplingSettings, seeds: Iterable[int]
    ) -> Iterator[Selection]: ...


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
