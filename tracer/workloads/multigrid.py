"""Solve Poisson's equation by full multigrid: W-cycles on ever finer grids."""

from math import ceil
from pathlib import Path

import numpy as np

SIZES = (7, 13, 25, 49, 97, 193)
CYCLES = 2
BLOCK = (32, 4)


def neighbours(u):
    return u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    u, f, spare = ([device.allocate((n, n), np.float32) for n in SIZES] for _ in range(3))

    def launch(kernel, level, *buffers):
        n = SIZES[level]
        device.launch(kernel, [ceil((n - 2) / side) for side in BLOCK], BLOCK, *buffers, n)

    def smooth_twice(level):
        launch("smooth", level, u[level], f[level], spare[level])
        launch("smooth", level, spare[level], f[level], u[level])

    def cycle(level):
        smooth_twice(level)
        if level:
            launch("residual", level, u[level], f[level], spare[level])
            launch("coarsen", level - 1, spare[level], f[level - 1], u[level - 1])
            for _ in range(2 if level > 1 else 1):
                cycle(level - 1)
            launch("interpolate", level, u[level - 1], u[level])
        smooth_twice(level)

    for level, n in enumerate(SIZES):
        y, x = np.mgrid[0 : 1 : n * 1j, 0 : 1 : n * 1j]
        exact = np.sin(np.pi * x) * np.sin(2 * np.pi * y) + 8 * x * (1 - x) ** 2 * y * (1 - y)
        device.upload(f[level], np.pad(4 * exact[1:-1, 1:-1] - neighbours(exact), 1).astype(np.float32))
        if level:
            launch("interpolate", level, u[level - 1], u[level])
        for _ in range(CYCLES):
            cycle(level)
    np.testing.assert_allclose(device.download(u[-1]), exact, atol=1e-4)
