"""Finished jobs: a directory for each, with its counters and its logs, that appears whole or not at all.

The cache only saves time: a damaged entry is simulated again, and a failure to write one stops nothing.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from gcl_sampler._native import _timing
from gcl_sampler.simulation.simulator import Identity, Outcome
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_directory, cache_directory, file_digest, text_digest
from gcl_sampler.support.store import note_cache_trouble

# Part of every key, so that releases share a cache without reading each other's entries. Raise it whenever
# staging, priming, or the reading of a simulator's output changes.
CACHE_VERSION = 7
OUTCOME_FILE = "outcome.json"


@cache
def model_digest() -> str:
    """The digest of the built-in model's compiled module."""
    return file_digest(Path(_timing.__file__))


def write_outcomes(outcomes: Sequence[Outcome], output: Path) -> None:
    """Add the outcomes to the logs of their jobs, with a checksum of both."""
    fields = {"outcomes": json.loads(json.dumps(list(map(asdict, outcomes)), default=float))}
    document = {"format_version": CACHE_VERSION, **fields, "checksum": _checksum(fields, output)}
    (output / OUTCOME_FILE).write_text(json.dumps(document), encoding="utf-8")


def outcome_from(fields: dict[str, Any]) -> Outcome:
    """The reverse of `asdict`, after a trip through JSON."""
    return replace(Outcome(**fields), notices=tuple(fields["notices"]))


def _checksum(fields: Mapping[str, object], directory: Path) -> str:
    logs = sorted(
        path for path in directory.rglob("*") if path.is_file() and path != directory / OUTCOME_FILE
    )
    return text_digest(
        json.dumps(fields), *((str(path.relative_to(directory)), file_digest(path)) for path in logs)
    )


@dataclass(frozen=True)
class CacheEntry:
    """The outcomes of launches that ran one after another, and a directory of logs for each."""

    directory: Path

    @classmethod
    def of(cls, identity: Identity, *inputs: object) -> "CacheEntry":
        """`inputs` are all that decides the outcomes, besides the simulator."""
        key = text_digest(CACHE_VERSION, identity.digest, *inputs)
        return cls(cache_directory("results") / key)

    @property
    def journal(self) -> Path:
        """Where a run in order keeps the launches that it has finished, until the entry is whole."""
        return self.directory.with_suffix(".journal")

    def load(self) -> list[Outcome] | None:
        """None if the launches have not run, or their entry is damaged."""
        try:
            fields = json.loads((self.directory / OUTCOME_FILE).read_bytes())
            del fields["format_version"]
            if fields.pop("checksum") != _checksum(fields, self.directory):
                return None
            return list(map(outcome_from, fields["outcomes"]))
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None

    def save(self, output: Path) -> bool:
        """Keep a copy of a job's directory, and say whether that worked."""
        try:
            if not self.directory.is_dir():
                self.directory.unlink(missing_ok=True)
            with atomic_directory(self.directory) as partial:
                shutil.copytree(output, partial, copy_function=shutil.copyfile, dirs_exist_ok=True)
        except (InputError, OSError) as error:
            note_cache_trouble(self.directory.parent, _cause(error))
            return False
        return True


def _cause(error: BaseException) -> str:
    """The system's message for the error. `copytree` reports a list of (source, target, message)."""
    while error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, shutil.Error) and isinstance(error.args[0], list):
        return str(error.args[0][0][2]).partition("] ")[2].partition(":")[0]
    return getattr(error, "strerror", None) or str(error)
