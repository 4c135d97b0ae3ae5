"""Tell which of a plan's launches each trace is, when the tracer may have counted differently.

A tracer can see launches that a profiler left out, miss others, and count each context on its own. So an id
is believed only where names and shapes bear it out. The tracer's list of all launches settles the matter.
Without that list, a constant offset is tried, and then the samples' order.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.table import Integers
from gcl_sampler.plans.tracer_settings import id_ranges, spelt
from gcl_sampler.profiles.alignment import name_keys, pair_in_order
from gcl_sampler.profiles.names import short_name, template_key
from gcl_sampler.profiles.planning import refined
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.recordings import Recording, TracedLaunch
from gcl_sampler.traces.storage import TraceFile
from gcl_sampler.traces.workload import KernelCall

_UNKNOWN = -1


@dataclass
class TraceMatch:
    """The trace of each launch, by number. `kinds` numbers the table's rows by kernel and shape."""

    kinds: Integers
    files: dict[int, TraceFile] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Kinds:
    """Gives a number, its kind, to each kernel and shape, so that planned and traced launches compare."""

    def __init__(self, table: LaunchTable, recordings: Sequence[Recording]) -> None:
        calls = {call for one in recordings for call in (*one.roster, *(t.call for t in one.traces.values()))}
        planned, traced = table.distinct_names, sorted({call.name for call in calls})
        planned_keys, traced_keys = name_keys(planned, traced) if table.profiled else (planned, traced)
        shapes = np.hstack([table.facts["grid"], table.facts["block"]])
        groups = refined(table.name_index, shapes.T)
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        codes: dict[tuple[object, ...], int] = {}
        keys = ((planned_keys[table.name_index[row]], *shapes[row].tolist()) for row in firsts)
        self.of_rows: Integers = np.array([codes.setdefault(key, len(codes)) for key in keys])[groups]
        key_of, grid, block = dict(zip(traced, traced_keys, strict=True)), shapes[0, :3], shapes[0, 3:]
        self._of_calls = {
            call: codes.get(
                (key_of[call.name], *_as_profiled(call.grid, grid), *_as_profiled(call.block, block)),
                len(codes),
            )
            for call in calls
        }

    def of(self, calls: Sequence[KernelCall]) -> Integers:
        return np.array([self._of_calls[call] for call in calls], np.int64)


def _as_profiled(size: tuple[int, int, int] | None, planned: Integers) -> tuple[int, int, int]:
    """Reduce a grid or block to what the profile gave of it: three sizes, their product, or nothing."""
    x, y, z = size or (0, 0, 0)
    return (x, y, z) if planned[1] else (x * y * z if planned[0] else 0, 0, 0)


@dataclass(frozen=True, eq=False)
class _Numbering:
    """The tracer's ids for some rows of the table. Both arrays ascend."""

    rows: Integers
    ids: Integers

    def rows_at(self, ids: Integers) -> Integers:
        """The row that has each of these ids, or `_UNKNOWN`."""
        places = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.where(self.ids[places] == ids, self.rows[places], _UNKNOWN)


@dataclass(frozen=True, eq=False)
class _Fit:
    """A numbering that explains a recording. `as_planned` says that it has the ids that the plan expects."""

    numbering: _Numbering
    as_planned: bool
    note: str | None = None


def _planned_numberings(table: LaunchTable) -> Iterator[_Numbering]:
    """Yield the ids that the plan expects in each context of each process."""
    ids = table.facts["kernel_id"]
    for context in np.unique(table.context_index):
        rows = np.flatnonzero(table.context_index == context)
        for part in np.split(rows, np.flatnonzero(np.diff(ids[rows]) <= 0) + 1):
            yield _Numbering(part, ids[part])


