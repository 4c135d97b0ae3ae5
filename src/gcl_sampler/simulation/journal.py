"""The launches that a run in order has finished so far, to show its progress and to resume it.

The worker appends a line for each launch to a file in its task's directory. The parent process copies new
lines into the cache, which outlives an interruption but which a cluster's workers may not see.
"""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import takewhile
from pathlib import Path

from gcl_sampler.simulation.cache import outcome_from
from gcl_sampler.simulation.process import GrowingFile
from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.support.store import note_cache_trouble

# No simulator saves its whole state, so a resumed run is not exact. Less work than this is done again.
MIN_RESUMED_SECONDS = 600


class JournalWriter:
    """Runs in the worker. It writes each launch once, however often it is told of it."""

    def __init__(self, path: Path) -> None:
        self._path, self._last_time = path, time.monotonic()
        self._written: set[int] = set()

    def __call__(self, launch: int, outcome: Outcome) -> None:
        if launch in self._written:
            return
        self._written.add(launch)
        started, self._last_time = self._last_time, time.monotonic()
        extras = {name: count for name, count in outcome.extras.items() if count}
        timed = replace(outcome, extras=extras, cpu_seconds=round(self._last_time - started, 4))
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([launch, asdict(timed)], default=float) + "\n")


class JournalReader:
    """Runs in the parent. `kept` is the copy in the cache, or None if there is to be none."""

    def __init__(self, written: Path, kept: Path | None) -> None:
        self._written, self._kept = GrowingFile(written), kept

    def new_launches(self) -> list[int]:
        """The launches that finished since the last call."""
        lines = self._written.new_lines()
        if lines and self._kept:
            try:
                self._kept.parent.mkdir(parents=True, exist_ok=True)
                with self._kept.open("a", encoding="utf-8") as file:
                    # The first line break ends any line that an interruption left unfinished.
                    file.write("\n".join(["", *lines, ""]))
            except OSError as error:
                note_cache_trouble(self._kept.parent, error)
        return [json.loads(line)[0] for line in lines]


def resumable_outcomes(kept: Path, launches: Sequence[int]) -> list[Outcome]:
    """The outcomes that an interrupted run has finished, or none if it was too short to be worth resuming."""
    found: dict[int, Outcome] = {}
    for line in GrowingFile(kept).new_lines():
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            launch, fields = json.loads(line)
            found[launch] = outcome_from(fields)
    outcomes = [found[launch] for launch in takewhile(found.__contains__, launches)]
    if not outcomes or sum(outcome.cpu_seconds for outcome in outcomes) < MIN_RESUMED_SECONDS:
        discard_journal(kept)
        return []
    notice = (
        "the run in order was interrupted, and went on from a primed L2, so it may differ slightly from an "
        f"unbroken run. To start it again, delete {kept}."
    )
    return [replace(outcomes[0], notices=(*outcomes[0].notices, notice)), *outcomes[1:]]


def discard_journal(kept: Path) -> None:
    with suppress(OSError):
        kept.unlink()
