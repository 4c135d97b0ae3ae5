"""How far a launch's scaled-back cycles may be from those of its full run.

Errors are 95% half-widths, relative to the launch's cycles. The constants were set by comparing windows with
Accel-Sim's full runs of the large suite's training and validation programs.
"""

import math
from dataclasses import dataclass

from gcl_sampler.plans.interval import Z_95

USUAL_LAUNCH_CYCLES = 100_000
# Two simulators that agree on average still drift apart like a random walk, by this variance a cycle.
_DRIFT_VARIANCE = 0.15
# Instructions complete in bursts, which blurs the end of a window by this share of a trip to memory.
_TRIP_BLUR = 0.04
# The path error of a launch of the usual length, and its limits for much longer and much shorter ones.
_PATH_ERROR, _LEAST_PATH_ERROR, _MOST_PATH_ERROR = 0.013, 0.007, 0.025
_PATH_EXPONENT = 1 / 4
# The path error grows with the square of the swing, up to this error at this swing.
_SWING_ERROR, _FULL_SWING = 0.057, 0.6


@dataclass(frozen=True)
class Character:
    """What decides how well windows can stand for a launch. The defaults describe a calm one.

    `swing` is how much its use of the GPU typically changes from one short period to the next, relative to
    the mean use. `trip_cycles` is how long its memory accesses take, with their queueing.
    """

    cycles: float
    swing: float = 0
    trip_cycles: float = 0

    @property
    def path_error(self) -> float:
        """The error that no window can show, because every window starts from a state of the model's run.

        Left to itself, the user's simulator may put other blocks together or end on another tail. That
        matters most where blocks fall into step, so that the whole GPU swings between phases.
        """
        return self.total_error(0, 0)

    def chance_error(self, window_cycles: float) -> float:
        """The error of one window's ratio between the two simulators."""
        variance = _DRIFT_VARIANCE * window_cycles + (_TRIP_BLUR * self.trip_cycles) ** 2
        return Z_95 * math.sqrt(variance) / window_cycles

    def total_error(self, windows_error: float, covered_cycles: float) -> float:
        """The launch's error, given that of its windows' mean ratio. The part that they cover has none.

        Swings add up like a random walk, so their error falls only with the root of what is left.
        """
        left = max(0.1, 1 - covered_cycles / max(self.cycles, 1))
        calm = _PATH_ERROR * (USUAL_LAUNCH_CYCLES / max(self.cycles, 1)) ** _PATH_EXPONENT
        calm = min(max(calm, _LEAST_PATH_ERROR), _MOST_PATH_ERROR)
        swinging = _SWING_ERROR * min(self.swing / _FULL_SWING, 1) ** 2
        return math.hypot(calm * left, windows_error * left, swinging * math.sqrt(left))
