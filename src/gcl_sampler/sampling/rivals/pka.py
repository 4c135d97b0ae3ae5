"""Principal Kernel Analysis (MICRO 2021): its selection of launches."""

import numpy as np
from sklearn.decomposition import PCA

from gcl_sampler.gpu.opcodes import INSTRUCTION_KINDS
from gcl_sampler.plans.table import Floats, LaunchTable
from gcl_sampler.sampling.cost import whole_launch_scale
from gcl_sampler.sampling.kmeans import kmeans_for_each_k
from gcl_sampler.sampling.method import SamplingSettings, Selection, first_of_each

KEPT_VARIANCE = 0.9995
MAX_CLUSTERS = 20
TOLERATED_ERROR = 0.05
_SECTORS = ("global_load_sectors", "global_store_sectors", "local_load_sectors")
_KINDS = ("global_load", "local_load", "shared_load", "global_store", "shared_store", "global_atomic")


def _counters(table: LaunchTable) -> Floats:
    """The authors' twelve, of the whole launch even where the trace holds only one SM."""
    counters, scale = table.facts["counters"], whole_launch_scale(table)
    return np.column_stack(
        [
            *(counters[name] * scale for name in _SECTORS),
            *(counters["mix"][:, INSTRUCTION_KINDS.index(kind)] * scale for kind in _KINDS),
            table.facts["warp_instructions"],
            table.facts["thread_instructions"] / np.maximum(table.facts["warp_instructions"], 1),
            table.block_counts,
        ]
    ).astype(float)


def pka(table: LaunchTable, settings: SamplingSettings) -> Selection:
    """The smallest K whose first launches come within 5% of the measured total, or else the best K."""
    assert settings.measured is not None
    counters = _counters(table)
    _, firsts, launch_points, counts = np.unique(counters, True, True, True, axis=0)
    best, best_error = first_of_each(np.zeros(len(table))), np.inf
    if len(firsts) == 1:
        return best
    deviations = counters.std(axis=0)
    scores = (counters - counters.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    points = PCA(KEPT_VARIANCE, svd_solver="full").fit_transform(scores)[firsts]
    ks = range(1, min(MAX_CLUSTERS, len(points)) + 1)
    for labels in kmeans_for_each_k(points, counts.astype(float), ks, settings.seed):
        selection = first_of_each(labels[launch_points.ravel()])
        error = abs(selection.weights @ settings.measured[selection.rows] / settings.measured.sum() - 1)
        if error < best_error:
            best, best_error = selection, error
        if error < TOLERATED_ERROR:
            break
    return best
