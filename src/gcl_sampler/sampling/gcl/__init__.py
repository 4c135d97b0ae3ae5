"""The default method: sign the launches, cluster them, draw samples in each cluster, and weigh the samples.

The encoder predicts each launch's cycles. The samples measure by what factor that prediction misses, and
`error_model` says how much that factor differs between launches. All four steps work on that one model.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.sampling.gcl.cluster import Pool, cluster_launches, with_extra_samples
from gcl_sampler.sampling.gcl.draw import draw_samples
from gcl_sampler.sampling.gcl.sign import sign_launches
from gcl_sampler.sampling.gcl.weigh import weigh_samples
from gcl_sampler.sampling.method import SamplingSettings, Selection


def gcl(table: LaunchTable, settings: SamplingSettings, seeds: Iterable[int]) -> Iterator[Selection]:
    """A selection for each seed. Only the draw is random, so the clusters are found once."""
    signatures = sign_launches(table, settings.gcl)
    pool = Pool.of(signatures, settings.sample_costs(table), settings.gcl)
    clusters = cluster_launches(pool, settings, settings.every_launch_cost(table))
    if settings.unfamiliar is not None:
        clusters = with_extra_samples(clusters, settings.unfamiliar)
    for seed in seeds:
        rows = draw_samples(clusters, np.random.default_rng(seed), settings.max_cycles)
        yield weigh_samples(table, clusters, rows)
