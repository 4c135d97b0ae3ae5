"""Per-launch results from wherever users have them: a CSV file, Accel-Sim's log or a hardware profile."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.plans.provenance import load_provenance, read_record
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.profiles import Alignment, Profile, align, is_profile, read_profile
from gcl_sampler.profiles.names import function_key
from gcl_sampler.profiles.planning import filled_with_means
from gcl_sampler.profiles.profile import TIME_NS
from gcl_sampler.simulation.accel_sim.log import is_log
from gcl_sampler.simulation.accel_sim.results import load_results
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.workload import KernelCall


@dataclass(frozen=True)
class Measurements:
    """Results for each launch. From a profile without cycles, they hold times instead, and `unit` says so."""

    results: Results
    unit: str = CYCLES
    matching: str | None = None  # of a profile: how its launches matched the traces'
    notes: Sequence[str] = ()  # of a profile: what it failed to measure

    @property
    def from_hardware(self) -> bool:
        return self.matching is not None


def load_measurements(
    path: Path, launch_count: int, table: Callable[[], LaunchTable], only: Collection[int] | None = None
) -> Measurements:
    """Read a results file, a log or a profile. With `only`, just these launches need to have results.

    Making the `table` can be slow, so it is called only for a file that can be checked against it.
    """
    # A look at a pipe would empty it.
    if not (path.is_file() and is_profile(path)):
        if read_record(path):
            # This refuses results that we simulated from other traces.
            load_provenance(path, table().traces_digest)
        agree = _agrees_with_profile if path.is_file() and is_log(path) and table().profiled else None
        return Measurements(load_results(path, launch_count, only, table, agree))
    launches = table()
    profile = read_profile(path)
    rows, alignment = _align(profile, launches, only)
    matching = alignment.describe("launches" if len(rows) == len(launches) else "samples")
    notice(f"note: {matching}")
    notes = [f"{path.name}: {caveat}" for caveat in profile.caveats]
    for note in notes:
        notice(f"warning: {note}")
    has_cycles = bool(np.isfinite(alignment.cycles).any())
    counters = dict(alignment.values) if has_cycles else {CYCLES: alignment.time_ns}
    results = Results(launches.launches[rows], counters, str(path))
    return Measurements(results, CYCLES if has_cycles else TIME_NS, matching, notes)


def _agrees_with_profile(logged: KernelCall, profiled: KernelCall) -> bool:
    """Whether a log and a profile may speak of the same call. Either may lack the name or the sizes."""
    sizes = ((logged.grid, profiled.grid), (logged.block, profiled.block))
    if any(
        ran and known and known[0] and math.prod(ran) != math.prod(filter(None, known))
        for ran, known in sizes
    ):
        return False
    return not logged.name or function_key(logged.name) == function_key(profiled.name)


def _align(
    profile: Profile, table: LaunchTable, samples: Collection[int] | None
) -> tuple[Integers, Alignment]:
    """Align the profile with the samples if it holds exactly those, and otherwise with the whole workload."""

    def against(rows: Integers) -> Alignment:
        names = [table.distinct_names[index] for index in table.name_index[rows].tolist()]
        return align(profile, names, table.extents("grid")[rows], table.extents("block")[rows])

    if samples is not None and len(samples) == len(profile):
        rows = table.rows(sorted(samples))
        with suppress(InputError):
            if not len((alignment := against(rows)).only_in_traces):
                return rows, alignment
    rows = np.arange(len(table))
    return rows, against(rows)


def measured_times(path: Path, table: LaunchTable) -> Floats:
    """A time for every row of the table. A launch that a profile missed gets the mean of its name's."""
    measurements = load_measurements(path, table.launch_count, lambda: table)
    times = measurements.results.counters[CYCLES]
    if measurements.from_hardware and (known := np.isfinite(times)).any():
        return filled_with_means(times, known, [table.name_index])
    # This refuses results that lack a launch.
    return measurements.results.take(table.launches)[CYCLES]
