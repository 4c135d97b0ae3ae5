"""What simulations are expected to cost, and what they did cost."""

import os
from collections.abc import Mapping, Sequence

from gcl_sampler.plans.question import BASELINE
from gcl_sampler.simulation.pace import Pace, expected_pace
from gcl_sampler.support.budget import cpu_time_text
from gcl_sampler.support.console import notice
from gcl_sampler.workflows.budgeting import expectation
from gcl_sampler.workflows.simulate import Assignment, Simulation


class CpuClock:
    """CPU time since the clock was made."""

    def __init__(self) -> None:
        self._start = os.times()

    @property
    def seconds(self) -> float:
        """Of this process, and of the children that have ended. Workers count only once their pool closes."""
        return sum(os.times()[:4]) - sum(self._start[:4])

    def total(self, simulations: Sequence[Simulation]) -> float:
        """With the jobs that this clock cannot see, because they were cached or ran on a cluster."""
        own = sum(os.times()[:2]) - sum(self._start[:2])
        return max(self.seconds, own + sum(map(cpu_seconds_of, simulations)))


def cpu_seconds_of(simulation: Simulation) -> float:
    """What the jobs behind the results took, whenever they ran."""
    designs = (simulation.baseline, *simulation.sweeps.values())
    return sum(sum(design.provenance.cpu_seconds.values()) for design in designs)


def share_simulated(simulations: Sequence[Simulation]) -> float:
    """The cycles simulated, over those of full runs of the same workloads and designs."""
    designs = [design for one in simulations for design in (one.baseline, *one.sweeps.values())]
    return sum(one.cycles / one.speedup for one in designs) / (sum(one.cycles for one in designs) or 1)


def _launch_latency(assignment: Assignment) -> int:
    return assignment.designs[BASELINE].simulator.identity.launch_latency or 0


def full_cycles(assignment: Assignment) -> float:
    """The predicted cycles of a full run on one design."""
    table = assignment.table
    return float(table.prediction.cycles.sum()) + len(table) * _launch_latency(assignment)


def pace_of(assignment: Assignment, *, in_cycles: bool = False) -> Pace:
    """Of all the designs together. With `in_cycles`, it gives simulated cycles in place of seconds."""
    names = [design.simulator.identity.name for design in assignment.designs.values()]
    paces = {name: Pace(1, 0) if in_cycles else expected_pace(name, assignment.table) for name in set(names)}
    overhead = paces[names[0]].overhead_cycles + _launch_latency(assignment)
    return Pace(sum(paces[name].seconds_per_cycle for name in names), overhead)


def announce_cost(assignments: Mapping[str, Assignment]) -> None:
    """Say what simulating these plans on all their designs should cost, and what intervals to expect."""
    cycles = whole = seconds = 0.0
    errors = []
    for assignment in assignments.values():
        plan, full = assignment.plan, full_cycles(assignment)
        if plan.outlook is None:
            return
        sampled = plan.outlook.cycles + len(plan.samples) * _launch_latency(assignment)
        is_full = assignment.designs[BASELINE].settings.full or sampled >= full
        whole += full
        cycles += full if is_full else sampled
        work = (full, 1) if is_full else (plan.outlook.cycles, len(plan.samples))
        seconds += pace_of(assignment).seconds(*work)
        errors.append(0 if is_full else plan.expected_error or 0)
    notice(expectation(cycles / whole, f"{cpu_time_text(seconds)} if nothing is cached", errors))
