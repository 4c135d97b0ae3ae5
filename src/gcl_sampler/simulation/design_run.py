"""One workload on one design: its samples, what came of them so far, and what to ask for next."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from gcl_sampler.plans import LaunchTable, Plan, Results, Sample
from gcl_sampler.plans.paired import SampleResults
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.sampling.methods import sample_identity
from gcl_sampler.sampling.primer_cost import primer_cycles
from gcl_sampler.sampling.revision import drop_sample, replace_sample
from gcl_sampler.simulation.designs import Design
from gcl_sampler.simulation.orders import Order
from gcl_sampler.simulation.runner import Attempt, Delivery
from gcl_sampler.simulation.simulator import Allowance, Outcome
from gcl_sampler.simulation.staging import Source
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError

# What stops one launch usually stops its whole cluster, which may have thousands.
MAX_SUBSTITUTES = 3
_SHOWN_FAILURES = 20
# Samples may cost this share of the full run. It is under 1 because both costs are only estimates.
_MOST_SHARE = 0.95


@dataclass
class DesignRun:
    """`sampled` has the samples that stand for the workload on this design, unless it runs `in_order`.

    `place` names the run in messages, as in " on the sweep half-l2". `simulated` and `cached` count launches.
    """

    sampled: Plan
    table: LaunchTable
    source: Source
    design: Design
    scratch: Path
    place: str = ""
    required: bool = True
    in_order: bool = False
    is_settled: bool = False  # no more samples may be added
    attempts: dict[int, Attempt] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    refusal: InputError | None = None
    simulated: int = 0
    cached: int = 0
    _substitutes: Counter[int] = field(default_factory=Counter)
    _handled: set[int] = field(default_factory=set)

    @property
    def plan(self) -> Plan:
        """The plan that the results answer. In a run in order, it has every launch at weight 1."""
        return self._every_launch if self.in_order else self.sampled

    @cached_property
    def _every_launch(self) -> Plan:
        """The plan with every launch as a sample, predicted to take the mean cycles of its cluster."""
        plan, sizes, cycles = self.sampled, Counter(self.sampled.clusters), Counter[int]()
        for sample in plan.samples:
            cycles.update({sample.cluster: sample.weight * sample.predicted_cycles})
        clusters = (plan.clusters[launch - 1] for launch in self.table.launches.tolist())
        samples = tuple(
            Sample.model_validate(
                sample_identity(self.table, row)
                | {"weight": 1, "spread": 0, "cluster": cluster}
                | {"predicted_cycles": max(1, cycles[cluster] / sizes[cluster])}
            )
            for row, cluster in enumerate(clusters)
        )
        return plan.model_copy(update={"samples": samples, "count_errors": {}})

    @property
    def outcomes(self) -> dict[int, Outcome]:
        """The outcomes of the plan's present samples, leaving out those that failed or have not run."""
        attempts = ((launch, self.attempts.get(launch)) for launch in self.plan.launches)
        return {launch: attempt.outcome for launch, attempt in attempts if attempt and attempt.outcome}

    @property
    def sample_results(self) -> SampleResults:
        """The results in the form that `paired_ratio` takes. Every sample must have worked."""
        outcomes = self.outcomes
        results = Results.from_rows({launch: outcome.counters for launch, outcome in outcomes.items()})
        margins = {launch: one.margins for launch, one in outcomes.items()}
        shortened = (launch for launch, one in outcomes.items() if one.shrunk_cycles is not None)
        primers = any(one.primer_cycles for one in outcomes.values())
        return SampleResults.of(self.plan, results, margins, shortened, after_primers=primers)

    @property
    def simulated_cycles(self) -> float:
        """The cycles simulated so far, with primers and with launches that are no longer samples."""
        return sum(one.outcome.simulated_cycles for one in self.attempts.values() if one.outcome)

    @property
    def estimated_cycles(self) -> float:
        """The estimate for the part of the workload whose samples have results."""
        weights = {sample.launch: sample.weight for sample in self.plan.samples}
        return sum(weights[launch] * one.counters[CYCLES] for launch, one in self.outcomes.items())

    @property
    def uncovered(self) -> list[Sample]:
        outcomes = self.outcomes
        return [sample for sample in self.plan.samples if sample.launch not in outcomes]

    @property
    def uncovered_share(self) -> float:
        """The share of the workload's predicted cycles whose samples have no result."""
        return predicted_total(self.uncovered) / predicted_total(self.plan.samples)

    def allowances(self, plan: Plan) -> Mapping[int, Allowance]:
        """How far this design would shorten each sample. Samples that stay whole are left out."""
        design = self.design
        if design.shortener is None or self.in_order:
            return {}
        gpu, asked = design.simulator.identity.gpu, bool(design.settings.shrink)
        return design.shortener.allowances(plan, self.table, gpu, asked=asked)

    def expected_costs(self, plan: Plan) -> dict[int, float]:
        """The predicted cycles to simulate for each of the plan's samples, shortened and with its primer."""
        rows, allowances = self.table.rows(plan.launches), self.allowances(plan)
        cycles = np.zeros(len(self.table))
        cycles[rows] = [
            sample.predicted_cycles * (allowances[sample.launch].share if sample.launch in allowances else 1)
            for sample in plan.samples
        ]
        return dict(sorted(zip(plan.launches, self.with_primers(cycles)[rows].tolist(), strict=True)))

    def with_primers(self, cycles: Floats) -> Floats:
        """The cost of each of the table's launches, given the cycles to simulate of it."""
        is_primed = self.design.primed and self.design.simulator.identity.needs_primers and not self.in_order
        return cycles + primer_cycles(self.table, cycles) if is_primed else cycles

    @property
    def headroom(self) -> float:
        """The predicted cycles that may still be spent before the run costs as much as a full one."""
        if not any(outcome.primer_cycles for outcome in self.outcomes.values()):
            # Without primers, no set of samples can cost more than the full run.
            return math.inf
        left = _MOST_SHARE - self.simulated_cycles / max(self.estimated_cycles, 1)
        return max(0, left) * predicted_total(self.plan.samples)

    def next_order(self) -> Order | None:
        """An order for the samples that have yet to run, if any. A run in order is tried only once."""
        untried = set(self.plan.launches) - self.attempts.keys()
        if not untried or self.refusal or (self.in_order and self.attempts):
            return None
        costs = {launch: cost for launch, cost in self.expected_costs(self.plan).items() if launch in untried}
        errors = {launch: one.error for launch, one in self.allowances(self.plan).items()}
        samples = self.sampled.launches
        return Order(
            self.source,
            self.table,
            self.design,
            self.scratch,
            costs,
            errors,
            self.in_order,
            samples,
            self.required,
        )

    def record(self, delivery: Delivery) -> None:
        self.attempts |= sorted(delivery.attempts.items())
        self.failures |= {
            launch: one.failure for launch, one in self.attempts.items() if one.failure is not None
        }
        self.simulated += delivery.simulated
        self.cached += delivery.cached
        if delivery.refusal:
            self.refusal = delivery.refusal
            notice(f"warning: going on without the results{self.place}: {self.refusal.located_cause}")
        elif self.in_order and self.failures and not self.design.settings.full:
            self.in_order = False
            notice(f"warning: the run in order failed{self.place}, so the samples are simulated after all.")

    def replace_failed(self) -> None:
        """Put another launch of its cluster in the place of each sample that has newly failed."""
        allowed = Counter(sample.cluster for sample in self.plan.samples)
        has_substitutes = self.source.has_every_launch and not self.in_order
        newly_failed = self.failures.keys() - self._handled
        for sample in [one for one in self.plan.samples if one.launch in newly_failed]:
            self._handled.add(sample.launch)
            self._substitutes[sample.cluster] += 1
            worth_trying = self._substitutes[sample.cluster] <= MAX_SUBSTITUTES * allowed[sample.cluster]
            self._report(sample, self._replace(sample) if has_substitutes and worth_trying else None)

    def drop_failed(self) -> None:
        """Hand each failed sample's weight to the other samples of its cluster, if there are any."""
        for sample in () if self.in_order or self.refusal else self.uncovered:
            if dropped := drop_sample(self.sampled, self.table, sample.launch):
                self.sampled = self.sampled.with_samples_of(dropped)

    def _replace(self, sample: Sample) -> int | None:
        """Replace the sample in the plan, and return its substitute, or None if there is none."""
        replaced = replace_sample(self.sampled, self.table, sample.launch, self.failures.keys())
        if replaced is None:
            return None
        (substitute,) = set(replaced.launches) - set(self.sampled.launches)
        self.sampled = self.sampled.with_samples_of(replaced)
        return substitute

    def _report(self, sample: Sample, substitute: int | None) -> None:
        if len(self._handled) <= _SHOWN_FAILURES:
            sequel = f" Launch {substitute:,} of its cluster takes its place." if substitute else ""
            cause = self.failures[sample.launch]
            notice(f"warning: launch {sample.launch:,} failed{self.place}: {cause}.{sequel}")
        elif len(self._handled) == _SHOWN_FAILURES + 1:
            notice(f"warning: more launches failed{self.place}. Each one's cause is kept with its logs.")


def predicted_total(samples: Collection[Sample]) -> float:
    """The predicted cycles of all the launches that these samples stand for."""
    return sum(sample.weight * sample.predicted_cycles for sample in samples)
