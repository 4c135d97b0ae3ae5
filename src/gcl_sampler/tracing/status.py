"""The status.txt in which the tracer says what became of one process."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.emulator.driver import KERNEL_LIST
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text, require_version

STATUS_FILE = "status.txt"
STATUS_VERSION = 1
MAX_STATUS_BYTES = 1 << 28

_RANK = re.compile(r"rank-(\d{1,18})", re.ASCII)
_FIRST_LINE = re.compile(r"gcl-tracer (\d{1,9}) ?(\w*)", re.ASCII)
_NUMBERS = re.compile(r"(\d{1,20}) (\d{1,20})", re.ASCII)
_TRACE = re.compile(r"kernel-(\d+)(-ctx_0x[0-9a-f]+)?\.traceg\.xz")


@dataclass(frozen=True)
class Status:
    directory: Path
    run: str
    launches: dict[int, int]  # how many each context made; absent if the process died first
    samples: dict[int, int]  # warp instructions, by number in the plan
    warnings: list[str]
    errors: list[str]
    differences: list[str]  # from the first pass


def rank_of_directory(directory: Path) -> int | None:
    match = _RANK.fullmatch(directory.name)
    return int(match[1]) if match else None


def rank_directory(output: Path, rank: int | None) -> Path:
    return output if rank is None else output / f"rank-{rank}"


def read_status(directory: Path) -> Status | None:
    """None if our tracer did not fill this directory."""
    path = directory / STATUS_FILE
    first, *lines = (read_text(path, MAX_STATUS_BYTES) if path.is_file() else "").strip().split("\n")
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


def statuses_of_run(output: Path, run: str) -> list[Status]:
    """Of the processes that one `trace` command started. Other ranks' commands may be at work beside it."""
    own = []
    for directory in (output, *sorted(output.glob("rank-*"))):
        # Only the first line is looked at in another command's file, which may be half written.
        path = directory / STATUS_FILE
        if (
            path.is_file()
            and f" {run}\n".encode() in path.read_bytes()[:64]
            and (status := read_status(directory))
        ):
            own.append(status)
    return own


def tidy(directory: Path) -> int:
    """Once the process has ended, list all its finished traces, drop the unfinished, and return the count.

    The tracer lists in launch order, so a launch that overtook one that never finished is not listed yet.
    """
    for partial in directory.glob(".kernel-*.partial"):
        partial.unlink()
    path = directory / KERNEL_LIST
    listed = set(path.read_text().split()) if path.exists() else set()
    finished = [match for trace in directory.iterdir() if (match := _TRACE.fullmatch(trace.name))]
    unlisted = sorted(
        (match[2] or "", int(match[1]), match[0]) for match in finished if match[0] not in listed
    )
    if unlisted:
        with path.open("a") as file:
            file.write("".join(f"{name}\n" for *_, name in unlisted))
    return len(finished)


def vacate(directory: Path) -> None:
    """Remove what the tracer left in a directory that has no trace, and a rank's directory with it."""
    for path in (directory / STATUS_FILE, directory / KERNEL_LIST, *directory.glob("kernel-*.touched.xz")):
        path.unlink(missing_ok=True)
    if rank_of_directory(directory) is not None and not any(directory.iterdir()):
        directory.rmdir()
