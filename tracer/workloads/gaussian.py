"""Solve dense systems by Gaussian elimination with partial pivoting."""

from math import ceil
from pathlib import Path

import numpy as np

SIZES = (48, 144, 64)


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(2)
    for n in SIZES:
        system = (rng.normal(size=(n, n + 1)) + 4 * np.eye(n, n + 1)).astype(np.float32)
        a, pivot = device.to_device(system), device.allocate((), np.int32)
        factor, x = device.allocate(n, np.float32), device.allocate(n, np.float32)
        for k in range(n - 1):
            rows, columns = n - k - 1, n - k + 1
            device.launch("find_pivot", 1, 32, a, n, k, pivot)
            if (other := device.download(pivot)) != k:
                device.launch("swap_rows", ceil(columns / 64), 64, a, n, k, other)
            device.launch("multipliers", ceil(rows / 64), 64, a, factor, n, k)
            device.launch("eliminate", (ceil(columns / 32), ceil(rows / 8)), (32, 8), a, factor, n, k)
        for k in reversed(range(n)):
            device.launch("substitute", ceil((k + 1) / 64), 64, a, x, n, k)
        expected = np.linalg.solve(system[:, :n].astype(np.float64), system[:, n])
        np.testing.assert_allclose(device.download(x), expected, atol=1e-3 * np.abs(expected).max())
