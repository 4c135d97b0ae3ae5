from pathlib import Path

import numpy as np


def main(device, rounds="2", launches="6"):
    device.load(Path(__file__).with_suffix(".cu"))
    size = 3000
    order = device.to_device(np.random.default_rng(0).permutation(size).astype(np.int32))
    source, target = device.to_device(np.ones(size, np.float32)), device.allocate(size, np.float32)
    flags = device.allocate(size, np.int8)
    for _ in range(int(launches)):
        device.launch("smooth", 32, 96, source, order, target, flags, size, int(rounds))
        source, target = target, source
