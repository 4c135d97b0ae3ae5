"""Traces of only some launches, as a source of samples and of primers.

A primer comes from a replay of the program, but most launches have no trace here. Programs repeat, so each of
those is replayed as a *stand-in*: a traced launch of the same kernel. That is right where a kernel works on
the same memory each time. Where it moves on to other memory, a sample starts warmer than it should, unless
enough of the launches just before it were traced too. A sample that the profile shows still warming up
gets no stand-ins.
"""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import LINE_BYTES, L2Layout, L2Model
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.table import Integers
from gcl_sampler.simulation.priming import StartState, Touches, states_before, touches_of
from gcl_sampler.simulation.staging import stage_launch
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Workload
from gcl_sampler.traces.facts import Facts
from gcl_sampler.traces.storage import MissingFile, TraceFile
from gcl_sampler.traces.survey import Survey, open_survey

_SHOWN_LAUNCHES = 8
# Runs of one program differ a little in their instructions, through spinning and atomics.
_OTHER_WORK = 0.05
# This much slower than later launches is beyond the usual timing noise.
_WARMING_UP = 1.08


@dataclass(frozen=True)
class ChosenTraces:
    """`workload` is numbered as the plan is, and only the launches in `records` have traces."""

    plan: Plan
    table: LaunchTable
    kinds: Integers  # each row's kernel and shape, as a number
    workload: Workload
    records: Mapping[int, np.void]  # of traces.facts.FACTS, by launch, in order
    notes: Sequence[str]
    jobs: int | None = None
    has_every_launch: bool = False

    def digest(self, launch: int) -> str:
        return str(self.records[launch]["digest"].tobytes().hex())

    def stage(self, launches: Collection[int], directory: Path) -> dict[int, Path]:
        ready = {launch for launch in launches if self.records[launch]["simulable"]}
        return dict(self.workload.map(partial(stage_launch, directory, ready), launches, self.jobs))

    def l2_states(self, launches: Collection[int], gpu: Gpu, layout: L2Layout) -> Iterator[StartState]:
        warming_up = set(filter(self._is_warming_up, launches))
        with open_survey(self.workload, self.table.gpu.sm_count) as survey:
            traced = (self._touches(survey, launch, gpu) for launch in self.records)
            guessed = (
                self._touches(survey, like, gpu)._replace(launch=launch) for launch, like in self._replay()
            )
            yield from heapq.merge(
                states_before(traced, warming_up, layout),
                states_before(guessed, set(launches) - warming_up, layout),
                key=lambda state: state.launch,
            )

    def priming_notes(self, gpu: Gpu) -> list[str]:
        """Which samples could not be primed from their own past."""
        unsure = set(self._without_known_past(gpu))
        if not unsure:
            return []
        stands_for = {one.launch: one.weight * one.predicted_cycles for one in self.plan.samples}
        share = sum(stands_for[launch] for launch in unsure) / sum(stands_for.values())
        shown = ", ".join(map(str, sorted(unsure)[:_SHOWN_LAUNCHES])) + ", …" * (
            len(unsure) > _SHOWN_LAUNCHES
        )
        return [
            f"{len(unsure):,} of {len(stands_for):,} samples ({share:.0%} of the workload; launches {shown}) "
            "could not be primed from their own past, because they read memory that the traced launches just "
            "before them did not touch. Their L2 is a guess, which takes each untraced launch to touch what "
            "a traced one of its kernel does. `sample --lead-in N` has more launches traced before each."
        ]

    def _touches(self, survey: Survey, launch: int, gpu: Gpu) -> Touches:
        return touches_of(launch, _facts(survey, launch).footprint, self.records[launch], gpu)

    def _replay(self) -> Iterator[tuple[int, int]]:
        """Launches in order, each with the launch whose trace is replayed for it."""
        traced = list(self.records)
        rows = self.table.rows(traced)
        # A launch goes by its kernel and shape if one such was traced, or else by its kernel alone.
        has_like = np.isin(self.kinds, self.kinds[rows])
        by_name = self.kinds.max() + 1 + self.table.name_index
        labels = np.where(has_like, self.kinds, by_name)
        # Samples are preferred: a kernel that alternates between buffers has used the sample's own before.
        samples = set(self.plan.launches)
        sampled: dict[int, list[int]] = defaultdict(list)
        others: dict[int, list[int]] = defaultdict(list)
        for launch, row in zip(traced, rows.tolist(), strict=True):
            for label in (self.kinds[row], by_name[row]):
                (sampled if launch in samples else others)[label].append(launch)

        for launch, start, end in zip(traced, [0, *(rows + 1)], rows, strict=False):
            # What an LRU cache holds depends only on the last time that each stand-in runs.
            backwards = np.unique(labels[start:end][::-1], return_index=True)[1]
            for row in np.sort(end - 1 - backwards).tolist():
                choices = sampled.get(labels[row]) or others.get(labels[row], [])
                place = bisect_left(choices, launch)
                nearest = [*choices[place : place + 1], *choices[place - 1 : place]]
                # Another shape may well mean other memory, so no launch vouches for its own in that case.
                if not has_like[row]:
                    nearest = [*choices[place - 1 : place], *choices[-1:]]
                    nearest = [other for other in nearest if other != launch]
                if nearest:
                    yield int(self.table.launches[row]), nearest[0]
            yield launch, launch

    def _is_warming_up(self, launch: int) -> bool:
        """Whether the profile shows the launch slower than like ones after it, and not for more work."""
        if not self.table.profiled:
            return False
        measured, kind = self.table.facts["measured"], self.kinds[launch - 1]
        later = measured[launch:][self.kinds[launch:] == kind]
        if not len(later) or measured[launch - 1] < _WARMING_UP * np.median(later):
            return False
        like = (record for other, record in self.records.items() if self.kinds[other - 1] == kind)
        work = [int(record["warp_instructions"]) for record in like]
        return max(work) - min(work) <= _OTHER_WORK * max(work)

    def _without_known_past(self, gpu: Gpu) -> Iterator[int]:
        """The samples whose L2 state is a guess.

        The state is known if the consecutive traces just before the sample go back to the program's start,
        fill all of L2, or touch every line that the sample reads.
        """
        samples, previous, from_start = set(self.plan.launches), -1, True
        recent = L2Model(gpu.l2_bytes)
        with open_survey(self.workload, self.table.gpu.sm_count) as survey:
            for launch, row in zip(self.records, self.table.rows(list(self.records)).tolist(), strict=True):
                if row != previous + 1:
                    recent, from_start = L2Model(gpu.l2_bytes), False
                previous, footprint = row, _facts(survey, launch).footprint
                in_doubt = launch in samples and not from_start
                if in_doubt and (held := recent.contents()).line_count < gpu.l2_bytes // LINE_BYTES:
                    lines, read, _ = footprint.lines()
                    if not np.isin(lines[read != 0], held.lines()[0]).all():
                        yield launch
                recent.touch(footprint)


