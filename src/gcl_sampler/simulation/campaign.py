"""Simulate a plan's samples until each has a result: replace those that fail, and add more on request."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gcl_sampler.plans import LaunchTable, Plan, Results, Sample
from gcl_sampler.sampling.revision import drop_sample, refine, replace_sample
from gcl_sampler.simulation.runner import Attempt, Runner
from gcl_sampler.simulation.settings import BASELINE
from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.support.console import notice

# What stops one launch usually stops its whole cluster, which may have thousands.
MAX_SUBSTITUTES = 3
MAX_REFINEMENTS = 8
_SHOWN_FAILURES = 20


@dataclass
class Campaign:
    """`plan` changes as it goes. A launch counts only if it works on every simulator, so they compare."""

    plan: Plan
    table: LaunchTable
    runner: Runner
    attempts: dict[tuple[str, int], Attempt] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)

    def cover(self) -> None:
        """Afterwards, the only samples without results are those of clusters in which nothing worked."""
        substitutes: Counter[int] = Counter()
        while untried := [sample for sample in self.plan.samples if not self._tried(sample.launch)]:
            self.attempts |= self.runner.run({sample.launch: sample.predicted_cycles for sample in untried})
            allowed = Counter(sample.cluster for sample in self.plan.samples)
            for sample in self._newly_failed(untried):
                substitutes[sample.cluster] += 1
                worth_trying = substitutes[sample.cluster] <= MAX_SUBSTITUTES * allowed[sample.cluster]
                self._report(sample, self._replace(sample) if worth_trying else None)
        for sample in self.uncovered:
            self.plan = drop_sample(self.plan, self.table, sample.launch) or self.plan

    def meet_target(self) -> None:
        """Add samples where the baseline's results show spread, until the plan's target error is met."""
        for _ in range(MAX_REFINEMENTS):
            if self.uncovered or not self.runner.source.has_every_launch:
                return
            counters = {launch: outcome.counters for launch, outcome in self.outcomes(BASELINE).items()}
            refined = refine(self.plan, self.table, Results.from_rows(counters), self.failures.keys())
            if refined is None:
                return
            added = len(refined.samples) - len(self.plan.samples)
            notice(f"The interval is wider than ±{self.plan.target_error:g}%. Samples added: {added:,}.")
            self.plan = refined
            self.cover()

    def outcomes(self, name: str) -> dict[int, Outcome]:
        """Of the present samples that worked, on the named simulator."""
        working = (launch for launch in self.plan.launches if launch not in self.failures)
        return {launch: outcome for launch in working if (outcome := self.attempts[name, launch].outcome)}

    @property
    def uncovered(self) -> list[Sample]:
        return [sample for sample in self.plan.samples if sample.launch in self.failures]

    @property
    def uncovered_share(self) -> float:
        """Of the workload's predicted cycles."""
        return _predicted_cycles(self.uncovered) / _predicted_cycles(list(self.plan.samples))

    def _tried(self, launch: int) -> bool:
        return (BASELINE, launch) in self.attempts

    def _newly_failed(self, samples: list[Sample]) -> Iterator[Sample]:
        for sample in samples:
            causes = (
                f"{failure} (sweep {name})" if name else failure
                for name in self.runner.simulators
                if (failure := self.attempts[name, sample.launch].failure)
            )
            if cause := next(causes, None):
                self.failures[sample.launch] = cause
                yield sample

    def _replace(self, sample: Sample) -> int | None:
        """The launch that takes the sample's place, if there is one."""
        if not self.runner.source.has_every_launch:
            return None
        replaced = replace_sample(self.plan, self.table, sample.launch, self.failures.keys())
        if replaced is None:
            return None
        (substitute,) = set(replaced.launches) - set(self.plan.launches)
        self.plan = replaced
        return substitute

    def _report(self, sample: Sample, substitute: int | None) -> None:
        if len(self.failures) <= _SHOWN_FAILURES:
            sequel = f" Launch {substitute:,} of its cluster takes its place." if substitute else ""
            notice(f"warning: launch {sample.launch:,} failed: {self.failures[sample.launch]}.{sequel}")
        elif len(self.failures) == _SHOWN_FAILURES + 1:
            notice("warning: more launches failed. Each one's cause is kept with its logs.")


def _predicted_cycles(samples: list[Sample]) -> float:
    return sum(sample.weight * sample.predicted_cycles for sample in samples)
