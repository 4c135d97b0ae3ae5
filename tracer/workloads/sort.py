"""Sort tables by a key, some of them nearly in order already."""

from math import ceil
from pathlib import Path

import numpy as np

BLOCK = 128
# Rows, and the share of keys that are out of place.
TABLES = (
    (900, 1.0),
    (400, 1.0),
    (2000, 0.05),
    (250, 0.3),
    (14000, 1.0),
    (1000, 0.02),
    (500, 1.0),
    (1800, 1.0),
)


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(11)
    for count, disorder in TABLES:
        size = 1 << (count - 1).bit_length()
        host_keys = np.sort(rng.choice(1 << 30, count, replace=False)).astype(np.uint32)
        moved = np.flatnonzero(rng.random(count) < disorder)
        host_keys[moved] = host_keys[rng.permutation(moved)]
        table = rng.random((count, 4), np.float32)
        keys, order = device.allocate(size, np.uint32), device.allocate(size, np.int32)
        rows, result = device.to_device(table), device.allocate(table.shape, np.float32)
        device.upload(keys[:count], host_keys)
        device.launch("pad", size // BLOCK, BLOCK, keys, order, count)
        for stage in range(1, size.bit_length()):
            for step in reversed(range(stage)):
                device.launch(
                    "compare_exchange", size // 2 // BLOCK, BLOCK, keys, order, 1 << stage, 1 << step
                )
        device.launch("gather", ceil(count / BLOCK), BLOCK, rows, order, result, count)
        np.testing.assert_array_equal(device.download(result), table[np.argsort(host_keys)])