class _Matcher:
    """Works out which row of the table each trace records.

    `found` has the answer so far, and `misfits` the recordings that no numbering explains.
    """

    def __init__(self, plan: Plan, table: LaunchTable, recordings: Sequence[Recording]) -> None:
        self.plan, self.table = plan, table
        self.recordings = sorted(recordings, key=lambda recording: -len(recording.roster))
        self.kinds, self.numberings = _Kinds(table, recordings), list(_planned_numberings(table))
        self.samples = table.rows(plan.launches)
        self.origin = "the profile" if table.profiled else "the plan's traces"
        self.found: dict[int, TracedLaunch] = {}  # by row
        self.notes: list[str] = []
        self.misfits: list[Recording] = []
        self.tracer_ids = table.facts["kernel_id"].copy()  # as far as is known; 0 for a launch it never saw

    @property
    def missing(self) -> list[int]:
        return [row for row in self.samples.tolist() if row not in self.found]

    def fit_each(self) -> None:
        """Assign each recording to the context of the plan that it fits best."""
        taken: defaultdict[str, Integers] = defaultdict(lambda: np.zeros(0, np.int64))
        listed = np.zeros(len(self.table), np.int64)
        for recording in self.recordings:
            roster = self.kinds.of(recording.roster or self._own_roster(recording))
            used = taken[recording.directory]
            tried = (
                self._fit(recording, roster, numbering, used) for numbering in self._numberings_for(recording)
            )
            if not (fits := [fit for fit in tried if fit]):
                self.misfits.append(recording)
                continue
            best = max(fits, key=lambda fit: self._merit(recording, fit, used))
            if any(
                one.as_planned and not np.isin(one.numbering.rows[0], best.numbering.rows) for one in fits
            ):
                self.notes.append("several contexts ran the same kernels, and may be taken for one another.")
            self._accept(recording.traces, best)
            taken[recording.directory] = np.concatenate([used, best.numbering.rows])
            if recording.roster or not best.as_planned:
                listed[best.numbering.rows] = best.numbering.ids
        # A context without traces leaves no recording, so only with one context is an unlisted launch unseen.
        is_complete = len(self.numberings) == 1 and listed.any()
        self.tracer_ids = listed if is_complete else np.where(listed > 0, listed, self.tracer_ids)

    def _numberings_for(self, recording: Recording) -> list[_Numbering]:
        """The numberings that a recording may follow. An old tracer counts on through all contexts."""
        if recording.context is None and self.table.profiled and len(self.numberings) > 1:
            return [_Numbering(np.arange(len(self.table)), self.table.launches)]
        return self.numberings

    def _own_roster(self, recording: Recording) -> list[KernelCall]:
        """Make a roster from the traces themselves, if every launch from the first was traced."""
        ids = range(1, len(recording.traces) + 1)
        is_whole = len(ids) > len(self.samples) and all(one in recording.traces for one in ids)
        return [recording.traces[one].call for one in ids] if is_whole else []

    def _merit(self, recording: Recording, fit: _Fit, taken: Integers) -> tuple[int, ...]:
        """A key by which the best fit is the largest.

        Planned ids come first, then a context that is still free, then the most missing samples supplied.
        """
        rows = fit.numbering.rows_at(np.array(list(recording.traces)))
        is_fresh = fit.numbering.rows[0] not in taken
        return fit.as_planned, is_fresh, int(np.isin(self.missing, rows).sum()), len(fit.numbering.rows)

    def _fit(
        self, recording: Recording, roster: Integers, numbering: _Numbering, taken: Integers
    ) -> _Fit | None:
        """Try the recording as this context. Other recordings of its directory have the rows in `taken`."""
        free = numbering.rows[~np.isin(numbering.rows, taken)]
        # With nothing left, this is another run into the same directory, whose context had a new address.
        free = free if len(free) else numbering.rows
        seen = dict(enumerate(roster.tolist(), 1)) if len(roster) else self._kinds_by_id(recording.traces)
        ids, kinds = np.array(list(seen)), np.array(list(seen.values()))
        rows = numbering.rows_at(ids)
        known = rows != _UNKNOWN
        if (
            len(free) == len(numbering.rows)
            and known.any()
            and (self.kinds.of_rows[rows] == kinds)[known].all()
        ):
            last, note = int(ids.max()), None
            is_longer, is_shorter = (
                last > numbering.ids[-1],
                bool(recording.roster) and last < numbering.ids[-1],
            )
            if self.table.profiled and (is_longer or is_shorter):
                note = (
                    f"the tracer counted {'' if recording.roster else 'at least '}{last:,} launches, and the "
                    f"profile has {len(numbering.rows):,}. They agree as far as both go, so ids are trusted. "
                    "The estimate is of the profile's launches."
                )
            listed = numbering.ids <= (last if recording.roster else numbering.ids[-1])
            return _Fit(_Numbering(numbering.rows[listed], numbering.ids[listed]), as_planned=True, note=note)
        if not len(roster):
            return None
        places = pair_in_order(roster, self.kinds.of_rows[free])
        paired = np.flatnonzero(places != _UNKNOWN)
        if 2 * len(paired) <= min(len(roster), len(free)):
            return None
        note = (
            f"the tracer counted differently from {self.origin}, so launches are paired by kernel, shape and "
            f"order: {len(paired):,} match, {len(roster) - len(paired):,} are only the tracer's, and "
            f"{len(free) - len(paired):,} are only the plan's."
        )
        return _Fit(_Numbering(free[places[paired]], paired + 1), as_planned=False, note=note)

    def _kinds_by_id(self, traces: Mapping[int, TracedLaunch]) -> dict[int, int]:
        ids = sorted(traces)
        return dict(zip(ids, self.kinds.of([traces[one].call for one in ids]).tolist(), strict=True))

    def _accept(self, traces: Mapping[int, TracedLaunch], fit: _Fit) -> None:
        for row, traced in zip(fit.numbering.rows_at(np.array(list(traces))), traces.values(), strict=True):
            if row != _UNKNOWN:
                self.found.setdefault(int(row), traced)
        self.notes += [fit.note] if fit.note else []

    def fit_together(self) -> None:
        """Try all traces as one recording, with shifted ids or in the samples' order.

        This is the last resort, for ids that do not fit when the tracer's list of launches is lost.
        """
        if len(self.numberings) > 1 or any(recording.roster for recording in self.recordings):
            return
        traces = {one: traced for recording in self.recordings for one, traced in recording.traces.items()}
        seen, numbering = self._kinds_by_id(traces), self.numberings[0]
        ids, planned = np.array(list(seen)), self.table.facts["kernel_id"][self.samples]
        offsets = self._offsets(seen, numbering)
        complete = (one for one in offsets if planned[0] + one in seen and np.isin(planned + one, ids).all())
        offset = next(complete, None)
        if offset is None and list(seen.values()) == self.kinds.of_rows[self.samples].tolist():
            note = "the traces' ids are not the plan's, so they are matched by kernel, shape and order."
            fit = _Fit(_Numbering(self.samples, ids), as_planned=False, note=note)
        elif offsets:
            offset = offsets[0] if offset is None else offset
            note = (
                f"the tracer counted differently from {self.origin}: by the kernels and shapes, "
                f"its ids are {abs(offset):,} {'higher' if offset > 0 else 'lower'}."
            )
            fit = _Fit(_Numbering(numbering.rows, numbering.ids + offset), as_planned=False, note=note)
        else:
            return
        self.found, self.notes, self.misfits = {}, [], []
        self.tracer_ids[fit.numbering.rows] = fit.numbering.ids
        self._accept(traces, fit)

    def _offsets(self, seen: Mapping[int, int], numbering: _Numbering) -> list[int]:
        """The offsets to the planned ids under which every trace fits, smallest first."""
        first_id, first_kind = next(iter(seen.items()))
        offsets = first_id - numbering.ids[self.kinds.of_rows[numbering.rows] == first_kind]
        for kernel_id, kind in seen.items():
            rows = numbering.rows_at(kernel_id - offsets)
            offsets = offsets[(rows != _UNKNOWN) & (self.kinds.of_rows[rows] == kind)]
        return sorted(offsets.tolist(), key=abs)

    def misfit(self) -> str:
        """Describe the first trace whose kernel or shape is not the one that the plan has under its id."""
        recording = self.misfits[0]
        for kernel_id, kind in self._kinds_by_id(recording.traces).items():
            traced, row = recording.traces[kernel_id], int(self.numberings[0].rows_at(np.array(kernel_id)))
            if row == _UNKNOWN or self.kinds.of_rows[row] != kind:
                planned = "no launch" if row == _UNKNOWN else self.describe(row)
                return (
                    f"{Path(traced.file.name).name} is {_described(traced.call)}, "
                    f"but in {self.origin} id {kernel_id:,} is {planned}"
                )
        return f"{recording.directory} has more contexts than {self.origin}"

    def describe(self, row: int) -> str:
        grid, block = (self.table.facts[size][row].tolist() for size in ("grid", "block"))
        name = self.table.distinct_names[self.table.name_index[row]]
        return _described(KernelCall(name, tuple(filter(None, grid)), tuple(filter(None, block))))


