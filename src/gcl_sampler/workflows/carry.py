"""Carry a plan to the same program's traces on another GPU: the same launches, with the same weights."""

from pathlib import Path

import numpy as np

from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.gcl.error_model import ErrorModel
from gcl_sampler.sampling.methods import sample_identity
from gcl_sampler.support.errors import InputError

# How much the weighted samples' share of all instructions may change between the two GPUs.
MAX_EXTRA_MISS = 0.05
_NAME_LENGTH = 80


class Mismatch(InputError):
    """The traces' launches are not those that the plan was made for."""


def carry(plan: Plan, origin: LaunchTable, target: LaunchTable, traces: Path) -> Plan:
    """The plan for `traces`, whose launches are `target`. `origin` has those that it was made from.

    The samples keep the predicted cycles of their origin, which the weights rest on. Their spreads grow by
    the encoder's `carried_widening`, and the intervals by how far they miss the new GPU's predicted totals.
    """
    if cause := _other_launches(origin, target) or _other_work(plan, origin, target):
        hint = "Leave out --carry to get a fresh plan."
        raise Mismatch(f"the launches do not correspond to the plan's: {cause}.", traces, hint=hint)
    rows = target.rows(plan.launches).tolist()
    if plan.samples[0].spread is not None and target.traces_digest != origin.traces_digest:
        plan = _with_wider_intervals(plan, target)
    samples = (
        sample.model_copy(update=sample_identity(target, row))
        for sample, row in zip(plan.samples, rows, strict=True)
    )
    return plan.model_copy(
        update={
            "gpu": target.gpu,
            "hardware": None,
            "traces": traces.absolute(),
            "traces_digest": target.traces_digest,
            "samples": tuple(samples),
        }
    )


def _with_wider_intervals(plan: Plan, target: LaunchTable) -> Plan:
    factor, rows = ErrorModel.of(target.sampler_constants).carried_widening, target.rows(plan.launches)
    weights = np.array([sample.weight for sample in plan.samples])
    predicted = predicted_counts(target) | {CYCLES: target.prediction.cycles}
    misses = {name: abs(float(weights @ values[rows] - values.sum())) for name, values in predicted.items()}
    samples = (
        sample.model_copy(
            update={
                "spread": sample.spread and sample.spread * factor,
                "neighbour_gap": sample.neighbour_gap and sample.neighbour_gap * factor,
            }
        )
        for sample in plan.samples
    )
    outlook = plan.outlook
    if outlook:
        # The factor is fitted to whole errors, so it allows for a usual miss in the cycles already.
        usual_miss = (factor - 1) * outlook.sampling_error / 100 * predicted[CYCLES].sum()
        misses[CYCLES] = max(misses[CYCLES] - float(usual_miss), 0)
        error = factor * outlook.sampling_error + 100 * misses[CYCLES] / predicted[CYCLES].sum()
        outlook = outlook.model_copy(update={"sampling_error": float(error)})
    return plan.model_copy(update={"samples": tuple(samples), "count_errors": misses, "outlook": outlook})


def _other_launches(origin: LaunchTable, target: LaunchTable) -> str | None:
    if origin.launch_count != target.launch_count:
        return f"there are {target.launch_count:,}, and the plan has {origin.launch_count:,}"
    if len(lone := np.setxor1d(origin.launches, target.launches)):
        return f"launch {lone[0]:,} is left out on one side only"
    places = {name: place for place, name in enumerate(origin.distinct_names)}
    differs = np.array([places.get(name, -1) for name in target.distinct_names])[target.name_index]
    differs = differs != origin.name_index
    for shape in ("grid", "block"):
        differs |= (origin.facts[shape] != target.facts[shape]).any(axis=1)
    if not differs.any():
        return None
    row = int(differs.argmax())
    return (
        f"{differs.sum():,} of {len(target):,} differ, first launch {target.launches[row]:,}, which is "
        f"{_describe(target, row)} and was {_describe(origin, row)}"
    )


def _describe(table: LaunchTable, row: int) -> str:
    name = table.distinct_names[table.name_index[row]][:_NAME_LENGTH]
    grid, block = (tuple(table.facts[shape][row].tolist()) for shape in ("grid", "block"))
    return f"{name}<<<{grid}, {block}>>>"


def _other_work(plan: Plan, origin: LaunchTable, target: LaunchTable) -> str | None:
    """Say how the work differs, if it does. Equal names and shapes can hide other input or other code."""
    weights = np.array([sample.weight for sample in plan.samples])

    def reproduced(table: LaunchTable) -> float:
        instructions = table.facts["warp_instructions"]
        return float(weights @ instructions[table.rows(plan.launches)] / max(instructions.sum(), 1))

    before, after = reproduced(origin), reproduced(target)
    if abs(after - before) <= MAX_EXTRA_MISS:
        return None
    return (
        f"they do other work, so that the weighted samples give {after:.0%} of the instructions, "
        f"where they gave {before:.0%}"
    )
