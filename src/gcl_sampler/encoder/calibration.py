"""One origin and one unit of distance for every embedder, and a sketch of the data that it has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.onnx_encoder import nearest_distances
from gcl_sampler.graphs import FoldedGraph, Graph
from gcl_sampler.graphs.dataset import Dataset

_MAX_ANCHORS = 768
# Anchors are added until no training launch is further from one than this share of the far distance.
_COVERED = 0.5
_FAR_PERCENTILE = 75
_SMALLEST_SPREAD = 1e-3
_NAME_LENGTH = 120


@dataclass(frozen=True, eq=False)
class Calibration:
    """`(embedding - centre) / scale` gives the training kernels a mean of 0 and an RMS length of 1.

    The rest is in those terms. Only one training launch in four is more than `far_distance` from all the
    other kernels of the other training workloads.
    """

    centre: NDArray[np.float32]
    scale: float
    anchors: NDArray[np.float32]
    anchor_names: tuple[str, ...]
    far_distance: float


def calibrate(
    embed: Callable[[Graph | FoldedGraph], NDArray[np.float32]], training: Sequence[Dataset]
) -> Calibration:
    members = [(data, key, 1 / len(keys)) for data in training for keys in data.by_code() for key in keys]
    points = np.array([embed(data.graphs[key].without_values()) for data, key, _ in members])
    shares = np.array([share for *_, share in members])
    workloads = np.array([data.workload for data, *_ in members])
    kernels = np.array(
        [data.kernel_names.get(key, f"launch {key}")[:_NAME_LENGTH] for data, key, _ in members]
    )
    centre = np.average(points, axis=0, weights=shares).astype(np.float32)
    spread = float(np.sqrt(np.average(np.square(points - centre).sum(axis=1), weights=shares)))
    scale = spread if spread > _SMALLEST_SPREAD else 1.0
    points = ((points - centre) / scale).astype(np.float32)

    names = np.array([f"{workload}/{kernel}" for workload, kernel in zip(workloads, kernels, strict=True)])
    firsts = np.unique(names, return_index=True)[1]
    # A kernel's name may come again in the same program's traces for another generation.
    apart = np.ones(len(points))
    for first in firsts:
        others = (workloads != workloads[first]) & (kernels != kernels[first])
        if others.any():
            apart[names == names[first]] = nearest_distances(points[names == names[first]], points[others])
    far_distance = float(np.percentile(apart, _FAR_PERCENTILE, weights=shares, method="inverted_cdf"))
    chosen, gap = _cover(
        points, firsts[:_MAX_ANCHORS].tolist(), max(_COVERED * far_distance, _SMALLEST_SPREAD)
    )
    far_distance = max(far_distance, gap + _SMALLEST_SPREAD)
    return Calibration(centre, scale, points[chosen], tuple(names[chosen].tolist()), far_distance)


def _cover(points: NDArray[np.float32], chosen: list[int], radius: float) -> tuple[list[int], float]:
    """Add anchors, farthest first. Returns them and the greatest distance left from a point to its anchor."""
    distances = nearest_distances(points, points[chosen])
    while len(chosen) < _MAX_ANCHORS and distances.max() > radius:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen, float(distances.max())