def _described(call: KernelCall) -> str:
    sizes = ", ".join("×".join(map(str, size)) for size in (call.grid, call.block) if size)
    return short_name(call.name) + (f"<<<{sizes}>>>" if sizes else "")


def match_traces(plan: Plan, table: LaunchTable, recordings: Sequence[Recording], place: Path) -> TraceMatch:
    """Find the launch of the plan that each trace records, and refuse the traces if a sample is missing."""
    matcher = _Matcher(plan, table, recordings)
    matcher.fit_each()
    if matcher.missing and matcher.misfits:
        matcher.fit_together()
    if matcher.missing:
        raise _refusal(matcher, place)
    if matcher.misfits:
        count = sum(len(recording.traces) for recording in matcher.misfits)
        matcher.notes.append(
            f"{count:,} traces fit no context of the plan, and are unused: {matcher.misfit()}."
        )
    matcher.notes += _other_instances(matcher)
    files = {int(table.launches[row]): traced.file for row, traced in sorted(matcher.found.items())}
    return TraceMatch(matcher.kinds.of_rows, files, list(dict.fromkeys(matcher.notes)))


def _other_instances(matcher: _Matcher) -> list[str]:
    """Note a sample whose template arguments differ. It is no error, since tools spell them differently."""
    table = matcher.table
    for row in matcher.samples.tolist():
        names = table.distinct_names[table.name_index[row]], matcher.found[row].call.name
        planned, traced = map(template_key, names)
        if planned and traced and planned != traced and "…" not in planned + traced:
            return [
                f"some samples match only by function and shape: launch {table.launches[row]:,} is "
                f"{short_name(names[0])} in the profile, and {short_name(names[1])} in its trace."
            ]
    return []


