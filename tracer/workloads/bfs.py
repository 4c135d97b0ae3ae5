"""Search a road-like and a social graph from several sources."""

from math import ceil
from pathlib import Path

import numpy as np


def roads(rng, side):
    """A grid with a fifth of its streets missing: many levels, small frontiers."""
    grid = np.arange(side * side).reshape(side, side)
    pairs = np.hstack([[grid[:, :-1].ravel(), grid[:, 1:].ravel()], [grid[:-1].ravel(), grid[1:].ravel()]])
    return side * side, pairs[:, rng.random(pairs.shape[1]) < 0.8]


def friendships(rng, vertices):
    """Skewed degrees: few levels, one or two of them large."""
    popular = (vertices * rng.random(2 * vertices) ** 1.3).astype(int)
    return vertices, np.array([rng.integers(vertices, size=2 * vertices), rng.permutation(vertices)[popular]])


def reference(vertices, tails, heads, source):
    level = np.full(vertices, -1)
    level[source] = depth = 0
    while len(found := heads[(level[tails] == depth) & (level[heads] < 0)]):
        level[found] = depth = depth + 1
    return level


def search(device, rng, vertices, pairs, searches):
    tails, heads = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1).astype(np.int32)
    starts = device.to_device(np.searchsorted(tails, np.arange(vertices + 1)).astype(np.int32))
    edges = device.to_device(heads)
    level, frontier, sizes = (device.allocate(vertices, np.int32) for _ in range(3))
    for source in rng.choice(tails, searches):
        device.zero(sizes)
        device.launch("reset_levels", ceil(vertices / 256), 256, level, frontier, vertices, source)
        depth = size = 1
        while size:
            device.launch("expand", ceil(size / 64), 64, starts, edges, frontier, level, size, depth)
            device.launch("compact", ceil(vertices / 256), 256, level, frontier, sizes, vertices, depth)
            size, depth = int(device.download(sizes[depth])), depth + 1
        np.testing.assert_array_equal(device.download(level), reference(vertices, tails, heads, source))


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(4)
    search(device, rng, *roads(rng, 40), searches=3)
    search(device, rng, *friendships(rng, 8000), searches=4)
