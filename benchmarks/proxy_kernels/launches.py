"""A driver for the emulator: `main(device, NAME, LENGTH)` launches one of the proxy benchmark's kernels.

LENGTH multiplies its size.
"""

from pathlib import Path

import numpy as np

# The size of each launch: mostly the trips of its outermost loop. A `wide_` one is long by its grid instead.
SIZES = {
    **{"nbody": 256, "triad": 256, "mandelbrot": 400, "tiled_gemm": 640, "gather": 256, "spmv": 8192},
    **{"tensor_gemm": 1616, "monte_carlo": 100, "chebyshev": 600, "jacobi": 162, "histogram": 200},
    **{"collatz": 3, "pathfinder": 160, "nearest_centre": 40, "wide_triad": 1280, "wide_mandelbrot": 32},
}
# These fill four Turing SMs.
BLOCKS, THREADS = 16, 256
WAVE = BLOCKS * THREADS


def main(device, name, length="1"):
    device.load(Path(__file__).with_name("kernels.cu"))
    rng = np.random.default_rng(10)

    def reals(count, dtype=np.float32):
        return device.to_device(rng.random(count).astype(dtype))

    def integers(count, limit):
        return device.to_device(rng.integers(0, limit, count).astype(np.uint32))

    def nbody(count):
        return 32, 128, reals(4 * count), reals(4 * WAVE), count

    def triad(trips):
        return *line, *(reals(WAVE * trips) for _ in range(3)), 1.5, WAVE * trips

    def mandelbrot(limit):
        return (8, 6), (16, 8), integers(128 * 48, 1), limit

    def tiled_gemm(depth):
        return (8, 4), (16, 16), reals(64 * depth), reals(depth * 128), reals(64 * 128), 128, depth

    def gather(trips):
        return *line, integers(WAVE * trips, 1 << 16), reals(1 << 16), reals(WAVE), WAVE * trips

    def spmv(rows):
        starts = np.concatenate([[0], np.cumsum(rng.integers(4, 120, rows))]).astype(np.int32)
        columns = np.repeat(np.arange(rows), np.diff(starts)) + rng.integers(0, 512, starts[-1])
        matrix = device.to_device(starts), device.to_device(columns.astype(np.int32)), reals(starts[-1])
        return *line, *matrix, reals(rows + 512), reals(rows), rows

    def tensor_gemm(depth):
        factors = reals(256 * depth, np.float16), reals(128 * depth, np.float16)
        return (8, 4), (32, 4), *factors, reals(256 * 128), 128, depth

    def monte_carlo(steps):
        return *line, reals(WAVE), 0.0, 0.01, steps

    def chebyshev(degree):
        return *line, reals(degree + 1, np.float64), reals(WAVE, np.float64), degree

    def jacobi(height):
        return *line, reals((WAVE + 64) * height), reals((WAVE + 64) * height), WAVE + 64, height

    def histogram(trips):
        return *line, integers(WAVE * trips, 1 << 32), integers(256, 1), WAVE * trips

    def collatz(numbers):
        return 32, 128, integers(WAVE, 1), numbers

    def pathfinder(height):
        return 2 * BLOCKS, THREADS, integers(2 * WAVE * height, 10), integers(2 * WAVE, 1), 2 * WAVE, height

    def nearest_centre(centres):
        return *line, reals(WAVE * 16), reals(centres * 16), integers(WAVE, 1), centres, 16

    def wide_triad(blocks):
        return blocks, THREADS, *(reals(blocks * THREADS) for _ in range(3)), 1.5, blocks * THREADS

    def wide_mandelbrot(rows):
        return (32, rows), (16, 8), integers(32 * rows * 128, 1), 12

    line = BLOCKS, THREADS
    arguments = locals()[name](SIZES[name] * int(length))
    device.launch(name.removeprefix("wide_"), *arguments)
