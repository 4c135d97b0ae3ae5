"""Choose the number of clusters: k-means on a subsample for each k, then one pass over all points."""

from math import ceil
from pathlib import Path

import numpy as np

FEATURES, POINTS, SUBSAMPLE = 4, 40960, 512
CLUSTER_COUNTS = range(2, 13)
ITERATIONS = 12


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(7)
    blobs = rng.normal(0, 2, (8, FEATURES))
    host = (blobs[rng.integers(8, size=POINTS)] + rng.normal(size=(POINTS, FEATURES))).astype(np.float32)
    points, total = device.to_device(host.T), device.allocate((), np.float32)
    label, distance = device.allocate(POINTS, np.int32), device.allocate(POINTS, np.float32)

    def assign(centres, count):
        k = centres.shape[0]
        device.launch("assign", ceil(count / 128), 128, points, centres, label, distance, POINTS, count, k)
        device.zero(total)
        device.launch("inertia", ceil(count / 512), 128, distance, total, count)
        expected = ((host[:count, None] - device.download(centres)) ** 2).sum(axis=2).min(axis=1).sum()
        np.testing.assert_allclose(device.download(total), expected, rtol=1e-4)
        return float(device.download(total))

    for k in CLUSTER_COUNTS:
        centres = device.to_device(host[:k])
        sums, members = device.allocate((k, FEATURES), np.float32), device.allocate(k, np.int32)
        previous = np.inf
        for _ in range(ITERATIONS):
            if (inertia := assign(centres, SUBSAMPLE)) > 0.999 * previous:
                break
            previous = inertia
            device.zero(sums)
            device.zero(members)
            arguments = points, label, sums, members, POINTS, SUBSAMPLE, k
            device.launch("accumulate", SUBSAMPLE // 128, 128, *arguments, shared_bytes=4 * k)
            device.launch("move_centres", 1, 64, sums, members, centres, k)
            labels = device.download(label[:SUBSAMPLE])
            means = [host[:SUBSAMPLE][labels == cluster].mean(axis=0) for cluster in np.unique(labels)]
            np.testing.assert_allclose(device.download(centres)[np.unique(labels)], means, atol=1e-4)
        if k % 4 == 0:
            assign(centres, POINTS)
