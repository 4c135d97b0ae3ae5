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
_CHANCE_ERROR, _CHANCE_CYCLES = 0.02, 10_000
# The disagreement that is assumed on whatever the miniatures do not show, beyond what they do show.
_USUAL_DISAGREEMENT = 0.04
_VARIETY_WEIGHT = 0.5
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
    unseen = max(0, 1 - lengths.sum() / windows[0].launch_cycles)
    return math.hypot(independent, shares @ transfer / math.sqrt(2)) * math.sqrt(unseen)


def scale_back(whole: Counters, comparisons: Sequence[ComparedWindow]) -> Outcome:
    """`whole` is the model's result for the launch. Each counter is multiplied by the miniatures' ratio."""
    windows = [each.window for each in comparisons]
    shares, ratios = np.array([[each.window.share, each.ratio] for each in comparisons]).T
    modelled_cycles = np.array([each.modelled[CYCLES] for each in comparisons], float)
    error = cycles_error(windows, modelled_cycles, ratios)
    cycles = whole[CYCLES] * float(shares @ ratios)
    # How many times each miniature fits into the part of the launch that it stands for.
    factors = shares * whole[CYCLES] / modelled_cycles

    def total(results: Sequence[Counters], name: str) -> float:
        return float(factors @ [each.get(name, 0) for each in results])

    simulated, modelled = (
        [each.simulated.counters for each in comparisons],
        [each.modelled for each in comparisons],
    )
    counters, margins = {CYCLES: cycles}, {CYCLES: error * cycles}
    for name in [name for name in simulated[0] if name != CYCLES]:
        if name == OCCUPANCY:
            ratio = total(simulated, name) / max(total(modelled, name), 1e-9)
            counters[name] = min(1, whole[name] * ratio)
            margins[name] = counters[name] * error
        elif name in _EXACT:
            counters[name] = whole[name]
        elif name.startswith("stall_") or not whole.get(name):
            counters[name] = total(simulated, name)
            margins[name] = counters[name] * (error + _UNMODELLED_ERROR)
        else:
            agreeing = _AGREEING_SHARE * whole[name]
            ratio = (total(simulated, name) + agreeing) / (total(modelled, name) + agreeing)
            counters[name] = whole[name] * ratio
            doubt = abs(math.log(ratio)) / 2 + _COUNT_MARGIN_RATIO * error
            margins[name] = counters[name] * doubt
    extras = [each.simulated.extras for each in comparisons]
    inherited = float(factors @ [each.simulated.margins.get(CYCLES, 0) for each in comparisons])
    margins[CYCLES] = math.hypot(margins[CYCLES], inherited)
    return Outcome(
        {name: value if name == OCCUPANCY else round(value) for name, value in counters.items()},
        {
            name: round(total(extras, name))
            for name in dict.fromkeys(name for each in extras for name in each)
        },
        tuple(dict.fromkeys(text for each in comparisons for text in each.simulated.notices)),
        margins,
        shrunk_cycles=sum(each[CYCLES] for each in simulated),
        primer_cycles=sum(each.simulated.primer_cycles for each in comparisons),
    )
