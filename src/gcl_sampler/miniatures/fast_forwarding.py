"""Shorten a launch for the built-in model, which simulates stretches of it and fast-forwards the rest."""

from functools import partial

from gcl_sampler.miniatures.budget import cost_of
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin.model import Skipping, TimingModel
from gcl_sampler.simulation.builtin.simulator import Builtin
from gcl_sampler.simulation.simulator import Job, Outcome

# Fast-forwarding cannot promise less than this error.
SMALLEST_SKIPPING_ERROR = 0.03
# No run of the whole launch corrects the stretches, so they need more cycles than miniatures do.
_COST_RATIO = 1.4
# Of the standard error of one stretch, to the error that the launch may have.
_TOLERANCE_RATIO = 2.0
# The caches see every access of a skip, so only the order of the accesses can be wrong.
_EXACT = ("warp_instructions", "thread_instructions", "l1_accesses")
_MISSES = {"l1_misses": "l1_accesses", "l2_misses": "l2_accesses"}
_REORDERED_SHARE = 0.01


def fast_forward(simulator: Builtin, job: Job, warp_instructions: int, allowed_error: float) -> Outcome:
    share = partial(_detailed_share, allowed_error)
    skipping = Skipping(warp_instructions, share, _TOLERANCE_RATIO * allowed_error)
    result = simulator.run_on(TimingModel(simulator.machine, job.l2), job, skipping)
    counters = result.counters
    if not result.skips:
        return Outcome(counters, notices=simulator.notices)
    error = result.cycles_margin / counters[CYCLES]
    margins = {name: error * value for name, value in counters.items() if name not in _EXACT}
    for misses, accesses in _MISSES.items():
        margins[misses] += _REORDERED_SHARE * counters[accesses]
    return Outcome(counters, notices=simulator.notices, margins=margins, shrunk_cycles=result.detailed_cycles)


def _detailed_share(allowed_error: float, cycles: float) -> float:
    return min(1.0, _COST_RATIO * float(cost_of(cycles, allowed_error)) / cycles)
