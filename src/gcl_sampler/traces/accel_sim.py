"""Accel-Sim's traces: a directory or tar archive of them, a kernel list, or one trace.

Our own tracer writes this format too.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, combinations, groupby
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.archive import is_archive
from gcl_sampler.traces.folders import DirectoryFolder, Folder, open_folder, traces_in
from gcl_sampler.traces.kernel_list import (
    COMPRESSION_SUFFIXES,
    KERNEL_LIST,
    LEFT_OUT_CAUSE,
    LEFT_OUT_SUFFIX,
    LeftOutError,
    ListLine,
    current_lists,
    in_launch_order,
    is_list_name,
    is_trace_name,
    list_entries,
    trace_stem,
    uncompressed_name,
)
from gcl_sampler.traces.launch import context_of
from gcl_sampler.traces.reduced_list import starts_with_staged_trace
from gcl_sampler.traces.storage import DiskFile, MissingFile, TraceFile
from gcl_sampler.traces.workload import Workload

_RANK = re.compile(r"rank-(\d+)")
_COMPARED_LAUNCHES = 8
_SHOWN_WARNINGS = 5


class _ListedLaunches(NamedTuple):
    """The launches of one kernel list, or of one directory that has none."""

    directory: str
    list_name: str | None
    files: Sequence[TraceFile]


def recognises(path: Path) -> bool:
    """Accept any file or directory, since a kernel list may have any name."""
    return path.is_dir() or path.is_file()


def open_traces(path: Path) -> Workload:
    if path.is_file() and is_trace_name(path.name):
        return Workload(path, [DiskFile(path)])
    if path.is_file() and not is_archive(path):
        return _open_list(path)
    folder = open_folder(path)
    parts = _listed_parts(folder) or _unlisted_parts(folder)
    if not parts:
        raise _no_workload(folder)
    workload = _as_traced(path, folder, parts)
    remarks = (*workload.remarks, *_remarks_on_lists(workload, parts), *_remarks_on_left_out(folder, parts))
    return replace(workload, remarks=remarks)


def _open_list(path: Path) -> Workload:
    folder = DirectoryFolder(path.parent)
    parts = _read_lists(folder, [path.name])
    # A list of another name is the user's own choice of launches, so the tracer's status does not apply.
    workload = _as_traced(path, folder, parts) if is_list_name(path.name) else Workload(path, parts[0].files)
    return replace(workload, reduced=starts_with_staged_trace(folder.list_text(path.name)))


def _as_traced(path: Path, folder: Folder, parts: Sequence[_ListedLaunches]) -> Workload:
    """Make the workload, with the warnings and the unfinished state that our tracer recorded, if any."""
    unfinished, warnings = None, []
    for directory, same_place in groupby(parts, lambda part: part.directory):
        if status := folder.status(directory):
            contexts = {int(context_of(file.name) or "0", 16) for part in same_place for file in part.files}
            unfinished = unfinished or status.unfinished(contexts)
            warnings += [f"warning: when {status.directory} was traced, {text}." for text in status.warnings]
    files = [file for part in parts for file in part.files]
    return Workload(path, files, unfinished, remarks=warnings[:_SHOWN_WARNINGS])


def _search(folder: Folder, wanted_in: Callable[[str], list[str]]) -> dict[str, list[str]]:
    """The wanted files of each directory that has some. What lies below such a directory is passed over."""
    found, waiting = {}, [""]
    while waiting:
        directory = waiting.pop()
        if names := wanted_in(directory):
            found[directory] = [posixpath.join(directory, name) for name in names]
        else:
            waiting += folder.below(directory)
    return found


def _of_one_program(folder: Folder, found: dict[str, list[str]]) -> list[str]:
    """Put the directories in order, and refuse several unless they are the ranks of one run."""
    directories = sorted(found)
    if len(directories) < 2:
        return directories
    ranks = {directory: _RANK.fullmatch(posixpath.basename(directory)) for directory in directories}
    numbers = {directory: int(rank[1]) for directory, rank in ranks.items() if rank}
    if len(numbers) < len(directories) or len(set(map(posixpath.dirname, directories))) > 1:
        cause = f"holds several workloads, such as {directories[0]} and {directories[1]}."
        hint = "Give one of them." if folder.root.is_dir() else "Unpack it, and give one of them."
        raise InputError(cause, folder.root, hint=hint)
    return sorted(directories, key=numbers.__getitem__)


def _is_reduced_list(folder: Folder, directory: str, name: str) -> bool:
    return uncompressed_name(name) == KERNEL_LIST and starts_with_staged_trace(
        folder.list_text(posixpath.join(directory, name))
    )


def _program_lists(folder: Folder, directory: str) -> list[str]:
    lists = filter(is_list_name, folder.names_in(directory))
    return current_lists(name for name in lists if not _is_reduced_list(folder, directory, name))


def _listed_parts(folder: Folder) -> list[_ListedLaunches]:
    found = _search(folder, partial(_program_lists, folder))
    names = [name for directory in _of_one_program(folder, found) for name in found[directory]]
    return _read_lists(folder, names) if names else []


def _read_lists(folder: Folder, names: list[str]) -> list[_ListedLaunches]:
    # The first context's grouped list may stand under both its names.
    distinct = {(posixpath.dirname(name), folder.list_text(name)): name for name in names}
    parts = []
    for (directory, text), name in distinct.items():
        entries = list_entries(text, str(folder.root / name))
        parts.append(_ListedLaunches(directory, name, [_locate(folder, name, entry) for entry in entries]))
    if not any(part.files for part in parts):
        raise InputError("names no launches.", folder.root / names[0], 1)
    return parts


def _locate(folder: Folder, list_name: str, entry: ListLine) -> TraceFile:
    name = posixpath.join(posixpath.dirname(list_name), entry.file_name)
    if name.endswith(LEFT_OUT_SUFFIX):
        left_out = LeftOutError(LEFT_OUT_CAUSE, folder.root / list_name, entry.line)
        return MissingFile(f"{folder.root}/{name}", left_out)
    if file := folder.find(name):
        return file
    # Traces are often packed or unpacked after the list was written.
    plain = uncompressed_name(name)
    for other in (plain, *(plain + suffix for suffix in COMPRESSION_SUFFIXES)):
        if not entry.cut and (file := folder.find(other)):
            return file
    shown = entry.file_name[:200]
    cause = f"the list is cut short in the middle of a name, {shown!r}." if entry.cut else None
    reason = InputError(
        cause or f"names {shown}, {folder.why_missing(name)}.", folder.root / list_name, entry.line
    )
    return MissingFile(f"{folder.root}/{name}", reason)


def _unlisted_parts(folder: Folder) -> list[_ListedLaunches]:
    found = _search(folder, partial(traces_in, folder))
    parts = []
    for directory in _of_one_program(folder, found):
        files = [folder.find(name) or _missing(folder, name) for name in in_launch_order(found[directory])]
        parts.append(_ListedLaunches(directory, None, files))
    return parts


def _missing(folder: Folder, name: str) -> MissingFile:
    return MissingFile(
        f"{folder.root}/{name}", InputError(f"holds {name}, {folder.why_missing(name)}.", folder.root)
    )


def _no_workload(folder: Folder) -> InputError:
    if _search(folder, lambda directory: list(filter(is_list_name, folder.names_in(directory)))):
        cause = "holds a plan, whose kernel list has only samples and primers, and no program's traces."
        return InputError(cause, folder.root, hint="Give the traces that the plan was made from.")
    hint = "Give the directory that holds one, or the list itself if it has another name."
    return InputError(
        "holds no kernel list (kernelslist.g or kernelslist) and no traces.", folder.root, hint=hint
    )


def _remarks_on_lists(workload: Workload, parts: list[_ListedLaunches]) -> Iterator[str]:
    root = workload.path
    if parts[0].list_name is None:
        yield (
            f"note: {root} has no kernel list, so its traces are taken in the order of their ids. "
            "A launch whose trace is absent goes unnoticed."
        )
    elif repeated := _repeating_lists(workload, parts):
        first, second = repeated
        how = f"give it in place of the directory: {root / first}" if root.is_dir() else "unpack the archive."
        yield (
            f"warning: the kernel lists {first} and {second} of {root} repeat each other, as after tracing "
            f"twice into one directory. Both are counted. To use one list alone, {how}"
        )
    elif len(parts) > 1:
        yield f"note: {root} has {len(parts)} kernel lists (contexts or ranks), taken one after another."


def _repeating_lists(workload: Workload, parts: list[_ListedLaunches]) -> tuple[str, str] | None:
    """Find two lists in one directory that start with the same kernels, as after tracing twice into it."""
    if len({part.directory for part in parts}) == len(parts):
        return None
    firsts = accumulate((len(part.files) for part in parts), initial=1)
    starts = [
        range(first, first + min(len(part.files), _COMPARED_LAUNCHES))
        for first, part in zip(firsts, parts, strict=False)
    ]
    calls = workload.calls(number for start in starts for number in start)
    for (one, its_start), (other, others_start) in combinations(zip(parts, starts, strict=True), 2):
        pairs = zip(its_start, others_start, strict=True)
        # One run may have stopped before the other, but a few equal launches alone prove nothing.
        comparable = one.directory == other.directory and 0 < len(its_start) == len(others_start)
        if comparable and all(a in calls and calls[a] == calls.get(b) for a, b in pairs):
            return str(one.list_name), str(other.list_name)
    return None


def _remarks_on_left_out(folder: Folder, parts: list[_ListedLaunches]) -> Iterator[str]:
    """Note unlisted traces, the only sign of a list cut at a line's end, or an ungrouped context."""
    listed = {trace_stem(file.name) for part in parts for file in part.files}
    left_out = {
        stem: posixpath.join(directory, name)
        for directory in {part.directory for part in parts}
        for name in traces_in(folder, directory)
        if (stem := trace_stem(name)) not in listed
    }
    if left_out:
        count = f"{len(left_out):,} of its traces, such as {min(left_out.values())}"
        yield f"note: the kernel list of {folder.root} leaves out {count}."
