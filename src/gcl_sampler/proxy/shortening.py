"""Write a launch's most typical window as a trace directory that Accel-Sim runs as it is."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.miniatures.cutting import IndexedTrace
from gcl_sampler.miniatures.modelling import ModelledLaunch
from gcl_sampler.miniatures.windows import TimeWindow
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.proxy.cuda.quotas import MIN_FACTOR
from gcl_sampler.proxy.flow import Flow
from gcl_sampler.simulation.accel_sim.files import write_kernel_list
from gcl_sampler.simulation.accel_sim.preparation import Samples
from gcl_sampler.simulation.accel_sim.recipe import recipe_with_copies, recipe_without_copies
from gcl_sampler.traces import Launch, write_grouped

# The header line that holds the factor. Its key ends in its format version.
FACTOR_KEY = "gcl proxy factor 1"
TRACE_FILE = "kernel-1.traceg"
PRIMER_FILE = "kernel-primer.traceg"
_SHORTEST_WINDOW_CYCLES = 200
_ATTEMPTS = 4
_MARGIN = 1.01


@dataclass(frozen=True)
class Shortening:
    """How much a trace was shortened: `factor` in instructions, and `cycles_factor` in cycles.

    Cycles are the built-in model's, and `cycles` is its result for the shortened trace.
    """

    factor: float
    cycles_factor: float
    warp_instructions: int
    cycles: float
    has_handovers: bool = False


def write_trace_directory(launch: Launch, flow: Flow, factor: float, directory: Path) -> Shortening:
    """Write the shortened trace and its kernel list into a new directory.

    A launch stays whole if it is one wave of blocks without a loop, or if its warps signal to each other.
    """
    directory.mkdir()
    path = directory / TRACE_FILE
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        write_grouped(launch, staged := Path(scratch, TRACE_FILE))
        modelled = ModelledLaunch.run(IndexedTrace.read(staged), machine_for_gpu(flow.gpu), None)
        repeats = flow.loops or flow.header.block_count > flow.wave_blocks
        if repeats and not modelled.has_handovers:
            window, kept = _window(modelled, factor, path)
            if (saving := round(flow.warp_instructions / kept, 4)) >= MIN_FACTOR:
                cycles = modelled.miniature(window, path, warm=True, overruns=False).result.counters[CYCLES]
                modelled.trace.write_window(window.start, window.end, path, {FACTOR_KEY: str(saving)})
                write_kernel_list(directory, [*_priming(modelled, window, path), TRACE_FILE])
                return Shortening(saving, round(modelled.cycles / cycles, 4), kept, cycles)
        course = modelled.whole.course
        modelled.trace.write_window(course[0], course[-1], path, {FACTOR_KEY: "1.0"})
    write_kernel_list(directory, [TRACE_FILE])
    return Shortening(1, 1, flow.warp_instructions, modelled.cycles, modelled.has_handovers)


def _window(modelled: ModelledLaunch, factor: float, path: Path) -> tuple[TimeWindow, int]:
    """The most typical window that saves `factor` times the instructions, and how many it keeps."""
    wanted, cycles = modelled.trace.warp_instructions / factor, modelled.cycles / factor
    for _ in range(_ATTEMPTS):
        cycles = max(cycles / _MARGIN, _SHORTEST_WINDOW_CYCLES)
        (window,) = modelled.timeline.choose_windows(1, cycles)
        kept = modelled.trace.write_window(window.start, window.end, path, {})
        if kept <= wanted or cycles == _SHORTEST_WINDOW_CYCLES:
            break
        cycles = min(cycles, window.cycles) * wanted / kept / _MARGIN
    return window, kept


def _priming(modelled: ModelledLaunch, window: TimeWindow, path: Path) -> list[str]:
    """The list's entries that fill L2 as at the window's start. This may move the trace's addresses."""
    l2, machine = window.start.l2(), modelled.machine
    if not l2.line_count:
        return []
    samples = Samples.read([path], l2, machine.l2_layout, move=True)
    stakes = samples.stakes
    recipe = (
        recipe_with_copies(stakes, stakes.written_back) if samples.moved else recipe_without_copies(stakes)
    )
    primer = path.with_name(PRIMER_FILE) if recipe.primer.line_count else None
    commands = samples.commands(recipe, primer, machine.gpu)
    return [each.name if isinstance(each, Path) else each for each in commands]
