"""Follow particles with individual time steps: a few move often, and all of them once.

The records span 26 MiB, more than any of the three L2 caches.
"""

from pathlib import Path

import numpy as np

COUNT, BLOCK, RECORD_FLOATS = 208 * 1024, 256, 32
# The first so many particles are on each rung. A rung moves twice for each move of the next.
RUNGS = (1024, 4096, 12288, 36864)
SUBSTEPS, DT, LIMIT = 2, 0.01, 20.0


def advected(place, steps):
    x, y, age, mass = place.T.astype(np.float64)
    for _ in range(steps):
        mid_x, mid_y = x + DT * y * (x * x - 1), y - DT * x * (y * y - 1)
        x, y = x + 2 * DT * mid_y * (mid_x * mid_x - 1), y - 2 * DT * mid_x * (mid_y * mid_y - 1)
    return np.stack([x, y, age + steps * DT, mass], axis=1)


def doses(place):
    x, y, _, mass = place.T
    probes = (((probe - 7.5) / 8, (probe * 5 % 16 - 7.5) / 8) for probe in range(16))
    return sum(mass / np.sqrt((x - at_x) ** 2 + (y - at_y) ** 2 + 0.01) for at_x, at_y in probes)


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(10)
    records = np.zeros((COUNT, RECORD_FLOATS), np.float32)
    records[:, :4] = rng.uniform((-1, -1, 0, 0.5), (1, 1, 0, 1.5), (COUNT, 4))
    expected = records[:, :4].astype(np.float64)
    particles, dose, total = (
        device.to_device(records),
        device.allocate(COUNT, np.float32),
        device.allocate((), np.int32),
    )

    def observe(count):
        device.launch("exposure", count // BLOCK, BLOCK, particles, dose, count)
        device.zero(total)
        device.launch("count_exposed", count // BLOCK, BLOCK, dose, total, count, LIMIT)
        found = device.download(dose[:count])
        np.testing.assert_allclose(found, doses(expected[:count]), rtol=1e-4)
        np.testing.assert_equal(device.download(total), (found > LIMIT).sum())

    for tick in range(1, 2 ** len(RUNGS) + 1):
        count = max(size for rung, size in enumerate(RUNGS) if tick % 2**rung == 0)
        device.launch("advect", count // BLOCK, BLOCK, particles, count, DT, SUBSTEPS)
        expected[:count] = advected(expected[:count], SUBSTEPS)
        observe(RUNGS[0])
        if tick == 2 ** (len(RUNGS) - 1):
            observe(COUNT)
    np.testing.assert_allclose(device.download(particles)[:, :4], expected, atol=1e-5)
