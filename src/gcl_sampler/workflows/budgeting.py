"""What a plan is expected to cost, and a plan that is expected to cost a given budget."""

from collections.abc import Callable

from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.simulation.pace import expected_pace
from gcl_sampler.simulation.registry import choose_simulator
from gcl_sampler.support.budget import Budget, cpu_time_text


def plan_within(budget: Budget, table: LaunchTable, make: Callable[[float, float], Plan]) -> Plan:
    """`make` takes a cap on the cost and the cost of starting a job, both in predicted cycles.

    CPU time is that of the simulator which `simulate` would choose by default.
    """
    if budget.is_share:
        return make(budget.amount * float(table.prediction.cycles.sum()), 0)
    pace = expected_pace(choose_simulator(None, None).name, table)
    return make(budget.amount / pace.seconds_per_cycle, pace.overhead_cycles)


def outlook(plan: Plan, table: LaunchTable) -> str:
    """A sentence on the cost and interval to expect. It is empty for a method that predicts neither."""
    if plan.outlook is None:
        return ""
    simulator = choose_simulator(None, None).name
    seconds = expected_pace(simulator, table).seconds(plan.outlook.cycles, len(plan.samples))
    share = plan.outlook.cycles / plan.outlook.full_cycles
    return expectation(share, f"{cpu_time_text(seconds)} on {simulator}", [plan.expected_error or 0])


def expectation(share: float, time: str, errors: list[float]) -> str:
    """`errors` are the half-widths of each workload's cycles, in percent."""
    narrowest, widest = (f"±{error:.2g}%" for error in (min(errors), max(errors)))
    interval = widest if narrowest == widest else f"{narrowest} to {widest}"
    return f"Expected cost: {100 * share:.3g}% of the full run, about {time}. Expected interval: {interval}."
