"""Keep a simulation to its budget, and spend that on the samples that narrow the intervals most.

A share of the full run applies to each workload. CPU time is divided among the workloads in proportion to
what each would cost at the target error, which gives them similar intervals, and our own work counts too.

Costs are only predicted, so the budget is spent in steps. A small probe measures the simulator's pace, the
main plan takes most of what is left, and further samples use up the rest as the real costs become known.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gcl_sampler.plans import Plan
from gcl_sampler.plans.interval import sample_variances
from gcl_sampler.plans.paired import paired_variances
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.sampling.methods import find_method
from gcl_sampler.sampling.revision import add_samples
from gcl_sampler.simulation.campaign import Workloads
from gcl_sampler.simulation.design_run import DesignRun
from gcl_sampler.simulation.pace import HANDLING_S, Pace, remember_pace
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.support.budget import Budget, parse_budget
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError
from gcl_sampler.support.files import text_digest
from gcl_sampler.support.store import open_store
from gcl_sampler.workflows.costs import (
    CpuClock,
    announce_cost,
    full_cycles,
    pace_of,
    share_simulated,
)
from gcl_sampler.workflows.deciding import comparable_runs, replan
from gcl_sampler.workflows.simulate import Assignment, Simulation, campaign_of, simulate_plans

# As fractions of the budget.
PROBE_SHARE = 0.05
MAIN_SHARE = 0.65
SMALLEST_ROUND = 0.06
TOLERANCE = 0.25
# CPU time that the clock misses: the program's start, and writing each workload's results at the end.
_START_S = 2.0
_WRITING_S = 1.0


@dataclass
class _Account:
    """One workload's costs on all its designs, in the budget's unit: CPU seconds, or cycles for a share."""

    assignment: Assignment
    pace: Pace
    spent: float = 0
    allowed: float = 0
    is_settled: bool = False

    def cost(self, plan: Plan) -> float:
        assert plan.outlook is not None
        return self.pace.seconds(plan.outlook.cycles, len(plan.samples))

    @property
    def full_cost(self) -> float:
        return self.pace.seconds(full_cycles(self.assignment), 1)

    def plan_for(self, max_cycles: float) -> Plan:
        plan, table, _, designs, _ = self.assignment
        return replan(plan, table, designs[BASELINE], max_cycles, self.pace.overhead_cycles)

    def correct_pace(self, plan: Plan, spent: float) -> float:
        """Returns the factor by which the plan cost more than expected."""
        factor = spent / self.cost(plan) if spent > 0 else 1.0
        self.pace = self.pace._replace(seconds_per_cycle=self.pace.seconds_per_cycle * factor)
        return factor


def check_budget(given: object, method: str, settings: SimulationSettings) -> Budget | None:
    """The budget that the user gave, if any. Called before the work starts."""
    if given is None:
        return None
    if settings.full:
        raise InputError("--full simulates every launch, so it cannot keep to a budget.")
    if not find_method(method).minds_costs:
        raise InputError(f"the method {method} cannot keep to a budget.", hint="Use --method gcl.")
    return parse_budget(given)


def simulate_within(
    budget: Budget, assignments: Mapping[str, Assignment], clock: CpuClock, reserved_s: float = 0
) -> dict[str, Simulation | GclError]:
    """`simulate_plans` for the budget, in place of the plans' own samples.

    `reserved_s` is CPU time that the command will need afterwards.
    """
    return _Spending(budget, assignments, clock, reserved_s).simulate()


class _Spending:
    """The cache keeps a note of each workload's cap and final plan, so that a rerun simulates nothing new."""

    def __init__(
        self, budget: Budget, assignments: Mapping[str, Assignment], clock: CpuClock, reserved_s: float
    ) -> None:
        self._budget, self._clock = budget, clock
        self._seconds = budget.amount - reserved_s - _START_S - _WRITING_S * len(assignments)
        self._accounts = {
            name: _Account(one, pace_of(one, in_cycles=budget.is_share)) for name, one in assignments.items()
        }
        self._notes = {name: self._read_note(name) for name in assignments}

    def simulate(self) -> dict[str, Simulation | GclError]:
        if not self._budget.is_share:
            self._probe([name for name, note in self._notes.items() if not note])
        self._divide(self._seconds - self._clock.seconds)
        announce_cost({name: self._assignment(name, 1) for name in self._accounts})
        assignments = {name: self._assignment(name, MAIN_SHARE) for name in self._accounts}
        for name, assignment in assignments.items():
            account = self._accounts[name]
            account.spent = min(account.cost(assignment.plan), account.allowed)
            self._write_note(name, {"cap": self._cap(name), **self._notes[name]})
        finished = simulate_plans(assignments, grow=self._top_up)
        for name, simulation in finished.items():
            if isinstance(simulation, Simulation):
                self._write_note(name, {"cap": self._cap(name), "final": simulation.plan.samples_digest})
        self._warn_if_missed([one for one in finished.values() if isinstance(one, Simulation)])
        return finished

    def _divide(self, seconds: float) -> None:
        """A workload whose full run costs less than its part takes only that, and leaves the rest."""
        # Even if our own work has used the budget up, a result needs some samples.
        seconds = max(seconds, TOLERANCE / 2 * self._budget.amount)
        accounts = sorted(
            self._accounts.values(), key=lambda one: one.full_cost / one.cost(one.assignment.plan)
        )
        weights = [account.cost(account.assignment.plan) for account in accounts]
        for place, account in enumerate(accounts):
            part = seconds * weights[place] / sum(weights[place:])
            account.allowed = self._budget.amount * account.full_cost if self._budget.is_share else part
            account.allowed = min(account.allowed, account.full_cost)
            seconds -= account.allowed

    def _cap(self, name: str) -> float | None:
        """The workload's whole allowance in predicted cycles, or None if that pays for the full run."""
        account = self._accounts[name]
        if "cap" not in self._notes[name]:
            is_whole = account.allowed >= account.full_cost
            return None if is_whole else account.allowed / account.pace.seconds_per_cycle
        cap = self._notes[name]["cap"]
        return cap if isinstance(cap, float) else None

    def _assignment(self, name: str, share: float) -> Assignment:
        account = self._accounts[name]
        assignment = account.assignment
        if (cap := self._cap(name)) is None:
            designs = {
                key: replace(design, settings=replace(design.settings, full=True, shrink=None))
                for key, design in assignment.designs.items()
            }
            return assignment._replace(designs=designs)
        stored = assignment.directory.stored_plan()
        if stored and stored.samples_digest == self._notes[name].get("final"):
            account.is_settled = True
            return assignment._replace(plan=stored.model_copy(update={"traces": assignment.plan.traces}))
        return assignment._replace(plan=_as_budgeted(account.plan_for(max(share * cap, 1))))

    def _probe(self, names: list[str]) -> None:
        """Run a few samples of each workload on every design, to measure what they take."""
        if not names:
            return
        notice("Measuring the simulator's pace on a few samples.")
        self._divide(self._seconds)
        probes = {}
        for name in names:
            account = self._accounts[name]
            cost = min(PROBE_SHARE * account.allowed, account.cost(account.assignment.plan))
            plan = account.plan_for(cost / account.pace.seconds_per_cycle)
            probes[name] = account.assignment._replace(plan=plan)
        with campaign_of(probes) as workloads:
            factors = [
                self._accounts[name].correct_pace(
                    runs[BASELINE].plan, sum(map(self._spent_on, runs.values()))
                )
                for name, runs in workloads.items()
                if not any(run.in_order or run.uncovered for run in runs.values())
            ]
        if factors:
            baseline = self._accounts[names[0]].assignment.designs[BASELINE]
            remember_pace(baseline.simulator.identity.name, float(np.median(factors)))

    def _top_up(self, workloads: Workloads) -> dict[str, Plan]:
        """A `Grow` that spends what the real costs so far have left."""
        for name, runs in workloads.items():
            account = self._accounts[name]
            account.spent = sum(map(self._spent_on, runs.values()))
            account.correct_pace(runs[BASELINE].plan, account.spent)
        growing = {name: runs for name, runs in workloads.items() if not self._accounts[name].is_settled}
        grown, seconds = {}, self._seconds_left(workloads)
        for name, runs in growing.items():
            account, baseline = self._accounts[name], runs[BASELINE]
            if self._budget.is_share:
                allowed = self._budget.amount * sum(run.estimated_cycles for run in runs.values())
                left = allowed - account.spent if account.spent < (1 - SMALLEST_ROUND) * allowed else 0
            else:
                left = seconds * account.spent / sum(self._accounts[one].spent for one in growing)
            larger = left > 0 and add_samples(
                baseline.plan,
                baseline.table,
                _variances(runs),
                max_cycles=left / account.pace.seconds_per_cycle,
                overhead_cycles=account.pace.overhead_cycles,
                failed=baseline.failures.keys(),
            )
            if larger:
                grown[name] = _as_budgeted(larger)
        return grown

    def _spent_on(self, run: DesignRun) -> float:
        if self._budget.is_share:
            return run.simulated_cycles
        return sum(one.outcome.cpu_seconds + HANDLING_S for one in run.attempts.values() if one.outcome)

    def _seconds_left(self, workloads: Workloads) -> float:
        handled = sum(run.simulated for runs in workloads.values() for run in runs.values())
        # The clock has seen about half of the handling, since the workers do the rest.
        own = self._clock.seconds - handled * HANDLING_S / 2
        left = self._seconds - own - sum(account.spent for account in self._accounts.values())
        return left if left > SMALLEST_ROUND * self._budget.amount else 0

    def _warn_if_missed(self, simulations: list[Simulation]) -> None:
        if not simulations:
            return
        is_share = self._budget.is_share
        spent = Budget(share_simulated(simulations) if is_share else self._clock.total(simulations), is_share)
        if any(account.is_settled for account in self._accounts.values()):
            notice("note: the budget chose these samples in an earlier run. Designs added since cost extra.")
        elif spent.amount > (1 + TOLERANCE) * self._budget.amount:
            notice(
                f"warning: this took {spent}, for a budget of {self._budget}, which is too small to keep to."
            )
        elif all(one.baseline.provenance.full for one in simulations):
            notice(f"note: the budget of {self._budget} pays for simulating every launch.")

    def _note_key(self, name: str) -> str:
        plan, _, _, designs, directory = self._accounts[name].assignment
        baseline = designs[BASELINE].simulator.identity.digest
        return text_digest(
            repr(self._budget), directory.path.resolve(), baseline, plan.traces_digest, plan.samples_digest
        )

    def _read_note(self, name: str) -> dict[str, object]:
        with open_store("pace", "budgets") as store:
            return dict(json.loads(store.get(self._note_key(name)) or "{}"))

    def _write_note(self, name: str, note: dict[str, object]) -> None:
        self._notes[name] = note
        with open_store("pace", "budgets") as store:
            store.put(self._note_key(name), json.dumps(note).encode())


def _as_budgeted(plan: Plan) -> Plan:
    """The plan with its own cost as its cap. The real costs decide whether the budget was kept."""
    assert plan.outlook is not None
    outlook = plan.outlook.model_copy(update={"budget_cycles": plan.outlook.cycles})
    return plan.model_copy(update={"outlook": outlook})


def _variances(runs: Mapping[str, DesignRun]) -> Floats:
    """Of the ratios to the baseline if any design responds, and otherwise of the baseline's cycles."""
    baseline = runs[BASELINE].sample_results
    paired = [paired_variances(run.sample_results, baseline) for run in comparable_runs(runs).values()]
    if np.any(paired):
        summed: Floats = np.sum(paired, axis=0)
        return summed
    return sample_variances(baseline.plan.samples, baseline.counters[CYCLES])
