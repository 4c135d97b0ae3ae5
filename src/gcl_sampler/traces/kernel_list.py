"""Kernel lists: which files hold a workload's launches, and in what order."""

import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import decode_text, read_limited
from gcl_sampler.traces.storage import decompressed, reading

MAX_LIST_BYTES = 1 << 29
MAX_LIST_LINES = 10_000_000
COMPRESSION_SUFFIXES = (".xz", ".gz", ".zst", ".bz2")

_COMPRESSED = f"({'|'.join(map(re.escape, COMPRESSION_SUFFIXES))})?"
_LIST_NAME = re.compile(rf"kernelslist(_ctx_0x[0-9a-f]+)?(\.g)?{_COMPRESSED}", re.IGNORECASE)
_TRACE_NAME = re.compile(rf"\.trace[gz]?{_COMPRESSED}$", re.IGNORECASE)
_COMMAND = re.compile(r"(?i:memcpy|memset|cuda|nccl)|cu[A-Z]")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//)")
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


def uncompressed_name(name: str) -> str:
    stem, suffix = posixpath.splitext(name)
    return stem if suffix.lower() in COMPRESSION_SUFFIXES else name


def read_list(file: io.BufferedReader, name: Path | str, size: int = 0) -> str:
    """A list's text. `xz *` compresses the list along with its traces."""
    with reading(name):
        text = decode_text(read_limited(decompressed(file), MAX_LIST_BYTES, name, size), name)
    if text.count("\n") > MAX_LIST_LINES:
        raise InputError(f"has more than the limit of {MAX_LIST_LINES:,} lines.", name, MAX_LIST_LINES + 1)
    return text


def list_entries(text: str, path: str) -> Iterator[Entry]:
    ignored = []
    for number, line in enumerate(io.StringIO(text), 1):
        command = _COMMENT.split(line, 1)[0].strip().rstrip(",;").strip().strip('"')
        if not command:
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
        by_directory[posixpath.dirname(candidate) or "."].append(candidate)
    if not by_directory:
        hint = "Give the directory that holds one, or the list itself if it has another name."
        raise InputError("holds no kernel list (kernelslist.g or kernelslist).", source, hint=hint)
    # A list further down, such as a plan's, belongs to the workload that it stands in.
    directories = [
        directory
        for directory in by_directory
        if not any(above.as_posix() in by_directory for above in PurePosixPath(directory).parents)
    ]
    if len(directories) > 1:
        ranks = {directory: _RANK.fullmatch(posixpath.basename(directory)) for directory in directories}
        numbers = {directory: int(rank[1]) for directory, rank in ranks.items() if rank}
        if len(numbers) < len(directories) or len(set(map(posixpath.dirname, directories))) > 1:
            cause = f"holds several workloads, such as {directories[0]} and {directories[1]}."
            hint = "Give one of them." if source.is_dir() else "Unpack it, and give one of them."
            raise InputError(cause, source, hint=hint)
        directories.sort(key=numbers.__getitem__)
    chosen = []
    for directory in directories:
        # Of a list and its compressed copy, the plain one counts.
        names = {uncompressed_name(name): name for name in reversed(by_directory[directory])}
        # The post-processor leaves the raw lists beside the grouped ones that it made from them.
        grouped = [name for name in names if name.lower().endswith(".g")]
        chosen += [names[name] for name in sorted(grouped or names)]
    return chosen
