"""From directories with only the launches that a plan chose, to a source that can be simulated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gcl_sampler.gpu import gpu_for_binary_version
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.plan import Hardware
from gcl_sampler.plans.tracer_settings import NEW_TRACER_FILE, id_ranges
from gcl_sampler.profiles.numbering import match_traces
from gcl_sampler.simulation.chosen_traces import ChosenTraces, open_chosen_traces
from gcl_sampler.simulation.designs import Design
from gcl_sampler.simulation.hardware import hardware_of, planned_hardware
from gcl_sampler.simulation.staging import WholeTraces
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import OneOrMorePaths, path_list
from gcl_sampler.traces import open_workload
from gcl_sampler.traces.recordings import open_recordings
from gcl_sampler.traces.storage import MissingFile
from gcl_sampler.traces.touched import is_second_pass

TracePlaces = OneOrMorePaths | None


def trace_places(traces: TracePlaces) -> list[Path]:
    return [] if traces is None else list(dict.fromkeys(path_list(traces)))


def find_chosen_traces(
    plan: Plan, table: LaunchTable, places: Sequence[Path], jobs: int | None
) -> ChosenTraces | None:
    """Match the traces in `places` to the plan's samples.

    Return None if no matching is needed: there are no places, or the place holds the plan's own traces after
    a move, or a second pass of our tracer.
    """
    if plan.profile and not places:
        hint = f"Trace the program with the plan's {NEW_TRACER_FILE}, and give --traces DIR."
        raise InputError("is a profile, so the plan has no traces yet.", plan.traces, hint=hint)
    if not places:
        return None
    if len(places) == 1 and (is_second_pass(places[0]) or _are_moved(plan, table, places[0], jobs)):
        return None
    recordings, damage = open_recordings(places)
    if not recordings:
        raise damage[0]
    unread = [
        f"{len(damage):,} of the traces cannot be read, such as {one.located_cause}" for one in damage[:1]
    ]
    try:
        match = match_traces(plan, table, recordings, places[0])
    except InputError as error:
        raise InputError(error.cause, error.path, hint="\n".join([*unread, error.hint or ""])) from None
    source = open_chosen_traces(plan, table, match.kinds, match.files, places[0], jobs)
    return replace(source, notes=[*match.notes, *unread, *source.notes])


def _are_moved(plan: Plan, table: LaunchTable, place: Path, jobs: int | None) -> bool:
    """Whether there are so many traces that they must be the very ones that the plan was made from."""
    if plan.profile or table.facts["one_sm"].any():
        return False
    ranges = id_ranges((sample.kernel_id for sample in plan.samples), plan.lead_in)
    try:
        workload = open_workload(place)
        if sum(not isinstance(file, MissingFile) for file in workload.files) < len(table):
            return False
        # Where the tracer's settings name every launch, a new recording is as long as the first.
        if sum(last - first + 1 for first, last in ranges) >= plan.launch_count:
            WholeTraces(workload, table, jobs).require_unchanged()
    except InputError:
        return False
    return True


def default_hardware(chosen: ChosenTraces) -> Hardware:
    """The GPU to simulate. For a plan made from a profile without --gpu, it is that of the traces."""
    plan = chosen.plan
    if plan.profile is None or plan.profile.gpu_chosen:
        return planned_hardware(plan)
    return hardware_of(gpu_for_binary_version(int(chosen.records[plan.launches[0]]["binary_version"])))


def with_notes_on_traces(designs: Mapping[str, Design], chosen: ChosenTraces) -> dict[str, Design]:
    """Add to each design's notices how the traces were matched, and what could not be primed."""
    noted = {}
    for name, design in designs.items():
        priming = chosen.priming_notes(design.simulator.identity.gpu) if design.primed else []
        noted[name] = replace(design, notices=(*design.notices, *chosen.notes, *priming))
    return noted
