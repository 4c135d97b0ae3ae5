"""Kernel lists: which files hold a workload's launches, and in what order."""

import io
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import decode_text, read_limited
from gcl_sampler.traces.launch import context_of
from gcl_sampler.traces.storage import decompressed, read_errors_about

# The name that Accel-Sim's post-processor gives its list, and that we give ours.
KERNEL_LIST = "kernelslist.g"
MAX_LIST_BYTES = 1 << 29
MAX_LIST_LINES = 10_000_000
# Our tracer lists a launch that it was told to leave out under a name with this ending, and writes no file.
LEFT_OUT_SUFFIX = ".left-out"
LEFT_OUT_CAUSE = "`trace --skip-kernel` left this launch out."
COMPRESSION_SUFFIXES = (".xz", ".gz", ".zst", ".bz2")

_COMPRESSED = f"({'|'.join(map(re.escape, COMPRESSION_SUFFIXES))})?"
_LIST_NAME = re.compile(rf"kernelslist(_ctx_0x[0-9a-f]+)?(\.g)?{_COMPRESSED}", re.IGNORECASE)
_TRACE_NAME = re.compile(rf"\.trace[gz]?{_COMPRESSED}$", re.IGNORECASE)
_COMMAND = re.compile(r"(?i:memcpy|memset|cuda|nccl)|cu[A-Z]")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//)")


class LeftOutError(InputError):
    """The launch has no trace because the user wanted none."""


class ListLine(NamedTuple):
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
    """Read a list's text. It may be compressed, since `xz *` packs the list along with its traces."""
    with read_errors_about(name):
        text = decode_text(read_limited(decompressed(file), MAX_LIST_BYTES, name, size), name)
    if text.count("\n") > MAX_LIST_LINES:
        raise InputError(f"has more than the limit of {MAX_LIST_LINES:,} lines.", name, MAX_LIST_LINES + 1)
    return text


def list_entries(text: str, path: str) -> Iterator[ListLine]:
    """Yield the lines that name a launch. Copies are passed over, and so is anything else, with a note."""
    ignored = []
    for number, line in enumerate(io.StringIO(text), 1):
        command = _COMMENT.split(line, 1)[0].strip().rstrip(",;").strip().strip('"')
        if not command:
            continue
        whole = is_trace_name(command) and "," not in command
        unfinished = not line.endswith("\n")
        if whole or command.lower().startswith("kernel") or (unfinished and "kernel".startswith(command)):
            yield ListLine(command, number, cut=unfinished and not whole)
        elif not _COMMAND.match(command):
            ignored.append((number, command))
    if ignored:
        number, command = ignored[0]
        more = f", and {len(ignored) - 1:,} more such lines" if len(ignored) > 1 else ""
        notice(f"note: {path}:{number}: passed over {command[:40]!r}, which names no trace{more}.")


def current_lists(names: Iterable[str]) -> list[str]:
    """Of one directory's lists, those that name its launches, in the order of their contexts."""
    # Of a list and its compressed copy, the plain one counts.
    by_plain_name = {uncompressed_name(name): name for name in sorted(names, reverse=True)}
    # The post-processor leaves the raw lists beside the grouped ones that it made from them.
    grouped = [name for name in by_plain_name if name.lower().endswith(".g")]
    return [by_plain_name[name] for name in sorted(grouped or by_plain_name)]


def trace_stem(name: str) -> str:
    """What the raw, grouped and compressed files of one launch have in common."""
    return _TRACE_NAME.sub("", posixpath.basename(name))


def in_launch_order(names: Iterable[str]) -> list[str]:
    """One trace for each launch, by context and then by id, for a directory that has lost its list."""
    # A stem keeps the last of its files: grouped sorts after raw, and plain is put after compressed.
    preferred = sorted(names, key=lambda name: (uncompressed_name(name).lower(), -len(name)))
    by_stem = {trace_stem(name): name for name in preferred}

    def place(stem: str) -> tuple[str, list[str]]:
        return context_of(stem) or "", [part.zfill(20) for part in re.split(r"(\d+)", stem)]

    return [by_stem[stem] for stem in sorted(by_stem, key=place)]
