"""The method as published: K-Means on the embeddings, K by silhouette, the first launch of each cluster."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import pairwise_distances

from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.kmeans import kmeans_for_each_k
from gcl_sampler.sampling.method import SamplingSettings, Selection, first_of_each

# The paper gives no range for K. This one holds every K that its speedups imply.
MAX_CLUSTERS = 50
_MAX_SCORED_POINTS = 2000


def gcl_paper(table: LaunchTable, settings: SamplingSettings) -> Selection:
    points, place = np.unique(table.embeddings.round(5), axis=0, return_inverse=True)
    launch_points = place.ravel()[table.behaviour]
    counts = np.bincount(launch_points).astype(float)
    scored, scored_counts = np.arange(len(points)), counts
    if len(points) > _MAX_SCORED_POINTS:
        drawn = np.random.default_rng(settings.seed).choice(launch_points, _MAX_SCORED_POINTS)
        scored, scored_counts = np.unique(drawn, return_counts=True)
    distances = pairwise_distances(points[scored].astype(float))

    best_labels, best_score = np.zeros(len(points), np.int64), -np.inf
    # The silhouette needs two clusters, and fewer clusters than launches.
    ks = range(2, min(MAX_CLUSTERS, len(points), len(table) - 1) + 1)
    for labels in kmeans_for_each_k(points, counts, ks, settings.seed):
        if (score := silhouette(distances, labels[scored], scored_counts)) > best_score:
            best_labels, best_score = labels, score
    if len(table) == 2:
        best_labels = np.arange(len(points))
    return first_of_each(best_labels[launch_points])


def silhouette(distances: Floats, labels: Integers, counts: Floats) -> float:
    """The mean silhouette of points that each occur `counts` times; scikit-learn's takes no weights."""
    labels = np.unique(labels, return_inverse=True)[1]
    points = np.arange(len(labels))
    sizes = np.bincount(labels, counts)
    if len(sizes) < 2:
        return -1.0
    # [clusters, points]: the summed distance from each point to each cluster's launches.
    sums = csr_array((counts, (labels, points))) @ distances
    own = sums[labels, points] / np.maximum(sizes[labels] - 1, 1)
    means = sums / sizes[:, None]
    means[labels, points] = np.inf
    nearest_other = means.min(axis=0)
    scores = (nearest_other - own) / np.maximum(np.maximum(own, nearest_other), 1e-30)
    return float(np.average(np.where(sizes[labels] > 1, scores, 0), weights=counts))
