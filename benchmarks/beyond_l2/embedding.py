"""Train an embedding table of 16 MiB, whose rows are asked for with a skewed popularity."""

from pathlib import Path

import numpy as np

from gcl_sampler.emulator.device import Device

ROWS, WIDTH, BAGS, BAG_ROWS, STEPS, BLOCK = 1 << 17, 32, 1024, 8, 9, 256
SKEW = 2.5


def main(device: Device) -> None:
    device.load(Path(__file__).with_suffix(".cu"))
    random = np.random.default_rng(1)
    by_popularity = random.permutation(ROWS).astype(np.int32)
    table = device.allocate((ROWS, WIDTH), np.float32)
    pooled, slope = (device.allocate((BAGS, WIDTH), np.float32) for _ in range(2))
    blocks = BAGS * WIDTH // BLOCK
    for _ in range(STEPS):
        rows = device.to_device(by_popularity[(ROWS * random.random(BAGS * BAG_ROWS) ** SKEW).astype(int)])
        device.launch("gather", blocks, BLOCK, table, rows, pooled)
        device.launch("gradient", blocks // 4, BLOCK, pooled, slope)
        device.launch("update", blocks, BLOCK, table, rows, slope)
