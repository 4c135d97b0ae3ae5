"""Results from the log of a run that someone made by hand: of the reduced list, or of a whole workload."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.simulation.accel_sim.log import LoggedLaunch, is_log, read_log
from gcl_sampler.simulation.counters import result_rows
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.reduced_list import parse_name
from gcl_sampler.traces.workload import KernelCall

_OTHER_TRACES = "Give the log of a run of these traces."
_SHOWN_NAME_LENGTH = 120

# Gives what the workload's launches of these numbers ran, leaving out those that it cannot tell.
CallsOf = Callable[[Collection[int]], Mapping[int, KernelCall]]
# Takes a launch as the log has it and as the workload has it, and says whether they are the same.
Agree = Callable[[KernelCall, KernelCall], bool]


def results_from_log(
    path: Path,
    counters: Sequence[str] = (),
    launch_count: int | None = None,
    calls_of: CallsOf | None = None,
    agree: Agree | None = None,
) -> Results:
    """A reduced list's traces are named for their launches. Any other run is of all launches in order.

    With `calls_of`, a run of other kernels is refused. `agree` replaces the usual test of that.
    """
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
    if not log.launches[0].trace_name:
        notice(f"note: {path} is of GPGPU-Sim's PTX mode, so it counts PTX instructions and not SASS.")
    names = [parse_name(launch.trace_name) for launch in log.launches]
    if all(names):
        numbers = [name[1] if name and name[0] == "sample" else None for name in names]
    elif launch_count in (None, len(names)):
        numbers = list(range(1, len(names) + 1))
    else:
        cause = f"has {len(names):,} launches, but the workload has {launch_count:,}."
        raise InputError(cause, path, hint="Give the log of a full run, or of PLAN/kernelslist.g.")
    numbered = {number: launch for number, launch in zip(numbers, log.launches, strict=True) if number}
    if launch_count is not None and (last := max(numbered, default=0)) > launch_count:
        raise InputError(
            f"ran launch {last:,}, but the workload has {launch_count:,}.", path, hint=_OTHER_TRACES
        )
    if calls_of is not None:
        _require_same_kernels(path, numbered, calls_of(numbered), agree or _agree)
    outcomes = {number: launch.outcome for number, launch in numbered.items()}
    primers = (launch for number, launch in zip(numbers, log.launches, strict=True) if not number)
    results = Results.from_rows(result_rows(outcomes, counters), str(path))
    if not all(names):
        return results
    return replace(results, primer_cycles=sum(primer.outcome.counters[CYCLES] for primer in primers))


def _require_same_kernels(
    path: Path, logged: Mapping[int, LoggedLaunch], traced: Mapping[int, KernelCall], agree: Agree
) -> None:
    """Compare names and sizes only. A simulator's instruction counts differ from the trace's by up to 1%."""
    different = [number for number in sorted(traced) if not agree(logged[number].call, traced[number])]
    if different:
        number = different[0]
        raise InputError(
            f"ran other kernels than the traces hold, in {len(different):,} of {len(logged):,} launches: "
            f"launch {number:,} is {_described(logged[number].call)} in the log, "
            f"but {_described(traced[number])} in the traces.",
            path,
            hint=_OTHER_TRACES,
        )


def _agree(logged: KernelCall, traced: KernelCall) -> bool:
    """A log may lack the sizes. Names are compared without their spaces, which a simulator may drop."""
    same_name = "".join(logged.name.split()) in ("", "".join(traced.name.split()))
    return same_name and logged.grid in (None, traced.grid) and logged.block in (None, traced.block)


def _described(call: KernelCall) -> str:
    name = call.name[:_SHOWN_NAME_LENGTH]
    return f"{name} on {call.grid} blocks of {call.block}" if call.grid and call.block else name


def _calls_in(table: LaunchTable, numbers: Collection[int]) -> dict[int, KernelCall]:
    sizes = (map(tuple, table.facts[field].tolist()) for field in ("grid", "block"))
    calls = zip(table.launches.tolist(), map(KernelCall, table.names, *sizes), strict=True)
    return {number: call for number, call in calls if number in numbers}


def load_results(
    path: Path,
    launch_count: int,
    only: Collection[int] | None = None,
    table: Callable[[], LaunchTable] | None = None,
    agree: Agree | None = None,
) -> Results:
    """Results or truth from either a CSV file or Accel-Sim's log, which must have run `table`'s kernels."""
    if not (path.is_file() and is_log(path)):
        return Results.load(path, only, launch_count)
    calls_of = None if table is None else lambda numbers: _calls_in(table(), numbers)
    return results_from_log(path, launch_count=launch_count, calls_of=calls_of, agree=agree)
