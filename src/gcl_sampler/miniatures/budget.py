"""How much of a launch to simulate for a given error, and how a plan's samples share one error.

Errors are 95% half-widths, relative to the launch's cycles.
"""

import math
from functools import lru_cache

import numpy as np

from gcl_sampler.miniatures.errors import USUAL_LAUNCH_CYCLES, Character
from gcl_sampler.plans.estimates import combined_margin
from gcl_sampler.plans.table import Floats
from gcl_sampler.sampling.primer_cost import MAX_PRIMER_SHARE

# A launch of the usual length gets at least this many cycles at this error, so that its phases are covered.
_USUAL_COST_CYCLES, USUAL_ERROR = 6_000, 0.05
# That cost grows with this power of the length, and falls with this power of the error.
_COST_EXPONENT = 0.4
_COST_STEP = 1.1
# In a shorter window, filling the GPU's pipelines and queues would outweigh the work.
_SHORTEST_WINDOW_CYCLES, _SHORTEST_WINDOW_TRIPS = 2_500, 4
_MOST_WINDOWS = 8
# A window runs between two of the course's 512 to 1,024 snapshots, so the most windows take this share.
_LEAST_SHARE = 0.01
# A launch gets no windows unless they would cost less than this share of it.
LARGEST_SHARE = 0.5
# An opening of up to this share costs less than the whole launch, even with its primer.
_LARGEST_OPENING = 1 - MAX_PRIMER_SHARE
_OPENING_STEP = 0.01
SMALLEST_ERROR, LARGEST_ERROR = 0.004, 0.1
# Errors are rounded down to such steps, so that plans which differ a little share their cached results.
_STEPS_PER_DOUBLING = 8
_TABULATED_CYCLES = np.geomspace(_SHORTEST_WINDOW_CYCLES, 1e13, 129)


def window_count(launch: Character, cost: float) -> int:
    """Into how many windows to divide `cost` cycles.

    More windows cover more phases, but the error of each one's start leans the same way in all of them. So
    their length grows as fast as their number.
    """
    shortest = max(_SHORTEST_WINDOW_CYCLES, _SHORTEST_WINDOW_TRIPS * launch.trip_cycles)
    fitting = max(1, int(cost / shortest))
    return min(math.ceil(math.sqrt(fitting)), _MOST_WINDOWS)


def least_cost(launch: Character, error: float) -> float:
    """The cycles to simulate for this error, if the simulator agrees with the model. It may be all."""
    growth = math.pow(launch.cycles / USUAL_LAUNCH_CYCLES * USUAL_ERROR / error, _COST_EXPONENT)
    cost = max(_USUAL_COST_CYCLES * growth, _SHORTEST_WINDOW_CYCLES, _LEAST_SHARE * launch.cycles)
    while cost <= LARGEST_SHARE * launch.cycles:
        count = window_count(launch, cost)
        if launch.total_error(launch.chance_error(cost / count) / math.sqrt(count), cost) <= error:
            return cost
        cost *= _COST_STEP
    return launch.cycles


def opening_cost(launch: Character, error: float) -> float:
    """The cycles to simulate in one piece from the launch's start, for this error. It may be all."""
    cost = max(LARGEST_SHARE * launch.cycles, _SHORTEST_WINDOW_CYCLES)
    while cost <= _LARGEST_OPENING * launch.cycles:
        if launch.total_error(launch.chance_error(cost), cost) <= error:
            return cost
        cost += _OPENING_STEP * launch.cycles
    return launch.cycles


def cost_of(cycles: Floats | float, error: float) -> Floats:
    """`least_cost` for launches of which only the length is known."""
    lengths = np.asarray(cycles, float)
    if error < SMALLEST_ERROR:
        return lengths
    shares = np.exp(np.interp(np.log(np.maximum(lengths, 1)), np.log(_TABULATED_CYCLES), _log_shares(error)))
    return np.where(shares <= LARGEST_SHARE, shares * lengths, lengths)


@lru_cache
def _log_shares(error: float) -> Floats:
    return np.log([least_cost(Character(cycles), error) / cycles for cycles in _TABULATED_CYCLES.tolist()])


def error_of_each(cycles: Floats, weights: Floats, total_error: float) -> float:
    """The largest error that each shortened sample may have, if the weighted total may have `total_error`."""
    allowed = total_error * float(weights @ cycles)
    step = round(_STEPS_PER_DOUBLING * math.log2(LARGEST_ERROR / USUAL_ERROR))
    while (error := USUAL_ERROR * 2 ** (step / _STEPS_PER_DOUBLING)) >= SMALLEST_ERROR:
        shortened = cost_of(cycles, error) < cycles
        if combined_margin(error * weights * cycles * shortened) <= allowed * (1 + 1e-9):
            return error
        step -= 1
    return 0
