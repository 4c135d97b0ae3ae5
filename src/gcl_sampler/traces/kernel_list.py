"""Kernel lists: which files hold a workload's launches, and in what order."""

import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError

MAX_LIST_BYTES = 1 << 29
MAX_LAUNCHES = 10_000_000
COMPRESSION_SUFFIXES = (".xz", ".gz", ".zst")

_LIST_NAME = re.compile(r"kernelslist(_ctx_0x[0-9a-f]+)?(\.g)?", re.IGNORECASE)
_TRACE_NAME = re.compile(r"\.trace[gz]?(\.xz|\.gz|\.zst)?$", re.IGNORECASE)
_COMMAND = re.compile(r"#|//|memcpy|memset|cuda|cu[A-Z]|nccl", re.IGNORECASE)
_RANK = re.compile(r"rank-(\d+)")


class Entry(NamedTuple):
    """A launch's line in a list. `cut` marks a last line that stops before the end of a trace's name."""

    file_name: str
    line: int
    cut: bool


def is_list_name(name: str) -> bool:
    return _LIST_NAME.fullmatch(name) is not None


def is_trace_name(name: str) -> bool:
    return _TRACE_NAME.search(name) is not None


def list_entries(text: str, path: str) -> Iterator[Entry]:
    ignored = []
    for number, line in enumerate(io.StringIO(text), 1):
        command = line.strip().rstrip(",;").strip().strip('"')
        if not command or command.startswith(("#", "//")):
            continue
        whole = is_trace_name(command) and "," not in command
        unfinished = not line.endswith("\n")
        if whole or command.lower().startswith("kernel") or (unfinished and "kernel".startswith(command)):
            yield Entry(command, number, cut=unfinished and not whole)
        elif not _COMMAND.match(command):
            ignored.append((number, command))
    if ignored:
        number, command = ignored[0]
        more = f", and {len(ignored) - 1:,} more such lines" if len(ignored) > 1 else ""
        notice(f"note: {path}:{number}: passed over {command[:40]!r}, which names no trace{more}.")


def choose_lists(candidates: Iterable[str], source: Path) -> list[str]:
    """Of the lists under `source`, those of its one workload, in order: ranks, then contexts."""
    by_directory: dict[str, list[str]] = defaultdict(list)
    for candidate in sorted(candidates):
        by_directory[posixpath.dirname(candidate)].append(candidate)
    if not by_directory:
        raise InputError("holds no kernel list (kernelslist.g or kernelslist).", source)
    depth = min(len(Path(directory).parts) for directory in by_directory)
    directories = [directory for directory in by_directory if len(Path(directory).parts) == depth]
    if len(directories) > 1:
        ranks = {directory: _RANK.fullmatch(posixpath.basename(directory)) for directory in directories}
        numbers = {directory: int(rank[1]) for directory, rank in ranks.items() if rank}
        if len(numbers) < len(directories) or len(set(map(posixpath.dirname, directories))) > 1:
            cause = f"holds several workloads, such as {directories[0]} and {directories[1]}."
            raise InputError(cause, source, hint="Give one of them.")
        directories.sort(key=numbers.__getitem__)
    chosen = []
    for directory in directories:
        # The post-processor leaves the raw lists beside the grouped ones that it made from them.
        grouped = [name for name in by_directory[directory] if name.lower().endswith(".g")]
        chosen += grouped or by_directory[directory]
    return chosen
