"""Write one miniature of a launch as a directory that Accel-Sim runs as it is."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.miniatures.cutting import IndexedTrace
from gcl_sampler.miniatures.modelling import ModelledLaunch
from gcl_sampler.miniatures.windows import TimeWindow, choose_windows
from gcl_sampler.proxy.cuda.quotas import MIN_FACTOR
from gcl_sampler.proxy.flow import Flow
from gcl_sampler.simulation.accel_sim.files import write_kernel_list
from gcl_sampler.simulation.accel_sim.preparation import Samples
from gcl_sampler.simulation.accel_sim.recipe import recipe_with_copies, recipe_without_copies
from gcl_sampler.traces import Launch, write_grouped

# The key ends in the version of its meaning.
FACTOR_KEY = "gcl proxy factor 1"
TRACE_NAME = "kernel-1.traceg"
PRIMER_NAME = "kernel-primer.traceg"
_SHORTEST_WINDOW_CYCLES = 200
_ATTEMPTS = 4
_MARGIN = 1.01


@dataclass(frozen=True)
class Shortening:
    """`factor` is the saving in instructions, and `cycles_factor` that in cycles on the built-in model.

    `cycles` is what the model takes for the shortened trace.
    """

    factor: float
    cycles_factor: float
    warp_instructions: int
    cycles: float
    has_handovers: bool = False


def write_trace_directory(launch: Launch, flow: Flow, factor: float, directory: Path) -> Shortening:
    """A launch that is one wave of blocks without a loop stays whole, as does one with handovers."""
    directory.mkdir()
    path = directory / TRACE_NAME
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        write_grouped(launch, staged := Path(scratch, TRACE_NAME))
        modelled = ModelledLaunch.run(IndexedTrace.read(staged), machine_for_gpu(flow.gpu), None)
        repeats = flow.loops or flow.header.block_count > flow.wave_blocks
        if repeats and not modelled.has_handovers:
            window, kept = _window(modelled, factor, path)
            if (saving := round(flow.warp_instructions / kept, 4)) >= MIN_FACTOR:
                cycles = modelled.miniature(window, path, warm=True, overruns=False).cycles
                modelled.trace.write_window(window.start, window.end, path, {FACTOR_KEY: str(saving)})
                write_kernel_list(directory, [*_priming(modelled, window, path), TRACE_NAME])
                return Shortening(saving, round(modelled.cycles / cycles, 4), kept, cycles)
        course = modelled.whole.course
        modelled.trace.write_window(course[0], course[-1], path, {FACTOR_KEY: "1.0"})
    write_kernel_list(directory, [TRACE_NAME])
    return Shortening(1, 1, flow.warp_instructions, modelled.cycles, modelled.has_handovers)


def _window(modelled: ModelledLaunch, factor: float, path: Path) -> tuple[TimeWindow, int]:
    """The most typical window that saves `factor` times the instructions, and how many it keeps."""
    wanted, cycles = modelled.trace.warp_instructions / factor, modelled.cycles / factor
    for _ in range(_ATTEMPTS):
        cycles = max(cycles / _MARGIN, _SHORTEST_WINDOW_CYCLES)
        (window,) = choose_windows(modelled.whole.course, modelled.machine, 1, cycles)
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
    primer = path.with_name(PRIMER_NAME) if recipe.primer.line_count else None
    commands = samples.commands(recipe, primer, machine.gpu)
    return [each.name if isinstance(each, Path) else each for each in commands]
