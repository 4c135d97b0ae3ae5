"""How much of a launch to simulate for a given error, and how a plan's samples share one error.

Errors are 95% half-widths, relative to the launch's cycles.
"""

import math

import numpy as np

from gcl_sampler.plans.estimates import combined_margin
from gcl_sampler.plans.table import Floats

# A launch of this length takes this many cycles to estimate within this error.
_USUAL_LAUNCH_CYCLES, _USUAL_COST_CYCLES, USUAL_ERROR = 100_000, 7_000, 0.05
# A longer launch has more phases to cover, so its cost grows, but slowly.
_LENGTH_EXPONENT = 1 / 3
_ERROR_EXPONENT = 0.8
# Below this, filling and draining the GPU outweigh the work.
FEWEST_CYCLES = 4_000
# A launch stays whole unless it would cost less than this share of itself.
LARGEST_SHARE = 0.5
SMALLEST_ERROR, LARGEST_ERROR = 0.004, 0.1
# Errors are rounded down to such steps, so that plans which differ a little share their cached results.
_STEPS_PER_DOUBLING = 4


def cost_of(cycles: Floats | float, error: float) -> Floats:
    """The cycles to simulate of launches this long. It is all of them for a launch that stays whole."""
    if error < SMALLEST_ERROR:
        return np.asarray(cycles, float)
    length = (np.asarray(cycles) / _USUAL_LAUNCH_CYCLES) ** _LENGTH_EXPONENT
    cost = np.maximum(_USUAL_COST_CYCLES * length * (USUAL_ERROR / error) ** _ERROR_EXPONENT, FEWEST_CYCLES)
    return np.where(cost <= LARGEST_SHARE * np.asarray(cycles), cost, cycles)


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
