"""Decide whether a command may write where it was told to.

A command replaces a file only if this program wrote it and the command does not read it. Our files are known
by their content, because those of the first release carry no mark.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import is_stream

# Says whether the existing file or directory is one that this program wrote.
Recogniser = Callable[[Path], bool]

_HEAD_BYTES = 1 << 16
_MAX_DOCUMENT_BYTES = 1 << 28


def output_path(output: Path | str) -> Path:
    """Refuse an empty name, which an unset shell variable gives and which `Path` would read as `.`."""
    if isinstance(output, str) and not output.strip():
        raise InputError("the output's name is empty.", hint="Name a file or directory, or `.` for this one.")
    return Path(output)


def check_output(path: Path, is_ours: Recogniser, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse to replace `path` if it is an input, holds an input, or was not written by this program.

    Call it before the work starts. Devices, pipes and empty files hold nothing that could be lost.
    A path that lies below a file is refused too, since it could not be written.
    """
    if not path.exists():
        nearest = next((place for place in path.parents if place.exists()), Path())
        if not nearest.is_dir():
            raise InputError("is a file, but the output needs a directory here.", nearest)
        return
    if is_stream(path):
        return
    for source in inputs:
        if source is not None and _is_or_holds(path, Path(source)):
            relation = "is also an input" if path.samefile(source) else f"holds the input {source}"
            raise InputError(f"{relation}, and would be replaced.", path, hint="Choose another output.")
    if path.is_file() and path.stat().st_size == 0:
        return
    if not is_ours(path):
        raise InputError(
            "is not an earlier output of this command, and would be replaced.",
            path,
            hint="Move it away, or choose another output.",
        )


def _is_or_holds(path: Path, source: Path) -> bool:
    if not source.exists():
        return False
    # Comparing files rather than names sees through links.
    return any(path.samefile(place) for place in (source, *source.resolve().parents))


def head(path: Path, size: int = _HEAD_BYTES) -> bytes:
    """The start of a file, or nothing if it is a directory or cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def is_page(path: Path) -> bool:
    """Whether this is one of our HTML pages."""
    start = head(path)
    return start.startswith(b"<!doctype html>") and " · GCL-Sampler</title>".encode() in start


def table_starting_with(*columns: str) -> Recogniser:
    """Recognise a CSV file as we write it, by the first columns of its header."""
    wanted = [column.encode() for column in columns]
    return lambda path: head(path).partition(b"\n")[0].split(b",")[: len(wanted)] == wanted


def document_with(*keys: str) -> Recogniser:
    """Recognise a JSON object by keys that it has at its top level."""

    def is_ours(path: Path) -> bool:
        try:
            document = json.loads(head(path, _MAX_DOCUMENT_BYTES))
        except (ValueError, RecursionError):
            return False
        return isinstance(document, dict) and all(key in document for key in keys)

    return is_ours
