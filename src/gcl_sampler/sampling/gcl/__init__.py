"""The default method: sign the launches, cluster them, draw samples in each cluster, and weigh the samples.

The encoder predicts each launch's cycles. The samples measure by what factor that prediction misses, and
`error_model` says how much that factor differs between launches. All four steps work on that one model.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.sampling.gcl.cluster import Cluster, Pool, cluster_launches, with_extra_samples
from gcl_sampler.sampling.gcl.draw import draw_samples
from gcl_sampler.sampling.gcl.sign import sign_launches
from gcl_sampler.sampling.gcl.weigh import known_misses, weigh_samples
from gcl_sampler.sampling.method import SamplingSettings, Selection

_TRIAL_DRAWS = 3
# So many clusters reproduce the known totals anyway, and finding them again would take long.
_MAX_RECLUSTERED = 500


def gcl(table: LaunchTable, settings: SamplingSettings, seeds: Iterable[int]) -> Iterator[Selection]:
    """A selection for each seed. Only the draw is random, so the clusters are found once."""
    signatures = sign_launches(table, settings.gcl)
    clusters = _balanced_clusters(
        table, Pool.of(signatures, settings.sample_costs(table), settings.gcl), settings
    )
    if settings.unfamiliar is not None:
        clusters = with_extra_samples(clusters, settings.unfamiliar)
    for seed in seeds:
        rows = draw_samples(clusters, np.random.default_rng(seed), settings.max_cycles)
        yield weigh_samples(table, clusters, rows)


def _balanced_clusters(table: LaunchTable, pool: Pool, settings: SamplingSettings) -> list[Cluster]:
    """Cycles come first. If trial draws then miss a known total, it counts double in a new clustering."""
    random, every_launch_cost = np.random.default_rng(0), settings.every_launch_cost(table)
    clusters = cluster_launches(pool, settings, every_launch_cost)
    for _ in range(settings.gcl.clustering_rounds - 1):
        if len(clusters) > _MAX_RECLUSTERED:
            break
        misses = [known_misses(table, clusters, draw_samples(clusters, random)) for _ in range(_TRIAL_DRAWS)]
        missed = np.median(np.abs(misses), axis=0) > settings.gcl.allowed_miss * settings.target_error / 100
        if not missed.any():
            break
        pool = replace(pool, total_emphasis=pool.total_emphasis * np.where(missed, 2, 1))
        clusters = cluster_launches(pool, settings, every_launch_cost)
    return clusters