def _refusal(matcher: _Matcher, place: Path) -> InputError:
    missing, launches = matcher.missing, matcher.table.launches
    cause = (
        f"has no trace of {len(missing):,} of the plan's {len(matcher.samples):,} samples, "
        f"the first being launch {launches[missing[0]]:,}, {matcher.describe(missing[0])}."
    )
    lines = [note[0].upper() + note[1:] for note in dict.fromkeys(matcher.notes)]
    ids = matcher.tracer_ids[missing]
    if matcher.misfits:
        lines += [
            f"The traces do not fit the plan: {matcher.misfit()}.",
            "Trace the same program on the same input, and keep the tracer's statistics (stats.csv or "
            "stats_ctx_*) beside the traces: they show how it counted.",
        ]
    elif (ids < 1).any():
        unseen = launches[missing][ids < 1]
        lines.append(
            f"The tracer never saw launch {unseen[0]:,}. Tracers of 2024 and "
            "before miss cooperative, extended and graph launches, so use a later one. If the program "
            "varies from run to run, fix its seed, and profile it again."
        )
    else:
        lines += [
            "Trace these into another directory, and give --traces for each. An old tracer takes each range "
            "as DYNAMIC_KERNEL_LIMIT_START and _END.",
            f'export DYNAMIC_KERNEL_RANGE="{spelt(id_ranges(ids.tolist(), matcher.plan.lead_in))}"',
        ]
    return InputError(cause, place, hint="\n".join(lines))
