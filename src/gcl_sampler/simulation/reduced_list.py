"""The entries of a plan's reduced kernel list: each sample after the copies and the primer that prime it."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby
from pathlib import Path

from gcl_sampler.gpu import PRESETS, Gpu
from gcl_sampler.gpu.l2 import LINE_BYTES, L2Layout
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.plans import Plan
from gcl_sampler.simulation.accel_sim.copies import SPARE_LINE, copy_command
from gcl_sampler.simulation.accel_sim.files import STAND_IN_VERSIONS, relabel, stand_in_notice
from gcl_sampler.simulation.accel_sim.preparation import Samples
from gcl_sampler.simulation.accel_sim.recipe import (
    SPARE_CAPACITIES,
    recipe_with_copies,
    recipe_without_copies,
)
from gcl_sampler.simulation.priming import history_bytes
from gcl_sampler.simulation.staging import WholeTraces
from gcl_sampler.support.console import notice
from gcl_sampler.traces.reduced_list import primer_name

# Moving a trace's addresses means storing it again. A larger one stays, and its primer loads its lines.
MAX_MOVED_BYTES = 16 << 20


def stage_reduced_list(plan: Plan, source: WholeTraces, directory: Path) -> list[Path | str]:
    """The files and the copy commands in the order in which to run them, primed for the plan's GPU."""
    table = source.table
    if table.facts["one_sm"].any():
        return []
    traces = source.stage(plan.launches, directory)
    versions = table.facts["binary_version"][table.rows(plan.launches)].tolist()
    for launch, version in zip(plan.launches, versions, strict=True):
        if version in STAND_IN_VERSIONS:
            relabel(traces[launch], STAND_IN_VERSIONS[version])
    for version in sorted(STAND_IN_VERSIONS.keys() & versions):
        notice(f"note: in the reduced kernel list, {stand_in_notice(version)}")

    neighbours, layout = {group[0]: group for group in _consecutive(plan.launches)}, _layout_of(plan.gpu)
    entries, flushes, has_primer = list[Path | str](), count(), False
    for first, state, *_ in source.l2_states(neighbours, plan.gpu, layout):
        own = [traces[launch] for launch in neighbours[first]]
        if state.line_count:
            move = sum(trace.stat().st_size for trace in own) <= MAX_MOVED_BYTES
            samples = Samples.read(own, state, layout, move=move)
            stakes = samples.stakes
            recipe = (
                recipe_with_copies(stakes, stakes.written_back)
                if samples.moved
                else recipe_without_copies(stakes)
            )
            if entries and _may_find_leftovers(samples):
                entries.append(_flush(layout, next(flushes)))
            # The first primer puts the SMs out of step for all samples.
            primer = directory / primer_name(first) if recipe.primer.line_count or not has_primer else None
            entries += samples.commands(recipe, primer, plan.gpu)
            has_primer = True
        entries += own
    return entries


def _consecutive(launches: Sequence[int]) -> Iterator[list[int]]:
    """Samples that follow one another in the program, of which only the first needs priming."""
    for _, group in groupby(enumerate(sorted(launches)), lambda pair: pair[1] - pair[0]):
        yield [launch for _, launch in group]


def _layout_of(gpu: Gpu) -> L2Layout:
    return machine_for_gpu(gpu).l2_layout if gpu in PRESETS.values() else L2Layout.of_size(gpu.l2_bytes)


def _may_find_leftovers(samples: Samples) -> bool:
    """Whether lines that earlier samples left in L2 could change these samples' hits or evictions."""
    stakes = samples.stakes
    return bool(stakes.at_risk.any() or (stakes.ages >= stakes.layout.ways // 2).any())


def _flush(layout: L2Layout, number: int) -> str:
    """A copy that evicts everything. It alternates between two places, since a hit evicts nothing."""
    capacity = layout.line_count * LINE_BYTES
    size = history_bytes(capacity)
    return copy_command(SPARE_LINE * LINE_BYTES + SPARE_CAPACITIES * capacity + number % 2 * size, size)
