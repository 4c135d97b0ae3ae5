"""Results from the log of a run that someone made by hand: of the reduced list, or of a whole workload."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.simulation.accel_sim.log import is_log, read_log
from gcl_sampler.simulation.counters import result_rows
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.reduced_list import parse_name


def results_from_log(path: Path, counters: Sequence[str] = (), launch_count: int | None = None) -> Results:
    """A reduced list's traces are named for their launches. Any other run is of all launches in order."""
    log = read_log(path, extras=counters)
    if log.fault:
        cause = f"the run did not finish, after {len(log.launches):,} whole launches: {log.fault}."
        raise InputError(cause if is_log(path) else "is not Accel-Sim's output.", path, log.fault_line)
    if not log.launches:
        raise InputError(
            "the run simulated no launches.", path, hint="A list's lines must start with `kernel`."
        )
    if log.launch_latency:
        notice(f"note: in {path}, each launch includes {log.launch_latency:,} cycles of launch latency.")
    names = [parse_name(launch.trace_name) for launch in log.launches]
    if all(names):
        numbers = [name[1] if name and name[0] == "sample" else None for name in names]
    elif launch_count in (None, len(names)):
        numbers = list(range(1, len(names) + 1))
    else:
        cause = f"has {len(names):,} launches, but the workload has {launch_count:,}."
        raise InputError(cause, path, hint="Give the log of a full run, or of PLAN/kernelslist.g.")
    outcomes = {
        number: launch.outcome for number, launch in zip(numbers, log.launches, strict=True) if number
    }
    primers = (launch for number, launch in zip(numbers, log.launches, strict=True) if not number)
    results = Results.from_rows(result_rows(outcomes, counters), str(path))
    if not all(names):
        return results
    return replace(results, primer_cycles=sum(primer.outcome.counters[CYCLES] for primer in primers))


def load_results(path: Path, launch_count: int, only: Collection[int] | None = None) -> Results:
    """Results or truth from either a CSV file or Accel-Sim's log."""
    if path.is_file() and is_log(path):
        return results_from_log(path, launch_count=launch_count)
    return Results.load(path, only, launch_count)
