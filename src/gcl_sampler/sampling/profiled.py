"""A plan from a profile alone: one sample for each stratum, scaled by measured time.

A sample's weight is its stratum's measured total over its own measurement, and its chance of being drawn is
the inverse of that. So noise in the profile costs accuracy, but does not push the estimate to one side.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.interval import Z_95
from gcl_sampler.plans.plan import PROFILE_PLAN_VERSION, Plan, ProfileOrigin, Sample
from gcl_sampler.plans.table import Integers, LaunchTable
from gcl_sampler.sampling.method import SamplingSettings
from gcl_sampler.sampling.profiled_strata import Lineup

METHOD = "profile"


def plan_from_profile(
    table: LaunchTable,
    labels: Sequence[Integers],
    guessed: NDArray[np.bool_],
    path: Path,
    origin: ProfileOrigin,
    settings: SamplingSettings,
) -> Plan:
    """`labels` and `guessed` are as `Lineup` takes them."""
    sizes = table.measured
    lineup = Lineup(sizes, labels, guessed)
    bounds = lineup.stratify(settings.target_error / 100 / Z_95)
    starts, ends = bounds[:-1], bounds[1:]
    places = lineup.draw(starts, ends, np.random.default_rng(settings.seed))
    rows = lineup.rows[places]
    clusters = np.empty(len(table), np.int64)
    clusters[lineup.rows] = np.repeat(np.arange(len(starts)), ends - starts)
    weights = np.bincount(clusters, sizes) / sizes[rows]
    spreads = np.sqrt(lineup.variances(starts, ends)) / lineup.shares(starts, ends)

    # A sample's nearest other sample is one of the two beside it in the lineup.
    gaps = np.concatenate([[np.inf], lineup.gaps(places[:-1], places[1:]), [np.inf]])
    neighbours = np.arange(len(rows)) + np.where(gaps[:-1] <= gaps[1:], -1, 1)
    gaps = np.minimum(gaps[:-1], gaps[1:])

    def sample(cluster: int) -> Sample:
        row, is_alone = rows[cluster], len(rows) == 1
        return Sample(
            launch=int(table.launches[row]),
            weight=round(float(weights[cluster]), 8),
            cluster=cluster,
            context=table.distinct_contexts[table.context_index[row]],
            kernel_id=int(table.facts["kernel_id"][row]),
            digest="",
            predicted_cycles=float(sizes[row]),
            spread=round(float(spreads[cluster]), 6),
            neighbour=None if is_alone else int(table.launches[rows[neighbours[cluster]]]),
            neighbour_gap=None if is_alone else round(float(gaps[cluster]), 6),
        )

    return Plan(
        format_version=PROFILE_PLAN_VERSION,
        method=METHOD,
        seed=settings.seed,
        target_error=settings.target_error,
        gpu=table.gpu,
        traces=path.absolute(),
        traces_digest=table.traces_digest,
        encoder_digest="",
        profile=origin,
        launch_count=table.launch_count,
        predicted_speedup=round(float(sizes.sum() / sizes[rows].sum()), 3),
        samples=tuple(map(sample, np.argsort(rows).tolist())),
        clusters=tuple(clusters.tolist()),
    )
