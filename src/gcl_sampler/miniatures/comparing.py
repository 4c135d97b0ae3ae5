"""Run a launch's miniatures on the user's simulator, and add more while it disagrees with the model."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gcl_sampler.gpu import gpu_for_binary_version
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.miniatures.budget import LARGEST_SHARE, least_cost, opening_cost, window_count
from gcl_sampler.miniatures.cutting import IndexedTrace
from gcl_sampler.miniatures.errors import Character
from gcl_sampler.miniatures.modelling import ModelledLaunch
from gcl_sampler.miniatures.scaling import ComparedWindow, scale_back, windows_error
from gcl_sampler.miniatures.windows import TimeWindow
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin.model import LaunchResult
from gcl_sampler.simulation.simulator import Job, Outcome, Simulator
from gcl_sampler.support.errors import SimulationError

# A narrow miss of the allowed error is not worth many more cycles.
_TOLERATED_MISS = 1.2


def simulate_miniatures(simulator: Simulator, job: Job, trace: IndexedTrace, allowed_error: float) -> Outcome:
    """The launch's outcome from its miniatures. If they would not do, from its opening or all of it."""
    identity = simulator.identity
    machine = identity.machine or machine_for_gpu(gpu_for_binary_version(trace.header.binary_version))
    launch = ModelledLaunch.run(trace, machine, job.l2 if identity.keeps_l2 else None, job.timeout_s)
    character = launch.timeline.character
    try:
        if not launch.has_handovers and (cost := _first_cost(character, allowed_error)) < launch.cycles:
            outcome = _from_windows(simulator, job, launch, cost, allowed_error)
        elif identity.can_stop and (cost := opening_cost(character, allowed_error)) < launch.cycles:
            outcome = _from_opening(simulator, job, launch, cost)
        else:
            outcome = None
    except SimulationError as error:
        outcome = _simulate(simulator, job)
        notice = f"a sample was simulated whole because its miniature failed: {error.cause}."
        return replace(outcome, notices=(*outcome.notices, notice))
    if outcome is None:
        return _simulate(simulator, job)
    # The fixed latency is paid once, however long the launch runs.
    latency = identity.launch_latency or 0
    return replace(_with_cycles_added(outcome, latency), shrunk_cycles=(outcome.shrunk_cycles or 0) + latency)


def _first_cost(character: Character, allowed_error: float) -> float:
    """What the plan expected of a launch this long, and more if its character would miss the error."""
    planned = least_cost(Character(character.cycles), allowed_error)
    needed = least_cost(character, _TOLERATED_MISS * allowed_error)
    return max(planned, needed) if planned < character.cycles else needed


def _from_opening(simulator: Simulator, job: Job, launch: ModelledLaunch, cost: float) -> Outcome:
    """The simulator runs the uncut launch on its own path, and is stopped after about `cost` cycles."""
    window = launch.timeline.opening(cost)
    comparison = _compare(simulator, replace(job, stop_after=window.end.completed), window, launch.whole)
    return scale_back(launch.whole.counters, launch.timeline.character, [comparison])


def _from_windows(
    simulator: Simulator, job: Job, launch: ModelledLaunch, cost: float, allowed_error: float
) -> Outcome:
    """Starts with windows of `cost` cycles in all, and doubles them while that is needed and would help."""
    character = launch.timeline.character
    comparisons = _compare_round(simulator, job, launch, cost, ())
    while True:
        outcome = scale_back(launch.whole.counters, character, comparisons)
        is_met = outcome.margins[CYCLES] <= _TOLERATED_MISS * allowed_error * outcome.counters[CYCLES]
        would_help = windows_error(character, comparisons) > character.path_error
        is_affordable = 2 * outcome.simulated_cycles <= LARGEST_SHARE * outcome.counters[CYCLES]
        if is_met or not (would_help and is_affordable):
            return outcome
        taken = [each.window for each in comparisons]
        comparisons += _compare_round(simulator, job, launch, sum(window.cycles for window in taken), taken)
        # Each round's windows stand for the whole launch, and the new round is as long as all the earlier.
        comparisons = [
            replace(each, window=replace(each.window, share=each.window.share / 2)) for each in comparisons
        ]


def _compare_round(
    simulator: Simulator, job: Job, launch: ModelledLaunch, cost: float, taken: Sequence[TimeWindow]
) -> list[ComparedWindow]:
    count = window_count(launch.timeline.character, cost)
    windows = launch.timeline.choose_windows(count, cost / count, taken)
    return [_compare_miniature(simulator, job, launch, window) for window in windows]


def _compare_miniature(
    simulator: Simulator, job: Job, launch: ModelledLaunch, window: TimeWindow
) -> ComparedWindow:
    identity = simulator.identity
    with tempfile.TemporaryDirectory(dir=job.scratch) as directory:
        path = Path(directory, "kernel-1.traceg")
        miniature = launch.miniature(window, path, warm=identity.keeps_l2, overruns=identity.can_stop)
        small_job = replace(job, trace=path, l2=miniature.l2, stop_after=miniature.stop_after)
        return _compare(simulator, small_job, window, miniature.result)


def _compare(
    simulator: Simulator, job: Job, window: TimeWindow, model_result: LaunchResult
) -> ComparedWindow:
    outcome = _simulate(simulator, job)
    # A simulator stops a little late, so the model is read at the point that the simulator reached.
    reached = outcome.counters.get("thread_instructions", 0)
    modelled = model_result.counters_at(reached if job.stop_after and reached >= job.stop_after else None)
    latency = simulator.identity.launch_latency or 0
    return ComparedWindow(window, modelled, _with_cycles_added(outcome, -latency))


def _with_cycles_added(outcome: Outcome, cycles: int) -> Outcome:
    return replace(outcome, counters={**outcome.counters, CYCLES: outcome.counters[CYCLES] + cycles})


def _simulate(simulator: Simulator, job: Job) -> Outcome:
    """Each run starts with empty directories, so the sample keeps the logs of its last one."""
    shutil.rmtree(job.output)
    job.output.mkdir()
    with tempfile.TemporaryDirectory(dir=job.scratch) as scratch:
        return simulator.run(replace(job, scratch=Path(scratch)))
