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
    return without_overhead(
        make(budget.amount / pace.seconds_per_cycle, pace.overhead_cycles), pace.overhead_cycles
    )


def without_overhead(plan: Plan, overhead_cycles: float) -> Plan:
    """The plan with an outlook of simulated cycles alone. The planner counts each job's start among them."""
    if plan.outlook is None or plan.outlook.budget_cycles is None:
        return plan
    starts = overhead_cycles * (1 if plan.takes_every_launch else len(plan.samples))
    costs = {"cycles": plan.outlook.cycles, "budget_cycles": plan.outlook.budget_cycles}
    outlook = plan.outlook.model_copy(update={name: max(cost - starts, 1) for name, cost in costs.items()})
    return plan.model_copy(update={"outlook": outlook})


def outlook(plan: Plan, table: LaunchTable) -> str:
    """A sentence on the cost and interval to expect. It is empty for a method that predicts neither."""
    if plan.outlook is None:
        return ""
    simulator = choose_simulator(None, None).name
    seconds = expected_pace(simulator, table).seconds(
        plan.outlook.cycles, 1 if plan.takes_every_launch else len(plan.samples)
    )
    share = plan.outlook.cycles / plan.outlook.full_cycles
    return expectation(share, f"{cpu_time_text(seconds)} on {simulator}", [plan.expected_error or 0])


def expectation(share: float, time: str, errors: list[float]) -> str:
    """`errors` are the half-widths of each workload's cycles, in percent."""
    narrowest, widest = (f"±{error:.2g}%" for error in (min(errors), max(errors)))
    interval = widest if narrowest == widest else f"{narrowest} to {widest}"
    return f"Expected cost: {100 * share:.3g}% of the full run, about {time}. Expected interval: {interval}."
