"""Align pairs of related DNA sequences of several lengths."""

from pathlib import Path

import numpy as np

TILE, GAP = 8, 2
LENGTHS = (96, 256, 64, 160, 128, 320, 48, 192, 112)


def reference(first, second):
    n = len(first)
    score = -GAP * np.add.outer(np.arange(n + 1), np.arange(n + 1))
    for diagonal in range(2, 2 * n + 1):
        i = np.arange(max(1, diagonal - n), min(n, diagonal - 1) + 1)
        j = diagonal - i
        matched = score[i - 1, j - 1] + np.where(first[i - 1] == second[j - 1], 2, -1)
        score[i, j] = np.maximum(matched, np.maximum(score[i - 1, j], score[i, j - 1]) - GAP)
    return score


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(1)
    for n in LENGTHS:
        first = rng.integers(4, size=n, dtype=np.int8)
        second = np.where(rng.random(n) < 0.2, rng.integers(4, size=n, dtype=np.int8), np.roll(first, 3))
        borders = np.zeros((n + 1, n + 1), np.int32)
        borders[0] = borders[:, 0] = -GAP * np.arange(n + 1)
        score, tiles = device.to_device(borders), n // TILE
        common = score, device.to_device(first), device.to_device(second), n + 1, GAP
        for diagonal in range(tiles):
            device.launch("align_upper", diagonal + 1, TILE, *common, diagonal)
        for diagonal in range(tiles, 2 * tiles - 1):
            device.launch("align_lower", 2 * tiles - 1 - diagonal, TILE, *common, diagonal, tiles)
        np.testing.assert_array_equal(device.download(score), reference(first, second))
