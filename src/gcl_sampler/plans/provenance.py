"""The record beside a results file: the question that it answers, what it cost, and its caveats."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field

from gcl_sampler.plans.plan import Plan, Sample
from gcl_sampler.plans.question import Question
from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.support.documents import validated
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, read_text, require_version

PROVENANCE_VERSION = 1
_MAX_BYTES = 1 << 30
_WHAT = "a simulation's record"


class OwnSamples(BaseModel, frozen=True):
    """What takes the place of the plan's samples: substitutes on a sweep, or every launch in a full run."""

    samples: tuple[Sample, ...] = Field(min_length=1)
    count_errors: dict[str, float]


class Provenance(Question):
    """Mappings are by launch."""

    format_version: int = PROVENANCE_VERSION
    simulator_digest: str  # of all that could change a job's outcome
    plan_digest: str | None = None  # the `samples_digest` of the plan that the results were made for
    own_samples: OwnSamples | None = None
    baseline: Question | None = None  # of a sweep: what it was run to be compared with
    approximation: str | None = None  # a caveat that every output made from the results must carry
    notices: tuple[str, ...] = ()
    uncovered: tuple[int, ...] = ()  # samples that failed and found no substitute
    uncovered_share: float = 0.0  # their part of the workload's predicted cycles
    shrink_errors: dict[int, float] = Field(default_factory=dict)  # the first release's relative `margins`
    # For each counter, the 95% half-width that shortening and priming leave, in the counter's unit.
    margins: dict[int, dict[str, float]] = Field(default_factory=dict)
    shrunk_cycles: dict[int, float] = Field(default_factory=dict)  # what the shortened traces took
    primer_cycles: dict[int, float] | None = None  # None in the first release, which did not count them
    unused_cycles: float = 0  # simulated for launches that did not end up among the samples
    cpu_seconds: dict[int, float] = Field(default_factory=dict)  # the host's time, primers included
    ratios: tuple[str, ...] = ()  # the ratios of counters that were asked for, as A/B
    cycles: dict[int, float]  # ties the record to its results file, which users may replace

    @property
    def notes(self) -> list[str]:
        """Every caveat on the results, as a sentence."""
        notices = [f"Note: {text}" for text in self.notices]
        return [self.approximation, *notices] if self.approximation else notices

    @property
    def counts_primers(self) -> bool:
        return self.primer_cycles is not None or not self.primed

    def simulated_cycles(self, launches: Iterable[int]) -> float:
        """What the simulator really ran for these samples: their primers, and their traces as shortened."""
        primers = self.primer_cycles or {}
        return self.unused_cycles + sum(
            self.shrunk_cycles.get(launch, self.cycles.get(launch, 0)) + primers.get(launch, 0)
            for launch in launches
        )

    def is_for(self, plan: Plan) -> bool:
        """Whether the results were made for this plan's samples and weights, as far as is recorded."""
        return self.plan_digest in (None, plan.samples_digest)

    def covered(self, plan: Plan) -> Plan:
        """The plan as these results answer it: with any substitutes, and without samples that failed."""
        if not self.is_for(plan):
            return plan
        if self.own_samples:
            plan = plan.model_copy(update=dict(self.own_samples))
        failed = set(self.uncovered)
        samples = tuple(sample for sample in plan.samples if sample.launch not in failed)
        return plan.model_copy(update={"samples": samples}) if samples else plan

    def save(self, results: Path) -> None:
        # pydantic's own JSON refuses a path that is not UTF-8.
        with atomic_write(record_path(results)) as file:
            file.write(json.dumps(self.model_dump(), indent=1) + "\n")


def record_path(results: Path) -> Path:
    return results.with_suffix(".json")


def read_record(results: Path) -> Provenance | None:
    """The record that belongs beside this results file, whatever has become of the file itself."""
    if not results.name or (path := record_path(results)) == results or not path.is_file():
        return None
    try:
        document = json.loads(read_text(path, _MAX_BYTES))
    except (InputError, ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or "simulator_digest" not in document:
        return None
    require_version(document.get("format_version"), PROVENANCE_VERSION, _WHAT, path)
    return validated(Provenance, {"shrink": bool(document.get("shrunk_cycles")), **document}, _WHAT, path)


def load_provenance(results: Path, traces_digest: str | None = None) -> Provenance | None:
    """The record of a results file; None if there is none, or if the file now holds other results.

    With `traces_digest`, results of other traces are refused.
    """
    if not results.is_file() or (record := read_record(results)) is None or not describes(record, results):
        return None
    if traces_digest not in (None, record.traces_digest):
        raise InputError("was simulated from other traces.", results, hint="Simulate these traces instead.")
    return record


def describes(record: Provenance, results: Path) -> bool:
    """Whether the file still holds the cycles that were recorded."""
    try:
        found = Results.load(results, record.cycles)
    except InputError:
        return False
    pairs = zip(found.launches.tolist(), found.counters[CYCLES], strict=True)
    same = [math.isclose(record.cycles[launch], cycles, abs_tol=0.5) for launch, cycles in pairs]
    return bool(same) and all(same)
