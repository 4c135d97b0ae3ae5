"""Reduce the values that instructions wrote to eight numbers for each PC."""

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.traces.values import ValueStatistics


def value_statistics(pcs: NDArray[np.uint32], values: NDArray[np.int32]) -> dict[int, ValueStatistics]:
    """Population moments and linearly interpolated quartiles, for all PCs at once."""
    if not len(pcs):
        return {}
    keys = np.sort((pcs.astype(np.int64) << 32) + (values.astype(np.int64) + (1 << 31)))
    ordered = ((keys & 0xFFFF_FFFF) - (1 << 31)).astype(np.float64)
    starts = np.flatnonzero(np.diff(keys >> 32, prepend=-1))
    counts = np.diff(starts, append=len(keys))

    mean = np.add.reduceat(ordered, starts) / counts
    deviations = ordered - np.repeat(mean, counts)
    squares = deviations * deviations
    std = np.sqrt(np.add.reduceat(squares, starts) / counts)
    third = np.add.reduceat(squares * deviations, starts) / counts
    # Rounding keeps the noise of symmetric values, which would not compress, out of the trace.
    skewness = np.round(third / np.where(std > 0, std, 1) ** 3, 2) + 0.0

    places = starts + np.linspace(0, 1, 5)[:, None] * (counts - 1)
    low, high = ordered[np.floor(places).astype(np.int64)], ordered[np.ceil(places).astype(np.int64)]
    rows = np.vstack([mean, std, skewness, low + (high - low) * (places % 1)]).T.tolist()
    return {pc: ValueStatistics(*row) for pc, row in zip((keys[starts] >> 32).tolist(), rows, strict=True)}
