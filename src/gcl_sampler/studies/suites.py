"""Find the workloads below a directory, such as Accel-Sim's `hw_run`.

That tree holds each run in `…/APP/ARGUMENTS/traces`, and its scripts call the run `APP/ARGUMENTS`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.folders import DirectoryFolder
from gcl_sampler.traces.kernel_list import is_list_name, is_trace_name, uncompressed_name
from gcl_sampler.traces.reduced_list import parse_name, starts_with_staged_trace

_MAX_DEPTH = 8
_TRACES = "traces"
# Beside its traces, each run has links of these names to the programs' input data, which is large.
_DATA_LINKS = ("data", "data_dirs")
_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz|txz)$")
_RANK = re.compile(r"rank-\d+")


def find_workloads(root: Path) -> dict[str, Path]:
    """The workloads at `root` or below it, by name. What is no suite is one workload, named for itself."""
    if not root.is_dir():
        return _named([root], root)
    found = list(dict.fromkeys(_search(root, 0, set())))
    archives = [path for path in _children(root) if _ARCHIVE.search(path.name) and path.is_file()]
    for archive in archives if len(found) > 1 else ():
        if not archive.with_name(_ARCHIVE.sub("", archive.name)).is_dir():
            notice(f"warning: {archive} lies beside unpacked workloads, and is left out of the study.")
    return _named(found or archives or [root], root)


def _children(directory: Path) -> list[Path]:
    try:
        return sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    except OSError as error:
        notice(f"warning: {directory} is left out of the study: {error.strerror}.")
        return []


def _search(directory: Path, depth: int, seen: set[Path]) -> Iterator[Path]:
    if depth > _MAX_DEPTH or directory.resolve() in seen:
        return
    seen.add(directory.resolve())
    children = _children(directory)
    if any(map(_belongs_to_program, children)):
        yield directory.parent if depth and _RANK.fullmatch(directory.name) else directory
        return
    below = [
        path for path in children if path.is_dir() and not (path.name in _DATA_LINKS and path.is_symlink())
    ]
    if directory.name == _TRACES and depth > 1 and not below:
        notice(f"warning: {directory} has no traces, so it is left out of the study.")
    for path in below:
        yield from _search(path, depth + 1, seen)


def _belongs_to_program(path: Path) -> bool:
    """Whether this is a trace or a kernel list, and not one of a plan's samples or their list."""
    if not is_list_name(path.name):
        return is_trace_name(path.name) and not parse_name(uncompressed_name(path.name))
    with suppress(InputError):
        return not starts_with_staged_trace(DirectoryFolder(path.parent).list_text(path.name))
    return True


def _named(paths: list[Path], root: Path) -> dict[str, Path]:
    """Each by its last two directories below the root, or by all of them where two would share a name."""
    parts = {path: _name_parts(path.relative_to(root)) or _name_parts(root.resolve())[-1:] for path in paths}
    sharing = Counter(own[-2:] for own in parts.values())
    names = {path: "/".join(own[-2:] if sharing[own[-2:]] == 1 else own) for path, own in parts.items()}
    if len(set(names.values())) < len(paths):
        names = {path: path.relative_to(root).as_posix() for path in paths}
    return {name or _TRACES: path for path, name in names.items()}


def _name_parts(path: Path) -> tuple[str, ...]:
    """The path without the endings that all workloads have."""
    if path.name == _TRACES or is_list_name(path.name):
        return _name_parts(path.parent)
    return (*path.parent.parts, _ARCHIVE.sub("", path.name)) if path.name else ()
