"""Decide how much of a launch its CUDA proxy keeps.

The grid is cut first, down to a few waves. The rest of the factor is the *aim*, and 1 / aim is the *quota*:
the share of its executions that each instruction should keep. A loop keeps that share of its iterations, at
least one, and leaves what it could not cut to the loops inside it. Code that is still far over its quota,
such as the code outside all loops, is *thinned*: it runs in only that share of the blocks.
"""

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

from gcl_sampler.proxy.profile import LaunchProfile

# A launch that cannot be shortened more than this is left alone.
MIN_FACTOR = 1.25
# Straight code is thinned where its quota is below this.
THINNED_BELOW = 0.5
# A loop that would keep more than this is not worth the rounding.
UNCUT_ABOVE = 0.7
# Few blocks run the thinned code, which stands for the original well only while it is a small part of it.
MAX_THINNED_SHARE = 0.1
# With fewer waves, filling and draining the GPU outweigh the steady state between them.
_FEWEST_WAVES = 4
_LAST_WAVES = 2
# The proxy's predicted length and its true one may differ a little.
_MARGIN = 1.02
_STEP = 1.06


class _Candidate(Protocol):
    @property
    def aim(self) -> float: ...
    @property
    def loop_factor(self) -> float: ...
    @property
    def thinned_share(self) -> float: ...


_AnyCandidate = TypeVar("_AnyCandidate", bound=_Candidate)


def cut_grid(profile: LaunchProfile, factor: float) -> tuple[int, int, int]:
    """The first blocks of the grid, in whole rows and planes so that neighbours still share their data."""
    wave_blocks = profile.occupancy.resident_blocks * profile.occupancy.sm_count
    waves = max(_FEWEST_WAVES, math.floor(profile.block_count / (factor * _MARGIN) / wave_blocks))
    left, grid = waves * wave_blocks, []
    if left * MIN_FACTOR > profile.block_count:
        return profile.grid
    for size in profile.grid:
        grid.append(max(1, min(size, left)))
        left //= size
    return grid[0], grid[1], grid[2]


def search_aim(attempt: Callable[[float], _AnyCandidate], factor: float) -> _AnyCandidate:
    """Try several aims, and return the proxy that is `factor` times shorter, or else the nearest."""
    best = last = attempt(factor)
    while last.thinned_share > MAX_THINNED_SHARE and last.aim > 1 / THINNED_BELOW:
        best = last = attempt(max(last.aim / _STEP**3, 1 / THINNED_BELOW))
    while best.loop_factor < factor * _MARGIN and factor <= last.aim < 2 * factor:
        last = attempt(last.aim * _STEP)
        if last.thinned_share <= MAX_THINNED_SHARE and last.loop_factor > best.loop_factor * _MARGIN:
            best = last
    return best


def thinned_blocks(block_count: int, wave_blocks: int) -> int:
    """How many of the first blocks may run thinned code. In the last waves it would delay the end."""
    return max(0, block_count - _LAST_WAVES * wave_blocks)
