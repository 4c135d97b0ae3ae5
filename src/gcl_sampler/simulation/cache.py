"""Finished jobs: a directory for each, with its counters and its logs, that appears whole or not at all."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import xxhash

from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.simulation.simulator import Identity, Outcome
from gcl_sampler.support.files import atomic_directory, cache_directory, text_digest

# Part of every key, so that releases share a cache without reading each other's entries. Raise it whenever
# staging, the primer's kernel, or the reading of a simulator's output changes.
CACHE_VERSION = 1
OUTCOME_FILE = "outcome.json"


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
            stored = json.loads((self.directory / OUTCOME_FILE).read_bytes())
            counters, extras = (
                {k: float(v) for k, v in stored[part].items()} for part in ("counters", "extras")
            )
            shrinking = stored["shrink_error"], stored["shrunk_cycles"]
            return (
                Outcome(counters, extras, tuple(stored["notices"]), *shrinking)
                if "cycles" in counters
                else None
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def save(self, outcome: Outcome, output: Path) -> None:
        with atomic_directory(self.directory) as partial:
            shutil.copytree(output, partial, dirs_exist_ok=True)
            document = {"format_version": CACHE_VERSION, **asdict(outcome)}
            (partial / OUTCOME_FILE).write_text(json.dumps(document, default=float), encoding="utf-8")
