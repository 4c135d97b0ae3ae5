"""Finished jobs: a directory for each, with its counters and its logs, that appears whole or not at all.

The cache only saves time. An entry that is damaged is simulated again, and one that cannot be written is not.
"""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import xxhash

from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.simulation.simulator import Identity, Outcome
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_directory, cache_directory, file_digest, text_digest
from gcl_sampler.support.store import note_cache_trouble

# Part of every key, so that releases share a cache without reading each other's entries. Raise it whenever
# staging, the primer's kernel, or the reading of a simulator's output changes.
CACHE_VERSION = 2
OUTCOME_FILE = "outcome.json"


def write_outcome(outcome: Outcome, output: Path) -> None:
    """Add the outcome to a job's logs, with a checksum of both."""
    fields = json.loads(json.dumps(asdict(outcome), default=float))
    document = {"format_version": CACHE_VERSION, **fields, "checksum": _checksum(fields, output)}
    (output / OUTCOME_FILE).write_text(json.dumps(document), encoding="utf-8")


def _checksum(fields: dict[str, object], directory: Path) -> str:
    logs = sorted(path for path in directory.rglob("*") if path.is_file() and path.name != OUTCOME_FILE)
    return text_digest(json.dumps(fields), *((path.name, file_digest(path)) for path in logs))


@dataclass(frozen=True)
class Entry:
    directory: Path

    @classmethod
    def of(cls, identity: Identity, launch: int, trace_digest: str, primer: Footprint | None) -> "Entry":
        primer_digest = primer and xxhash.xxh3_128_hexdigest(primer.runs.tobytes())
        key = text_digest(CACHE_VERSION, identity.digest, launch, trace_digest, primer_digest)
        return cls(cache_directory("results") / key)

    def load(self) -> Outcome | None:
        """None if the job has not run, or its entry is damaged."""
        try:
            fields = json.loads((self.directory / OUTCOME_FILE).read_bytes())
            del fields["format_version"]
            if fields.pop("checksum") != _checksum(fields, self.directory):
                return None
            return Outcome(**fields | {"notices": tuple(fields["notices"])})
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
    """The system's words for it. `copytree` reports a list of (source, target, message)."""
    while error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, shutil.Error) and isinstance(error.args[0], list):
        return str(error.args[0][0][2]).partition("] ")[2].partition(":")[0]
    return getattr(error, "strerror", None) or str(error)
