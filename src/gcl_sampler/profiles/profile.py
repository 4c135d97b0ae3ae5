"""The per-launch table that every profiler's export becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

TIME_NS = "time_ns"
CYCLES = "cycles"
REGISTERS = "launch__registers_per_thread"


@dataclass(frozen=True)
class Metric:
    """One value per launch in a base unit, NaN where the profiler gave none."""

    values: NDArray[np.float64]
    unit: str
    additive: bool  # a count adds up over launches; a rate or a setting does not


def time_metric(nanoseconds: ArrayLike) -> Metric:
    return Metric(np.asarray(nanoseconds, np.float64), "ns", additive=True)


def registers_metric(per_thread: ArrayLike) -> Metric:
    return Metric(np.asarray(per_thread, np.float64), "register/thread", additive=False)


@dataclass(frozen=True)
class Profile:
    """Kernel launches in the order in which the program made them.

    `grids` counts blocks and `blocks` threads. Each has three columns, one (the product) where
    the profiler gives no more, or none.

    A summary has a row for each kernel instead of each launch, in no particular order. It alone has `calls`,
    the number of launches that each row adds up.

    `contexts` has columns of numbers, such as a process and a CUDA context, that together say in which
    context each launch was made. Only some profilers give them.
    """

    path: Path
    tool: str
    names: Sequence[str]
    grids: NDArray[np.int64]
    blocks: NDArray[np.int64]
    metrics: Mapping[str, Metric]
    notes: Sequence[str] = ()  # what the reader found that users must know to trust the figures
    calls: NDArray[np.int64] | None = None
    contexts: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        """The number of rows."""
        return len(self.names)

    @property
    def launches_per_row(self) -> NDArray[np.int64]:
        return np.ones(len(self), np.int64) if self.calls is None else self.calls

    @property
    def launch_count(self) -> int:
        return int(self.launches_per_row.sum())

    @property
    def unmeasured_count(self) -> int:
        """The launches without a time, in a profile that should have times."""
        return (
            int(self.launches_per_row[np.isnan(self.values(TIME_NS))].sum()) if TIME_NS in self.metrics else 0
        )

    @property
    def caveats(self) -> list[str]:
        """Everything to tell users along with a figure from this profile, as sentences."""
        if not self.unmeasured_count:
            return list(self.notes)
        share = f"{self.unmeasured_count:,} of {self.launch_count:,}"
        return [
            *self.notes,
            f"{share} launches were not measured. They have no time, and the total lacks them.",
        ]

    def take(self, rows: NDArray[np.int64]) -> "Profile":
        """The profile of just these rows."""
        return replace(
            self,
            names=[self.names[row] for row in rows.tolist()],
            grids=self.grids[rows],
            blocks=self.blocks[rows],
            metrics={
                name: replace(metric, values=metric.values[rows]) for name, metric in self.metrics.items()
            },
            calls=None if self.calls is None else self.calls[rows],
            contexts=None if self.contexts is None else self.contexts[rows],
        )

    def values(self, metric: str) -> NDArray[np.float64]:
        """A metric's value per launch: all NaN if it was not measured."""
        found = self.metrics.get(metric)
        return found.values if found else np.full(len(self), np.nan)

    @property
    def total_ns(self) -> float | None:
        """The kernels' time added up, or None for a profile without times."""
        times = self.values(TIME_NS)
        return None if np.isnan(times).all() else float(np.nansum(times))
