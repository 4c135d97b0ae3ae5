"""A driver for the emulator: `main(device, NAME)` launches one kernel of held_out.cu."""

from pathlib import Path

import numpy as np

THREADS = 256
SIZES = {
    "film_grain": 14_000,  # blocks
    "langevin": 42,  # frames
    "hash_grid": 720,  # blocks
    "burning_ship": 36,  # blocks along each side
    "quantise": 1_900_000,  # values
}


def main(device, name, size=None):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(16)

    def reals(count, low=-1.0, dtype=np.float32):
        return device.to_device(rng.uniform(low, 1, count).astype(dtype))

    def film_grain(blocks):
        pixels = np.arange(blocks * THREADS)
        picture = 0.5 + 0.45 * np.sin(pixels * 3e-3) * np.sin(pixels * 2e-6)
        return blocks, THREADS, device.to_device(picture.astype(np.float32)), reals(len(pixels))

    def langevin(frames):
        return 120, THREADS, reals(frames * 64), frames, reals(frames * 120 * THREADS)

    def hash_grid(blocks):
        return blocks, THREADS, reals(blocks * THREADS // 8, low=0), reals(8 << 17), reals(blocks * THREADS)

    def burning_ship(side):
        return (side, side), (16, 16), 16 * side, 128, reals(side * side * THREADS)

    def quantise(count):
        return 960, THREADS, reals(count), count, reals(count, dtype=np.float16), reals(1024)

    launches = (film_grain, langevin, hash_grid, burning_ship, quantise)
    arguments = next(each for each in launches if each.__name__ == name)
    device.launch(name, *arguments(int(size or SIZES[name])))
