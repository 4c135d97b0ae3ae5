"""Find the directories that one `trace` command filled, and tidy them once its program has ended."""

import re
from pathlib import Path
from typing import Literal

from gcl_sampler.traces.kernel_list import KERNEL_LIST
from gcl_sampler.traces.status import STATUS_FILE, Status, read_status

_RANK = re.compile(r"rank-(\d{1,18})", re.ASCII)
_TRACE = re.compile(r"kernel-(\d+)(-ctx_0x[0-9a-f]+)?\.traceg\.xz")


def rank_of_directory(directory: Path) -> int | None:
    match = _RANK.fullmatch(directory.name)
    return int(match[1]) if match else None


def rank_directory(output: Path, rank: int | None) -> Path:
    return output if rank is None else output / f"rank-{rank}"


def statuses_of_run(output: Path, run: str) -> list[Status]:
    """Read the status of each process that this `trace` command started, and of no other rank's command."""
    own = []
    for directory in (output, *sorted(output.glob("rank-*"))):
        # Only the first line is looked at in another command's file, which may be half written.
        path = directory / STATUS_FILE
        is_own = path.is_file() and f" {run}\n".encode() in path.read_bytes()[:64]
        if is_own and (status := read_status(directory)):
            own.append(status)
    return own


def add_to_status(directory: Path, kind: Literal["warning", "error"], text: str) -> None:
    """Add a line to the status file of a process that has ended."""
    with (directory / STATUS_FILE).open("a") as file:
        file.write(f"{kind} {text}\n")


def complete_kernel_list(directory: Path) -> int:
    """List an ended process's finished traces, delete its unfinished ones, and return the count.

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
    """Remove the tracer's files from a directory without traces, and the directory too if it is a rank's."""
    for path in (directory / STATUS_FILE, directory / KERNEL_LIST, *directory.glob("kernel-*.touched.xz")):
        path.unlink(missing_ok=True)
    if rank_of_directory(directory) is not None and not any(directory.iterdir()):
        directory.rmdir()
