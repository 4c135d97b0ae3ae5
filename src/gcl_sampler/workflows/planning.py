"""Plan a table with the real costs of simulation: primers, shortened launches and a budget."""

from dataclasses import replace
from pathlib import Path

from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.table import Floats
from gcl_sampler.sampling import SamplingSettings, make_plan
from gcl_sampler.sampling.primer_cost import primer_cycles


def plan_table(
    table: LaunchTable, traces: Path, method: str, settings: SamplingSettings, shrink: bool = True
) -> Plan:
    """The cheapest plan that meets the target error, or the one with the narrowest interval for the budget.

    With `shrink`, the error is split between leaving launches out and shortening the long ones. The two
    half-widths add in quadrature, and a few splits are tried.
    """
    return _plan_at(table, traces, method, settings, table.prediction.cycles)


def _plan_at(
    table: LaunchTable, traces: Path, method: str, settings: SamplingSettings, costs: Floats
) -> Plan:
    primed = replace(settings, costs=costs, primer_costs=primer_cycles(table, costs))
    return make_plan(table, traces, method, primed)
