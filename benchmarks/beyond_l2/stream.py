"""Copy short frames through a ring of 8 MiB, so that every launch writes back what earlier ones wrote."""

from pathlib import Path

import numpy as np

from gcl_sampler.emulator.device import Device

PIXELS, FRAMES, STEPS, BLOCK = 1 << 14, 16, 28, 256


def main(device: Device) -> None:
    device.load(Path(__file__).with_suffix(".cu"))
    frames = [[device.allocate((PIXELS, 4), np.float32) for _ in range(2)] for _ in range(FRAMES)]
    for step in range(STEPS):
        pixels = PIXELS // 4 if step % 4 == 3 else PIXELS
        device.launch("rotate_channels", pixels // BLOCK, BLOCK, *frames[step % FRAMES])
