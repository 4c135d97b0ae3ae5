"""From the results of a launch's miniatures to those of the whole launch, with their margins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gcl_sampler.miniatures.windows import TimeWindow
from gcl_sampler.plans.results import CYCLES, OCCUPANCY
from gcl_sampler.plans.table import Floats
from gcl_sampler.simulation.simulator import Counters, Outcome

# Two simulators that agree still differ by chance: by this much, at 95%, on a miniature of 10,000 cycles.
_CHANCE_ERROR, _CHANCE_CYCLES = 0.013, 10_000
# The disagreement that is assumed on whatever the miniatures do not show, beyond what they do show.
_USUAL_DISAGREEMENT = 0.06
_VARIETY_WEIGHT = 0.5
# Blocks that fall into step make the whole GPU swing between phases. A window inherits the model's rhythm, so
# it cannot show a simulator that finds another. This error, times the squared swing, allows for that.
_RHYTHM_ERROR = 0.16
# Counts of the memory system, against the cycles' margin.
_COUNT_MARGIN_RATIO = 1.5
# A counter that is rare in a miniature is corrected less: as if this share of its mean rate had agreed.
_AGREEING_SHARE = 0.05
_UNMODELLED_ERROR = 0.1
_EXACT = ("warp_instructions", "thread_instructions")


@dataclass(frozen=True)
class ComparedWindow:
    """One miniature on the built-in model and on the user's simulator. Cycles are without launch latency."""

    window: TimeWindow
    modelled: Counters
    simulated: Outcome

    @property
    def ratio(self) -> float:
        return max(1, self.simulated.counters[CYCLES]) / self.modelled[CYCLES]


def cycles_error(windows: Sequence[TimeWindow], modelled_cycles: Floats, ratios: Floats) -> float:
    """The relative 95% half-width of the scaled-back cycles.

    A miniature's ratio is wrong for the launch to the extent that the miniature is unlike it, and the more so
    the more the two simulators disagree.
    """
    shares, lengths = np.array([[window.share, window.cycles] for window in windows]).T
    distortion = np.abs(1 - lengths / modelled_cycles)
    unlikeness = distortion + [window.mismatch + _VARIETY_WEIGHT * window.variety for window in windows]
    disagreement = np.log(ratios)
    transfer = np.minimum(unlikeness, 1) * (_USUAL_DISAGREEMENT + np.abs(disagreement))
    chance = _CHANCE_ERROR * np.sqrt(_CHANCE_CYCLES / modelled_cycles)
    scatter = disagreement - shares @ disagreement
    independent = np.linalg.norm(shares * np.sqrt(chance**2 + scatter**2 + transfer**2 / 2))
    unseen = max(0.1, 1 - lengths.sum() / windows[0].launch_cycles)
    # Few windows say little about their own scatter.
    caution = 1 + 0.5 / len(windows)
    rhythm = _RHYTHM_ERROR * min(windows[0].launch_swing, 1) ** 2
    return math.hypot(caution * independent, caution * shares @ transfer / math.sqrt(2), rhythm) * unseen


def scale_back(whole: Counters, comparisons: Sequence[ComparedWindow]) -> Outcome:
    """`whole` is the model's result for the launch. Each counter is multiplied by the miniatures' ratio."""
    shares, ratios = np.array([[each.window.share, each.ratio] for each in comparisons]).T
    modelled_cycles = np.array([each.modelled[CYCLES] for each in comparisons], float)
    error = cycles_error([each.window for each in comparisons], modelled_cycles, ratios)
    # How many times each miniature fits into the part of the launch that it stands for.
    factors = shares * whole[CYCLES] / modelled_cycles
    outcomes = [each.simulated for each in comparisons]
    modelled = _extrapolated([each.modelled for each in comparisons], factors)
    simulated = _extrapolated([each.counters for each in outcomes], factors)

    counters, margins = {}, {}
    for name, value in simulated.items():
        counters[name], relative = _scaled(name, value, modelled.get(name, 0), whole.get(name, 0), error)
        margins[name] = relative * counters[name]
    # The simulator's own margin comes from priming.
    priming = _extrapolated([each.margins for each in outcomes], factors).get(CYCLES, 0)
    margins[CYCLES] = math.hypot(margins[CYCLES], priming)
    # Most further counters count work and not time, so they are scaled by the instructions.
    work_factors = factors * whole["thread_instructions"] / max(1, modelled["thread_instructions"])
    extras = _extrapolated([each.extras for each in outcomes], work_factors)
    return Outcome(
        {name: value if name == OCCUPANCY else round(value) for name, value in counters.items()},
        {name: round(value) for name, value in extras.items()},
        tuple(dict.fromkeys(text for each in outcomes for text in each.notices)),
        margins,
        shrunk_cycles=sum(each.counters[CYCLES] for each in outcomes),
        primer_cycles=sum(each.primer_cycles for each in outcomes),
    )


def _extrapolated(results: Sequence[Counters], factors: Floats) -> dict[str, float]:
    names = dict.fromkeys(name for each in results for name in each)
    return {name: float(factors @ [each.get(name, 0) for each in results]) for name in names}


def _scaled(name: str, simulated: float, modelled: float, whole: float, error: float) -> tuple[float, float]:
    """A counter of the whole launch and its relative margin, from the miniatures' extrapolated values."""
    if name == CYCLES:
        return simulated, error
    if name in _EXACT:
        return whole, 0
    if name == OCCUPANCY:
        return min(1, whole * simulated / max(modelled, 1e-9)), error
    # Each simulator has stall reasons of its own.
    if name.startswith("stall_") or not whole:
        return simulated, error + _UNMODELLED_ERROR
    agreeing = _AGREEING_SHARE * whole
    ratio = (simulated + agreeing) / (modelled + agreeing)
    return whole * ratio, abs(math.log(ratio)) / 2 + _COUNT_MARGIN_RATIO * error
