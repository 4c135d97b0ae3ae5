"""STEM+ROOT (MICRO 2025): sample sizes from the spread of measured times, in recursively split clusters."""

from collections.abc import Sequence

import numpy as np

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.method import SamplingSettings, Selection, members_by_group, number_groups

Z_SCORE = 1.96
ERROR_BOUND = 0.05


def sample_sizes(siblings: Sequence[Floats]) -> Integers:
    """The fewest samples of each cluster's times that bound the error of their joint total."""
    launches = np.array([len(times) for times in siblings])
    means = np.maximum([times.mean() for times in siblings], 1e-30)
    spreads = launches * np.array([times.std() for times in siblings])
    needed = (
        (spreads @ np.sqrt(means))
        * spreads
        / np.sqrt(means)
        / (ERROR_BOUND * (launches @ means) / Z_SCORE) ** 2
    )
    return np.asarray(np.clip(np.ceil(needed), 1, launches), np.int64)


def _two_means(rows: Integers, times: Floats) -> list[Integers]:
    """In one dimension the best split is found exactly."""
    ordered = rows[np.argsort(times[rows], kind="stable")]
    left = np.arange(1, len(rows))
    moments = np.cumsum(times[ordered] - times[ordered].mean())[:-1]
    return np.split(ordered, [1 + np.argmax(moments**2 / (left * (len(rows) - left)))])


def _simulated_time(parts: Sequence[Integers], times: Floats) -> float:
    siblings = [times[part] for part in parts]
    return float(sample_sizes(siblings) @ [part.mean() for part in siblings])


def stem_root(table: LaunchTable, settings: SamplingSettings) -> Selection:
    times = settings.measured
    assert times is not None
    waiting, leaves = members_by_group(number_groups(table.name_index))[::-1], []
    while waiting:
        rows = waiting.pop()
        halves = _two_means(rows, times) if np.ptp(times[rows]) > 0 else None
        if halves and _simulated_time(halves, times) <= _simulated_time([rows], times):
            waiting += halves
        else:
            leaves.append(rows)
    random = np.random.default_rng(settings.seed)
    clusters = np.zeros(len(table), np.int64)
    sampled, weights = [], []
    for cluster, (rows, size) in enumerate(
        zip(leaves, sample_sizes([times[rows] for rows in leaves]), strict=True)
    ):
        clusters[rows] = cluster
        sampled.append(random.choice(rows, size, replace=False))
        weights.append(np.full(size, len(rows) / size))
    return Selection(clusters, np.concatenate(sampled), np.concatenate(weights))
