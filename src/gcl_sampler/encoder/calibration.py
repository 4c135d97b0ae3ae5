"""One origin and one unit of distance for every embedder, so that a sampler's thresholds carry over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.onnx_encoder import nearest_distances
from gcl_sampler.graphs import Graph
from gcl_sampler.graphs.dataset import Dataset

_MAX_ANCHORS = 96
_FAR_PERCENTILE = 75
_SMALLEST_SPREAD = 1e-3


@dataclass(frozen=True, eq=False)
class Calibration:
    """`(embedding - centre) / scale` gives the training kernels a mean of 0 and an RMS length of 1.

    The rest is in those terms. Only one training launch in four is more than `far_distance` from
    all the other training workloads.
    """

    centre: NDArray[np.float32]
    scale: float
    anchors: NDArray[np.float32]
    far_distance: float


def calibrate(embed: Callable[[Graph], NDArray[np.float32]], training: Sequence[Dataset]) -> Calibration:
    kernels = [(index, graphs) for index, dataset in enumerate(training) for graphs in dataset.by_code()]
    points = np.array([embed(graph.without_values()) for _, graphs in kernels for graph in graphs])
    workloads = np.array([index for index, graphs in kernels for _ in graphs])
    shares = np.array([1 / len(graphs) for _, graphs in kernels for _ in graphs])
    centre = np.average(points, axis=0, weights=shares).astype(np.float32)
    spread = float(np.sqrt(np.average(np.square(points - centre).sum(axis=1), weights=shares)))
    scale = spread if spread > _SMALLEST_SPREAD else 1.0
    points = ((points - centre) / scale).astype(np.float32)

    far_distance = 1.0
    if len(set(workloads)) > 1:
        apart = [
            nearest_distances(points[workloads == w], points[workloads != w]) for w in np.unique(workloads)
        ]
        far_distance = float(
            np.percentile(np.concatenate(apart), _FAR_PERCENTILE, weights=shares, method="inverted_cdf")
        )
    anchors, gap = _cover(points)
    return Calibration(centre, scale, anchors, max(far_distance, gap + _SMALLEST_SPREAD))


def _cover(points: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
    """Anchors chosen farthest first, and the greatest distance left between a point and its anchor."""
    chosen: list[int] = []
    distances = np.full(len(points), np.inf)
    while len(chosen) < _MAX_ANCHORS and distances.max() > _SMALLEST_SPREAD:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return points[chosen], float(distances.max())
