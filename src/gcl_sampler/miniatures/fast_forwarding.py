"""Shorten a launch for the built-in model, which simulates stretches of it and fast-forwards the rest."""

from functools import partial

from gcl_sampler.miniatures.budget import cost_of
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin.model import Skipping, TimingModel
from gcl_sampler.simulation.builtin.simulator import Builtin
from gcl_sampler.simulation.simulator import Job, Outcome

# No run of the whole launch corrects these stretches, so they need more cycles than miniatures do.
_COST_RATIO = 1.4
_LARGEST_SHARE = 0.6
# Of the standard error of one stretch, to the error that the launch may have.
_TOLERANCE_RATIO = 2.0
_EXACT = ("warp_instructions", "thread_instructions")


def fast_forward(simulator: Builtin, job: Job, warp_instructions: int, allowed_error: float) -> Outcome:
    skipping = Skipping(
        warp_instructions, partial(_detailed_share, allowed_error), _TOLERANCE_RATIO * allowed_error
    )
    result = simulator.run_on(TimingModel(simulator.machine, job.l2), job, skipping)
    if not result.skips:
        return Outcome(result.counters, notices=simulator.notices)
    error = result.cycles_margin / result.counters[CYCLES]
    margins = {name: 0 if name in _EXACT else error * value for name, value in result.counters.items()}
    return Outcome(
        result.counters, notices=simulator.notices, margins=margins, shrunk_cycles=result.detailed_cycles
    )


def _detailed_share(allowed_error: float, cycles: float) -> float:
    share = _COST_RATIO * float(cost_of(cycles, allowed_error)) / cycles
    return share if share <= _LARGEST_SHARE else 1
