"""Run a launch's miniatures on the user's simulator, adding more until the error is small enough."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gcl_sampler.gpu import gpu_for_binary_version
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.miniatures.budget import LARGEST_SHARE, cost_of
from gcl_sampler.miniatures.cutting import IndexedTrace
from gcl_sampler.miniatures.modelling import ModelledLaunch, ModelledWindow
from gcl_sampler.miniatures.scaling import ComparedWindow, cycles_error, scale_back
from gcl_sampler.miniatures.windows import TimeWindow, choose_windows
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.simulator import Identity, Job, Outcome, Simulator
from gcl_sampler.support.errors import SimulationError

_USUAL_WINDOW_CYCLES = 7_000
_MOST_WINDOWS = 6
_GROWTH = 1.6
# A further round of miniatures costs as much again, which a narrow miss is not worth.
_TOLERATED_MISS = 1.2


def simulate_miniatures(simulator: Simulator, job: Job, trace: IndexedTrace, allowed_error: float) -> Outcome:
    """The launch's outcome from its miniatures, or from the whole launch if they would not do."""
    identity = simulator.identity
    machine = identity.machine or machine_for_gpu(gpu_for_binary_version(trace.header.binary_version))
    launch = ModelledLaunch.run(trace, machine, job.l2 if identity.keeps_l2 else None, job.timeout_s)
    miniatures = _trusted_miniatures(launch, allowed_error, job.scratch, identity)
    if not miniatures:
        return _simulate(simulator, job)
    try:
        outcome = _grown(simulator, job, launch, miniatures, allowed_error)
    except SimulationError as error:
        outcome = _simulate(simulator, job)
        notice = f"a sample was simulated whole because its miniature failed: {error.cause}."
        return replace(outcome, notices=(*outcome.notices, notice))
    # The fixed latency is paid once, however long the launch runs.
    latency = identity.launch_latency or 0
    return replace(_with_cycles_added(outcome, latency), shrunk_cycles=(outcome.shrunk_cycles or 0) + latency)


def _trusted_miniatures(
    launch: ModelledLaunch, allowed_error: float, scratch: Path, identity: Identity
) -> list[ModelledWindow]:
    """Miniatures that the model finds enough like the launch. They grow until they are, or there are none."""
    cost = math.inf if launch.has_handovers else float(cost_of(launch.cycles, allowed_error))
    while cost <= LARGEST_SHARE * launch.cycles:
        miniatures = _cut(launch, cost, scratch, identity)
        windows, cycles = [each.window for each in miniatures], [each.cycles for each in miniatures]
        if sum(cycles) > LARGEST_SHARE * _TOLERATED_MISS * launch.cycles:
            break
        if cycles_error(windows, np.array(cycles, float), np.ones(len(windows))) <= allowed_error:
            return miniatures
        for each in miniatures:
            each.trace.unlink()
        cost *= _GROWTH
    return []


def _cut(
    launch: ModelledLaunch, cost: float, scratch: Path, identity: Identity, taken: Sequence[TimeWindow] = ()
) -> list[ModelledWindow]:
    count = min(max(1, round(cost / _USUAL_WINDOW_CYCLES)), _MOST_WINDOWS)
    windows = choose_windows(launch.whole.course, launch.machine, count, cost / count, taken)
    directory = Path(tempfile.mkdtemp(dir=scratch))
    return [
        launch.miniature(
            window, directory / f"kernel-{number}.traceg", warm=identity.keeps_l2, overruns=identity.can_stop
        )
        for number, window in enumerate(windows, 1)
    ]


def _grown(
    simulator: Simulator,
    job: Job,
    launch: ModelledLaunch,
    miniatures: list[ModelledWindow],
    allowed_error: float,
) -> Outcome:
    """While the simulators disagree too much for the allowed error, as many cycles are added again."""
    comparisons = [_compare(simulator, job, each) for each in miniatures]
    while True:
        outcome = scale_back(launch.whole.counters, comparisons)
        is_met = outcome.margins[CYCLES] <= _TOLERATED_MISS * allowed_error * outcome.counters[CYCLES]
        if is_met or 2 * outcome.simulated_cycles > LARGEST_SHARE * outcome.counters[CYCLES]:
            return outcome
        taken = [each.window for each in comparisons]
        added = _cut(launch, sum(window.cycles for window in taken), job.scratch, simulator.identity, taken)
        comparisons += [_compare(simulator, job, each) for each in added]
        # Each round's windows stand for the whole launch, and the new round is as long as all the earlier.
        comparisons = [
            replace(each, window=replace(each.window, share=each.window.share / 2)) for each in comparisons
        ]


def _compare(simulator: Simulator, job: Job, miniature: ModelledWindow) -> ComparedWindow:
    stop_after = miniature.stop_after
    outcome = _simulate(
        simulator, replace(job, trace=miniature.trace, l2=miniature.l2, stop_after=stop_after)
    )
    miniature.trace.unlink()
    # A simulator stops a little late, so the model is read at the point that the simulator reached.
    reached = outcome.counters.get("thread_instructions", 0)
    modelled = miniature.result.counters_at(reached if stop_after and reached >= stop_after else None)
    simulated = _with_cycles_added(outcome, -(simulator.identity.launch_latency or 0))
    return ComparedWindow(miniature.window, modelled, simulated)


def _with_cycles_added(outcome: Outcome, cycles: int) -> Outcome:
    return replace(outcome, counters={**outcome.counters, CYCLES: outcome.counters[CYCLES] + cycles})


def _simulate(simulator: Simulator, job: Job) -> Outcome:
    """Each run starts with empty directories, so the sample keeps the logs of its last one."""
    shutil.rmtree(job.output)
    job.output.mkdir()
    with tempfile.TemporaryDirectory(dir=job.scratch) as scratch:
        return simulator.run(replace(job, scratch=Path(scratch)))
