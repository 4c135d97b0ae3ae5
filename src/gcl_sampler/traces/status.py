"""Read the status.txt in which our tracer says what became of one process."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text, require_version
from gcl_sampler.support.outputs import head

STATUS_FILE = "status.txt"
STATUS_VERSION = 1
MAX_STATUS_BYTES = 1 << 28

_MARK = b"gcl-tracer "
_FIRST_LINE = re.compile(r"gcl-tracer (\d{1,9}) ?(\w*)", re.ASCII)
_NUMBERS = re.compile(r"(\d{1,20}) (\d{1,20})", re.ASCII)
# After this error the tracer goes on, and lists the launch so that it shows as missing.
_LISTED_GAP = " has no trace, because "


@dataclass(frozen=True)
class Status:
    """What our tracer recorded about one traced process."""

    directory: Path
    run: str
    launches: dict[int, int]  # how many each context made; absent if the process died first
    samples: dict[int, int]  # warp instructions, by number in the plan
    warnings: list[str]
    errors: list[str]
    differences: list[str]  # how a second pass differed from the first

    def unfinished(self, contexts: Iterable[int]) -> InputError | None:
        """Why launches may be missing after the last trace, given the contexts that have traces."""
        if stops := [error for error in self.errors if _LISTED_GAP not in error]:
            reason = stops[0].rstrip(".")
        elif not self.launches or not self.launches.keys() >= set(contexts):
            reason = "the program was stopped before its end, or is still running"
        else:
            return None
        return InputError(f"tracing did not finish: {reason}.", self.directory / STATUS_FILE)


def status_name(directory: str) -> str:
    return posixpath.join(directory, STATUS_FILE)


def starts_like_status(data: bytes) -> bool:
    """Whether our tracer wrote this. A user's own status.txt may hold anything."""
    return _MARK in data[:64]


def read_status(directory: Path) -> Status | None:
    """Read the directory's status, or return None if our tracer did not write one there."""
    path = directory / STATUS_FILE
    if not path.is_file() or not starts_like_status(head(path)):
        return None
    return parse_status(read_text(path, MAX_STATUS_BYTES), directory)


def parse_status(content: str, directory: Path) -> Status | None:
    path = directory / STATUS_FILE
    first, *lines = content.strip().split("\n")
    if not (match := _FIRST_LINE.fullmatch(first.strip())):
        return None
    require_version(int(match[1]), STATUS_VERSION, "a tracer's status", path)
    texts: dict[str, list[str]] = defaultdict(list)
    numbers: dict[str, dict[int, int]] = {"launches": {}, "sample": {}}
    for number, line in enumerate(lines, 2):
        kind, _, text = line.strip().partition(" ")
        if kind in numbers and (pair := _NUMBERS.fullmatch(text)):
            numbers[kind][int(pair[1])] = int(pair[2])
        elif kind in ("warning", "error", "differs"):
            texts[kind].append(text)
        elif kind:
            raise InputError(f"{line[:40]!r} is not a line of a tracer's status.", path, number)
    return Status(
        directory,
        match[2],
        numbers["launches"],
        numbers["sample"],
        texts["warning"],
        texts["error"],
        texts["differs"],
    )
