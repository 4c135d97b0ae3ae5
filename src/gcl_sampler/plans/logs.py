"""A directory of logs, with a numbered directory for each simulated launch.

Users keep directories of the same names. So each of ours lists its files, and only those are ever touched.
"""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.support.outputs import document_with, head

FAILURE_FILE = "failure.txt"
LISTING_FILE = "gcl-sampler-files.json"
_MAX_LISTING_BYTES = 1 << 26
# The first release wrote no listing, and no other files than these.
_FIRST_RELEASE_FILES = (
    *("outcome.json", FAILURE_FILE, "milestones.npz", "accel-sim.config", "accel-sim.log", "accel-sim.err"),
    *("hyfiss.config", "hyfiss.log", "hyfiss.err", "hyfiss-report.txt"),
)


class Logs(NamedTuple):
    """Where one launch's logs are now, and why it failed if it did."""

    source: Path
    failure: str | None = None


def write_logs(directory: Path, logs: Mapping[int, Logs]) -> None:
    """Replace our earlier logs by these. A failure is only a warning, so that the results are still kept."""
    remove_logs(directory)
    troubles = []
    for launch, own in logs.items():
        try:
            _write_one(directory / str(launch), own)
        except InputError as error:
            troubles.append(error.located_cause)
        except OSError as error:
            troubles.append(f"{error.filename or directory}: {error.strerror or error}.")
    if troubles:
        notice(
            f"warning: the logs of {len(troubles):,} of {len(logs):,} launches are not kept: {troubles[0]}"
        )


def move_logs(directory: Path, target: Path) -> None:
    remove_logs(target)
    for place, files in _own_files(directory):
        (target / place.name).mkdir(parents=True, exist_ok=True)
        _write_listing(target / place.name, [file.relative_to(place) for file in files])
        for file in files:
            (moved := target / file.relative_to(directory)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, moved)
        _remove(place, files)


def remove_logs(directory: Path) -> None:
    for place, files in _own_files(directory):
        _remove(place, files)


def _remove(place: Path, files: list[Path]) -> None:
    for file in [*files, place / LISTING_FILE]:
        file.unlink(missing_ok=True)
        _remove_empty(file.parent, place.parent)


def _write_one(place: Path, logs: Logs) -> None:
    names = [path.relative_to(logs.source) for path in logs.source.rglob("*") if path.is_file()]
    listed = [*names, Path(FAILURE_FILE)] if logs.failure else names
    if taken := next((name for name in listed if os.path.lexists(place / name)), None):
        raise InputError("is not ours to replace.", place / taken)
    # The listing comes first, so that a killed run leaves no file that looks foreign.
    _write_listing(place, listed)
    for name in names:
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(logs.source / name, place / name)
    if logs.failure:
        with atomic_write(place / FAILURE_FILE) as file:
            file.write(f"{logs.failure}\n")


def _write_listing(place: Path, names: list[Path]) -> None:
    with atomic_write(place / LISTING_FILE) as file:
        file.write(json.dumps({"format_version": 1, "files": sorted(map(str, names))}) + "\n")


def _own_files(directory: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each launch's directory that we wrote in, with our files there."""
    for place in sorted(directory.iterdir()) if directory.is_dir() else ():
        if place.name.isdecimal() and place.is_dir() and (names := _listed(place)) is not None:
            yield place, [path for path in place.rglob("*") if str(path.relative_to(place)) in names]


def _listed(place: Path) -> set[str] | None:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return set(json.loads(head(place / LISTING_FILE, _MAX_LISTING_BYTES))["files"])
    finished = document_with("counters", "extras", "shrunk_cycles")(place / "outcome.json")
    failed = (place / FAILURE_FILE).is_file() and (
        any((place / config).is_file() for config in ("accel-sim.config", "hyfiss.config"))
        or head(place / FAILURE_FILE).startswith(b"the built-in model")
    )
    return set(_FIRST_RELEASE_FILES) if finished or failed else None


def _remove_empty(directory: Path, top: Path) -> None:
    with suppress(OSError):
        while directory.is_relative_to(top):
            directory.rmdir()
            directory = directory.parent
