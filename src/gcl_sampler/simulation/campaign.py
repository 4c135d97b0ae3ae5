"""Simulate a plan's samples until each has a result: replace those that fail, and add more on request.

The baseline decides the plan. Sweeps run the same samples, so that sampling error cancels in their ratios,
and replace only those that fail on them. So no design's results depend on another design's failures.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from gcl_sampler.plans import LaunchTable, Plan, Results, Sample
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.sampling.revision import drop_sample, refine, replace_sample
from gcl_sampler.simulation.runner import Attempt, Runner
from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.support.console import notice

# What stops one launch usually stops its whole cluster, which may have thousands.
MAX_SUBSTITUTES = 3
MAX_REFINEMENTS = 8
_SHOWN_FAILURES = 20


@dataclass
class Trial:
    """One design's part in a campaign. `plan` has the samples that stand for the workload on it."""

    name: str
    plan: Plan
    table: LaunchTable
    attempts: dict[int, Attempt] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    _substitutes: Counter[int] = field(default_factory=Counter)
    _handled: set[int] = field(default_factory=set)

    @property
    def outcomes(self) -> dict[int, Outcome]:
        """Of the present samples that worked."""
        return {launch: one for launch in self.plan.launches if (one := self.attempts[launch].outcome)}

    @property
    def untried(self) -> dict[int, float]:
        """The predicted cycles of the samples that have yet to run."""
        return {
            one.launch: one.predicted_cycles for one in self.plan.samples if one.launch not in self.attempts
        }

    @property
    def uncovered(self) -> list[Sample]:
        return [sample for sample in self.plan.samples if sample.launch in self.failures]

    @property
    def uncovered_share(self) -> float:
        """Of the workload's predicted cycles."""
        return _predicted_cycles(self.uncovered) / _predicted_cycles(self.plan.samples)

    def record(self, launch: int, attempt: Attempt) -> None:
        self.attempts[launch] = attempt
        if attempt.failure is not None:
            self.failures[launch] = attempt.failure

    def replace_failed(self, has_substitutes: bool) -> None:
        """Put another launch of its cluster in the place of each sample that has newly failed."""
        allowed = Counter(sample.cluster for sample in self.plan.samples)
        for sample in [one for one in self.uncovered if one.launch not in self._handled]:
            self._handled.add(sample.launch)
            self._substitutes[sample.cluster] += 1
            worth_trying = self._substitutes[sample.cluster] <= MAX_SUBSTITUTES * allowed[sample.cluster]
            self._report(sample, self._replace(sample) if has_substitutes and worth_trying else None)

    def drop_failed(self) -> None:
        """Hand each failed sample's weight to the other samples of its cluster, if there are any."""
        for sample in self.uncovered:
            if dropped := drop_sample(self.plan, self.table, sample.launch):
                self.plan = self.plan.with_samples_of(dropped)

    def _replace(self, sample: Sample) -> int | None:
        """The launch that takes the sample's place, if there is one."""
        replaced = replace_sample(self.plan, self.table, sample.launch, self.failures.keys())
        if replaced is None:
            return None
        (substitute,) = set(replaced.launches) - set(self.plan.launches)
        self.plan = self.plan.with_samples_of(replaced)
        return substitute

    def _report(self, sample: Sample, substitute: int | None) -> None:
        where = f" on the sweep {self.name}" if self.name else ""
        if len(self._handled) <= _SHOWN_FAILURES:
            sequel = f" Launch {substitute:,} of its cluster takes its place." if substitute else ""
            notice(
                f"warning: launch {sample.launch:,} failed{where}: {self.failures[sample.launch]}.{sequel}"
            )
        elif len(self._handled) == _SHOWN_FAILURES + 1:
            notice(f"warning: more launches failed{where}. Each one's cause is kept with its logs.")


def run_campaign(plan: Plan, table: LaunchTable, runner: Runner, *, meet_target: bool) -> dict[str, Trial]:
    """Each design's trial, but for sweeps that the runner lists as refused.

    With `meet_target`, samples are added until the baseline's interval is as narrow as the plan asks.
    """
    trials = {name: Trial(name, plan, table) for name in runner.designs}
    baseline, sweeps = trials[BASELINE], [trial for name, trial in trials.items() if name != BASELINE]

    def cover_baseline() -> None:
        # The sweeps' jobs join the same queue, but their failures wait until the plan is settled.
        for sweep in sweeps:
            sweep.plan = baseline.plan
        _run_untried(trials.values(), runner)
        _cover([baseline], runner)

    cover_baseline()
    for _ in range(MAX_REFINEMENTS if meet_target and runner.source.has_every_launch else 0):
        if not _refine(baseline):
            break
        cover_baseline()
    if not baseline.outcomes:
        # Substitutes that failed too are no reason to change the plan.
        baseline.plan = plan
    for sweep in sweeps:
        sweep.plan = baseline.plan
    _cover(sweeps, runner)
    return {name: trial for name, trial in trials.items() if name not in runner.refusals}


def _run_untried(trials: Collection[Trial], runner: Runner) -> bool:
    """Returns whether there was anything to run."""
    by_name = {trial.name: trial for trial in trials if trial.name not in runner.refusals}
    wanted = {name: untried for name, trial in by_name.items() if (untried := trial.untried)}
    for (name, launch), attempt in sorted(runner.run(wanted).items()) if wanted else ():
        by_name[name].record(launch, attempt)
    return bool(wanted)


def _cover(trials: Collection[Trial], runner: Runner) -> None:
    """Afterwards, the only samples without results are those of clusters in which nothing worked."""
    while True:
        for trial in trials:
            trial.replace_failed(runner.source.has_every_launch)
        if not _run_untried(trials, runner):
            break
    for trial in trials:
        trial.drop_failed()


def _refine(trial: Trial) -> bool:
    """Add samples where the results show most spread, unless the target is met or out of reach."""
    if trial.uncovered:
        return False
    results = Results.from_rows({launch: outcome.counters for launch, outcome in trial.outcomes.items()})
    refined = refine(trial.plan, trial.table, results, trial.failures.keys())
    if refined is None:
        return False
    added = len(refined.samples) - len(trial.plan.samples)
    notice(f"The interval is wider than ±{trial.plan.target_error:g}%. Samples added: {added:,}.")
    trial.plan = trial.plan.with_samples_of(refined)
    return True


def _predicted_cycles(samples: Collection[Sample]) -> float:
    return sum(sample.weight * sample.predicted_cycles for sample in samples)