def open_chosen_traces(
    plan: Plan,
    table: LaunchTable,
    kinds: Integers,
    files: Mapping[int, TraceFile],
    place: Path,
    jobs: int | None = None,
) -> ChosenTraces:
    """`files` has the traces by launch, with every sample's. Only a sample's damage is refused."""
    absent = MissingFile(str(place), InputError("has no trace of this launch.", place))
    workload = Workload(place, [files.get(launch, absent) for launch in range(1, plan.launch_count + 1)])
    useful = sorted(launch for launch in files if launch <= max(plan.launches))
    with open_survey(workload, table.gpu.sm_count) as survey:
        survey.read([launch for launch in useful if survey.cached(launch) is None], jobs=jobs)
        records = {launch: facts.fields for launch in useful if (facts := survey.cached(launch))}
        for launch in plan.launches:
            if _facts(survey, launch).fields["one_sm"]:
                cause = "holds one SM of its launch, which is enough to sample but not to simulate."
                raise InputError(cause, files[launch].name, hint="Give whole traces of the samples.")
        notes = [
            f"launch {launch:,} is not used for priming: {error.located_cause}"
            for launch, error in sorted(survey.damage.items())[:_SHOWN_LAUNCHES]
        ]
    notes += _other_work_notes(plan, table, records)
    return ChosenTraces(plan, table, kinds, workload, records, notes, jobs)


def _facts(survey: Survey, launch: int) -> Facts:
    if (facts := survey.cached(launch)) is None:
        changed = InputError("changed while it was being read.", survey.workload.launch(launch).file.name)
        raise survey.damage.get(launch, changed)
    return facts


def _other_work_notes(plan: Plan, table: LaunchTable, records: Mapping[int, np.void]) -> list[str]:
    """A note if samples have other instruction counts than planned, as when the input was different."""
    if table.profiled:
        return []
    planned = table.facts["warp_instructions"][table.rows(plan.launches)]
    found = np.array([records[launch]["warp_instructions"] for launch in plan.launches])
    differs = np.abs(found - planned) > _OTHER_WORK * planned
    if not differs.any():
        return []
    first = int(differs.argmax())
    return [
        f"{differs.sum():,} of {len(found):,} samples do other work than in the plan's traces, so the "
        f"weights may not fit: launch {plan.launches[first]:,} has {found[first]:,} warp instructions, "
        f"not {planned[first]:,}."
    ]
