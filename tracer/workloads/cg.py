"""Solve diffusion on irregular meshes of four sizes with preconditioned conjugate gradients."""

from math import ceil
from pathlib import Path

import numpy as np

MESHES = (
    (300, 0.02),
    (2500, 0.15),
    (900, 0.05),
    (500, 0.02),
)  # nodes, and the mass term that sets the conditioning
TOLERANCE = 1e-4


def mesh_matrix(rng, n, mass):
    """A weighted graph Laplacian whose nodes link to a few others nearby."""
    rows = np.repeat(np.arange(n), rng.integers(1, 4, n))
    weights = np.zeros((n, n), np.float32)
    weights[rows, (rows + rng.integers(1, 60, len(rows))) % n] = rng.uniform(0.2, 1, len(rows))
    weights += weights.T
    return np.diag(weights.sum(axis=1) + np.float32(mass)) - weights


def solve(device, matrix, b):
    n = len(b)
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(n + 1))
    csr = [
        device.to_device(part)
        for part in (starts.astype(np.int32), columns.astype(np.int32), matrix[rows, columns])
    ]
    diagonal, r, total = (
        device.to_device(matrix.diagonal()),
        device.to_device(b),
        device.allocate((), np.float32),
    )
    x, z, p, q = (device.allocate(n, np.float32) for _ in range(4))

    def launch(kernel, *arguments):
        device.launch(kernel, ceil(n / 128), 128, *arguments, n)

    def dot(u, v):
        device.zero(total)
        launch("dot", u, v, total)
        return float(device.download(total))

    previous = first = None
    for _ in range(n):
        launch("precondition", diagonal, r, z)
        rho = dot(r, z)
        first = first or rho
        if rho < first * TOLERANCE**2:
            break
        launch("axpby", 1, z, rho / previous if previous else 0, p)
        launch("spmv", *csr, p, q)
        alpha, previous = rho / dot(p, q), rho
        launch("axpby", alpha, p, 1, x)
        launch("axpby", -alpha, q, 1, r)
    return device.download(x)


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(5)
    for n, mass in MESHES:
        matrix, b = mesh_matrix(rng, n, mass), rng.normal(size=n).astype(np.float32)
        np.testing.assert_allclose(matrix @ solve(device, matrix, b), b, atol=2e-3)
