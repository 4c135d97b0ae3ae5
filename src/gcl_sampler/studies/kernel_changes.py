"""Which kernels a design makes faster or slower, and how their stalls move."""

from collections.abc import Iterator, Sequence

import numpy as np

from gcl_sampler.plans import LaunchTable
from gcl_sampler.plans.kernels import KernelShares
from gcl_sampler.plans.paired import SampleResults
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.studies.result import KernelChange

STALL_PREFIX = "stall_"


class KernelTotals:
    """Each kernel's time and stalls on one design. Its time is its cycles times `time_per_cycle`."""

    def __init__(self, samples: SampleResults, table: LaunchTable, time_per_cycle: float) -> None:
        shares = KernelShares(samples.plan, table)
        self.times: Floats = shares.totals(samples.counters[CYCLES]) * time_per_cycle
        self._stalls = {
            name.removeprefix(STALL_PREFIX): shares.totals(values)
            for name, values in samples.counters.items()
            if name.startswith(STALL_PREFIX) and np.isfinite(values).all()
        }

    def stalls_of(self, kernel: int) -> dict[str, float]:
        return {reason: totals[kernel] for reason, totals in self._stalls.items()}


def rank_changes(
    before: KernelTotals, after: KernelTotals, table: LaunchTable, labels: Sequence[str]
) -> Iterator[KernelChange]:
    """The largest change comes first, and among equal ones the longest kernel."""
    counts, added = np.bincount(table.name_index, minlength=len(labels)), after.times - before.times
    shares = added / (before.times.sum() or 1)
    for kernel in np.lexsort((-before.times, -np.abs(added))):
        yield KernelChange(
            name=table.distinct_names[kernel],
            label=labels[kernel],
            launch_count=counts[kernel],
            baseline_time=before.times[kernel],
            time=after.times[kernel],
            change_share=shares[kernel],
            baseline_stalls=before.stalls_of(kernel),
            stalls=after.stalls_of(kernel),
        )
