"""The per-launch table that every profiler's export becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TIME = "time_ns"
CYCLES = "cycles"


@dataclass(frozen=True)
class Metric:
    """One value per launch in a base unit, NaN where the profiler gave none."""

    values: NDArray[np.float64]
    unit: str
    additive: bool  # a count adds up over launches; a rate or a setting does not


@dataclass(frozen=True)
class Profile:
    """Kernel launches in the order in which the program made them.

    `grids` counts blocks and `blocks` threads. Each has three columns, one (the product) where
    the profiler gives no more, or none.
    """

    path: Path
    tool: str
    names: Sequence[str]
    grids: NDArray[np.int64]
    blocks: NDArray[np.int64]
    metrics: Mapping[str, Metric]

    def __len__(self) -> int:
        return len(self.names)

    def values(self, metric: str) -> NDArray[np.float64]:
        """A metric's value per launch: all NaN if it was not measured."""
        found = self.metrics.get(metric)
        return found.values if found else np.full(len(self), np.nan)

    @property
    def total_ns(self) -> float | None:
        """The kernels' time added up, or None for a profile without times."""
        times = self.values(TIME)
        return None if np.isnan(times).all() else float(np.nansum(times))
