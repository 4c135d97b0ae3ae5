"""Plan a table with the real costs of simulation: primers, shortened launches and a budget."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gcl_sampler.miniatures.budget import LARGEST_ERROR, cost_of, error_of_each
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.estimates import combined_margin
from gcl_sampler.plans.table import Floats
from gcl_sampler.sampling import SamplingSettings, make_plan
from gcl_sampler.sampling.methods import find_method, plan_cost
from gcl_sampler.sampling.primer_cost import primer_cycles

# What is tried for shortening: these parts of a target error, or under a budget, these errors of a launch.
_TARGET_PARTS = (0.5, 0.7, 0.85, 0.95, 0.99)
_LAUNCH_ERRORS = tuple(LARGEST_ERROR / 2**halvings for halvings in range(5))
# Results may spread more than the plan expects, so sampling keeps this many times its expected error.
_SAMPLING_RESERVE = 1.1


def plan_table(
    table: LaunchTable, traces: Path, method: str, settings: SamplingSettings, shrink: bool = True
) -> Plan:
    """The cheapest plan that meets the target error, or the one with the narrowest interval for the budget.

    With `shrink`, the error is split between leaving launches out and shortening the long ones. The two
    half-widths add in quadrature, and a few splits are tried.
    """
    whole = make_plan(table, traces, method, _with_costs(settings, table, launch_error=0))
    if not (shrink and find_method(method).minds_costs):
        return whole
    if (budget := settings.max_cycles) is None:
        return min([whole, *_within_target(table, traces, method, settings)], key=_cost)
    plans = [whole, *_within_budget(table, traces, method, settings)]
    return min(plans, key=lambda plan: (max(_cost(plan), budget), plan.expected_error))


def _within_target(
    table: LaunchTable, traces: Path, method: str, settings: SamplingSettings
) -> Iterator[Plan]:
    target, cycles = settings.target_error, table.prediction.cycles
    for part in _TARGET_PARTS if _shortens_any(cycles, LARGEST_ERROR) else ():
        hoped_error = error_of_each(cycles, np.ones(len(table)), part * target / 100)
        if not _shortens_any(cycles, hoped_error):
            continue
        narrower = replace(settings, target_error=target * math.sqrt(1 - part**2))
        plan = make_plan(table, traces, method, _with_costs(narrower, table, hoped_error))
        # Shortening also gets what the samples leave of their part, which is all if they are every launch.
        sampling_error = min(_SAMPLING_RESERVE * (plan.expected_error or 0), narrower.target_error)
        shrink_error = math.sqrt(target**2 - sampling_error**2)
        # A heavy sample's error counts many times over, so each may err less than was hoped.
        launch_error = error_of_each(*_cycles_and_weights(plan), shrink_error / 100)
        cost = plan_cost(table, table.rows(plan.launches), _with_costs(settings, table, launch_error))
        outlook = plan.outlook and plan.outlook.model_copy(update={"cycles": cost})
        yield plan.model_copy(
            update={"target_error": target, "shrink_error": shrink_error, "outlook": outlook}
        )


def _within_budget(
    table: LaunchTable, traces: Path, method: str, settings: SamplingSettings
) -> Iterator[Plan]:
    for launch_error in _LAUNCH_ERRORS:
        if _shortens_any(table.prediction.cycles, launch_error):
            plan = make_plan(table, traces, method, _with_costs(settings, table, launch_error))
            cycles, weights = _cycles_and_weights(plan)
            margins = launch_error * weights * cycles * (cost_of(cycles, launch_error) < cycles)
            shrink_error = 100 * combined_margin(margins) / float(weights @ cycles)
            yield plan.model_copy(update={"shrink_error": shrink_error})


def _with_costs(settings: SamplingSettings, table: LaunchTable, launch_error: float) -> SamplingSettings:
    """`launch_error` is the relative error that shortening may give each launch."""
    costs = cost_of(table.prediction.cycles, launch_error)
    return replace(settings, costs=costs, primer_costs=primer_cycles(table, costs))


def _shortens_any(cycles: Floats, launch_error: float) -> bool:
    return bool((cost_of(cycles, launch_error) < cycles).any())


def _cycles_and_weights(plan: Plan) -> tuple[Floats, Floats]:
    cycles, weights = np.array([(sample.predicted_cycles, sample.weight) for sample in plan.samples]).T
    return cycles, weights


def _cost(plan: Plan) -> float:
    return plan.outlook.cycles if plan.outlook else math.inf
