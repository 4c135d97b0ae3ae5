"""Factor diagonally dominant matrices, as the fronts of a sparse solver come: of many sizes."""

from math import ceil
from pathlib import Path

import numpy as np

TILE = 8
SIZES = (48, 64, 40, 96, 72, 128, 56, 88, 160, 64, 256)


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(3)
    for n in SIZES:
        matrix = (rng.uniform(-1, 1, (n, n)) + n * np.eye(n)).astype(np.float32)
        a = device.to_device(matrix)
        for offset in range(0, n, TILE):
            device.launch("factor_diagonal", 1, (TILE, TILE), a, n, offset)
            if rest := n - offset - TILE:
                device.launch("solve_panels", ceil(rest / 32), 64, a, n, offset)
                device.launch("update_trailing", (rest // TILE, rest // TILE), (TILE, TILE), a, n, offset)
        factors = device.download(a).astype(np.float64)
        np.testing.assert_allclose((np.tril(factors, -1) + np.eye(n)) @ np.triu(factors), matrix, atol=1e-3)
