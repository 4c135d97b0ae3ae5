"""The methods by name, and the plan that a method's selection becomes."""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from gcl_sampler.plans.interval import Z_95
from gcl_sampler.plans.plan import (
    FIRST_PLAN_VERSION,
    NO_CLUSTER,
    PLAN_VERSION,
    Outlook,
    Plan,
    Sample,
    Skipped,
)
from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.method import RepeatedSampler, Sampler, SamplingSettings, Selection
from gcl_sampler.support.errors import InputError


@dataclass(frozen=True)
class Method:
    name: str
    location: str  # imported on first use, since scikit-learn takes seconds
    needs_times: bool = False
    uses_values: bool = False
    seeded: bool = True
    repeats: bool = False  # whether it is a `RepeatedSampler`
    minds_costs: bool = False  # whether it chooses by cost, and so can keep to a budget

    def select(
        self, table: LaunchTable, settings: SamplingSettings, seeds: Iterable[int]
    ) -> Iterator[Selection]:
        self.check_times(settings.measured is not None)
        module, function = self.location.split(":")
        found = getattr(importlib.import_module(f"gcl_sampler.sampling.{module}"), function)
        if self.repeats:
            return cast(RepeatedSampler, found)(table, settings, seeds)
        return (cast(Sampler, found)(table, replace(settings, seed=seed)) for seed in seeds)

    def check_times(self, available: bool) -> None:
        if self.needs_times and not available:
            raise InputError(
                f"the method {self.name} chooses by measured times.", hint="Give them with --profile FILE."
            )


METHODS = {
    method.name: method
    for method in (
        Method("gcl", "gcl:gcl", repeats=True, minds_costs=True),
        Method("gcl-paper", "paper:gcl_paper", uses_values=True),
        Method("pka", "rivals.pka:pka", needs_times=True),
        Method("sieve", "rivals.sieve:sieve", seeded=False),
        Method("stem-root", "rivals.stem_root:stem_root", needs_times=True),
        Method("bbv", "rivals.bbv:bbv", seeded=False),
        Method("exact", "rivals.simple:exact"),
        Method("random", "rivals.simple:uniform", repeats=True),
    )
}


def find_method(name: str) -> Method:
    if name.lower() not in METHODS:
        raise InputError(f"there is no method {name!r}.", hint=f"The methods are {', '.join(METHODS)}.")
    return METHODS[name.lower()]


def make_plan(table: LaunchTable, traces: Path, method: str, settings: SamplingSettings) -> Plan:
    """Choose the launches to simulate, and their weights."""
    return next(make_plans(table, traces, method, settings, [settings.seed]))


def make_plans(
    table: LaunchTable, traces: Path, method: str, settings: SamplingSettings, seeds: Sequence[int]
) -> Iterator[Plan]:
    """The plan that `make_plan` gives for each of these seeds."""
    chosen = find_method(method)
    for seed, selection in zip(seeds, chosen.select(table, settings, seeds), strict=True):
        yield plan_from_selection(table, selection, traces, chosen.name, replace(settings, seed=seed))


def plan_from_selection(
    table: LaunchTable, selection: Selection, traces: Path, method: str, settings: SamplingSettings
) -> Plan:
    cycles, counts = table.prediction.cycles, predicted_counts(table)
    clusters = np.full(table.launch_count, NO_CLUSTER)
    clusters[table.launches - 1] = selection.clusters
    outlook = _outlook(table, selection, settings)
    return Plan(
        format_version=PLAN_VERSION if outlook else FIRST_PLAN_VERSION,
        outlook=outlook,
        shrink_error=0 if outlook else None,
        method=method,
        seed=settings.seed,
        target_error=settings.target_error,
        gpu=table.gpu,
        traces=traces.absolute(),
        traces_digest=table.traces_digest,
        encoder_digest=table.encoder_digest,
        launch_count=table.launch_count,
        predicted_speedup=round(float(cycles.sum() / cycles[selection.rows].sum()), 3),
        samples=tuple(
            _sample(table, selection, place, cycles, counts) for place in np.argsort(selection.rows).tolist()
        ),
        count_errors=dict(selection.uncertainty.count_errors) if selection.uncertainty else {},
        skipped=tuple(Skipped(launch=launch, cause=cause) for launch, cause in table.skipped.items()),
        clusters=tuple(clusters.tolist()),
    )


def plan_cost(table: LaunchTable, rows: Integers, settings: SamplingSettings) -> float:
    """The cycles that simulating these rows is expected to cost."""
    takes_all = len(rows) == len(table)
    cost = settings.every_launch_cost(table) if takes_all else settings.sample_costs(table)[rows].sum()
    return round(float(cost), 3)


def _outlook(table: LaunchTable, selection: Selection, settings: SamplingSettings) -> Outlook | None:
    if not selection.uncertainty:
        return None
    cycles, rows = table.prediction.cycles, selection.rows
    standard_error = np.linalg.norm(selection.weights * cycles[rows] * selection.uncertainty.spreads)
    return Outlook(
        cycles=plan_cost(table, rows, settings),
        full_cycles=round(float(cycles.sum()), 3),
        sampling_error=round(float(100 * Z_95 * standard_error / cycles.sum()), 6),
        budget_cycles=settings.max_cycles,
    )


def sample_identity(table: LaunchTable, row: int) -> dict[str, object]:
    """The fields of a sample that say which launch it is."""
    return {
        "launch": int(table.launches[row]),
        "context": table.distinct_contexts[table.context_index[row]],
        "kernel_id": int(table.facts["kernel_id"][row]),
        "digest": table.facts["digest"][row].tobytes().hex(),
    }


def _sample(
    table: LaunchTable, selection: Selection, place: int, cycles: Floats, counts: dict[str, Floats]
) -> Sample:
    row = int(selection.rows[place])
    fields = sample_identity(table, row) | {
        "weight": float(selection.weights[place]),
        "cluster": int(selection.clusters[row]),
        "predicted_cycles": round(float(cycles[row]), 3),
    }
    if uncertainty := selection.uncertainty:
        fields["predicted_counts"] = {name: round(float(values[row]), 1) for name, values in counts.items()}
        fields["spread"] = round(float(uncertainty.spreads[place]), 6)
        fields["allows_fixed_cost"] = True
        if (neighbour := uncertainty.neighbours[place]) >= 0:
            fields["neighbour"] = int(table.launches[selection.rows[neighbour]])
            fields["neighbour_gap"] = max(round(float(uncertainty.neighbour_gaps[place]), 6), 1e-6)
    return Sample.model_validate(fields)
