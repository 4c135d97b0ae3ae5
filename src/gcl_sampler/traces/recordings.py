"""Traces of only some of a program's launches, as Accel-Sim's tracer leaves them when it is given ranges.

Kernel lists are passed over, because each run of an old tracer replaces the list of the run before. A trace's
header says which launch it is.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.archive import is_archive
from gcl_sampler.traces.folders import DirectoryFolder, Folder, open_folder, traces_in
from gcl_sampler.traces.formats import open_workload
from gcl_sampler.traces.header import Header
from gcl_sampler.traces.kernel_list import in_launch_order
from gcl_sampler.traces.launch import Launch, context_of
from gcl_sampler.traces.reading import read_header
from gcl_sampler.traces.storage import TraceFile
from gcl_sampler.traces.workload import KernelCall, Workload

# A row of the tracer's statistics: the trace's name, the kernel, the grid, its blocks, and the block.
_STATS_ROW = re.compile(
    r"kernel-(\d{1,18})[^,\s]*, ?([^,\n]+), ?((?:\d{1,10}, ?){3})-?\d+, ?((?:\d{1,10}, ?){3})", re.ASCII
)


class TracedLaunch(NamedTuple):
    file: TraceFile
    call: KernelCall


@dataclass
class Recording:
    """One context's traces in one directory, by the tracer's id.

    `roster` is every launch that the tracer saw there, traced or not, from id 1. It is empty where the
    tracer's statistics are missing, or are of another run than the traces.
    """

    directory: str
    context: str | None
    traces: dict[int, TracedLaunch] = field(default_factory=dict)
    roster: list[KernelCall] = field(default_factory=list)


def open_recordings(paths: Sequence[Path]) -> tuple[list[Recording], list[InputError]]:
    """The recordings in and below these places, and why any trace's header could not be read."""
    recordings: list[Recording] = []
    damage: list[InputError] = []
    for path in dict.fromkeys(paths):
        folder, files = _find_traces(path)
        found: dict[tuple[str, str | None], Recording] = {}
        for number, header in sorted(Workload(path, files).map(_header, jobs=1), key=lambda pair: pair[0]):
            if isinstance(header, InputError):
                damage.append(header)
                continue
            file = files[number - 1]
            place = posixpath.dirname(file.name), context_of(file.name)
            traces = found.setdefault(place, Recording(*place)).traces
            if (other := traces.get(header.kernel_id)) and other.file.name != file.name:
                cause = f"has the kernel id {header.kernel_id}, and so has {other.file.name}."
                raise InputError(cause, file.name, hint="Give the traces as the tracer wrote them.")
            traces[header.kernel_id] = TracedLaunch(file, KernelCall(header.name, header.grid, header.block))
        for recording in found.values():
            recording.roster = _roster(folder, recording)
        recordings += found.values()
    _complete_rosters(recordings)
    return recordings, damage


def _find_traces(path: Path) -> tuple[Folder, Sequence[TraceFile]]:
    if not path.is_dir() and not (path.is_file() and is_archive(path)):
        return DirectoryFolder(path.parent), open_workload(path).files
    folder = open_folder(path)
    files = [file for name in _trace_names(folder, "") if (file := folder.find(name))]
    # Other formats, such as HyFiSS's, have no files of these names.
    return folder, files or open_workload(path).files


def _trace_names(folder: Folder, directory: str) -> Iterator[str]:
    yield from (posixpath.join(directory, name) for name in in_launch_order(traces_in(folder, directory)))
    for below in sorted(folder.below(directory)):
        yield from _trace_names(folder, below)


def _header(launch: Launch) -> Header | InputError:
    try:
        return read_header(launch)
    except InputError as error:
        return error


def _roster(folder: Folder, recording: Recording) -> list[KernelCall]:
    """Read the tracer's list of all launches. Return nothing if it has gaps or contradicts the traces."""
    name = f"stats_ctx_{recording.context}" if recording.context else "stats.csv"
    file = folder.find(posixpath.relpath(posixpath.join(recording.directory, name), folder.root))
    try:
        text = b"".join(file.chunks()).decode(errors="replace") if file else ""
    except InputError:
        return []
    # A million launches have few distinct calls, so each is parsed once.
    calls: dict[tuple[str, ...], KernelCall] = {}
    roster: list[KernelCall] = []
    for row in _STATS_ROW.finditer(text):
        if int(row[1]) != len(roster) + 1:
            return []
        if (cells := row.group(2, 3, 4)) not in calls:
            x, y, z, block_x, block_y, block_z = map(int, re.findall(r"\d+", row[3] + row[4]))
            calls[cells] = KernelCall(row[2].strip(), (x, y, z), (block_x, block_y, block_z))
        roster.append(calls[cells])
    is_of_these = all(roster[place - 1 : place] == [one.call] for place, one in recording.traces.items())
    return roster if is_of_these else []


def _complete_rosters(recordings: Sequence[Recording]) -> None:
    """Extend each roster to the longest one that starts with it, since a run may stop after its range."""
    longest_first = sorted(recordings, key=lambda recording: -len(recording.roster))
    for recording in filter(lambda recording: recording.roster, recordings):
        recording.roster = next(
            other.roster
            for other in longest_first
            if other.roster[: len(recording.roster)] == recording.roster
        )
