"""From the results of a launch's miniatures to those of the whole launch, with their margins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gcl_sampler.miniatures.errors import Character
from gcl_sampler.miniatures.windows import TimeWindow
from gcl_sampler.plans.results import CYCLES, OCCUPANCY
from gcl_sampler.plans.table import Floats
from gcl_sampler.simulation.simulator import Counters, Outcome

# The relative margin of a count of the memory system, over that of the cycles.
_COUNT_MARGIN_RATIO = 1.5
# A count that is rare in the miniatures says little, so this share of the launch's is added to both sides.
_AGREEING_SHARE = 0.05
# The further margin of a counter that the model does not have.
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

    @property
    def unlikeness(self) -> float:
        """The window's own, and how far the cut has changed its length in the model. It is 1 at most."""
        return min(1, self.window.unlikeness + abs(1 - self.window.cycles / self.modelled[CYCLES]))


def windows_error(character: Character, comparisons: Sequence[ComparedWindow]) -> float:
    """The relative 95% half-width of the windows' mean ratio.

    Besides chance, a ratio is wrong for its cluster to the extent that the miniature is unlike the cluster,
    and the more so the more the two simulators disagree. Half of that variance is common to all windows.
    """
    shares = np.array([each.window.share for each in comparisons])
    disagreement = np.log([each.ratio for each in comparisons])
    chance = np.array([character.chance_error(each.modelled[CYCLES]) for each in comparisons])
    scatter = np.abs(disagreement - shares @ disagreement)
    transfer = np.array([each.unlikeness for each in comparisons]) * np.abs(disagreement) / math.sqrt(2)
    separate = np.linalg.norm(shares * np.hypot(np.maximum(chance, scatter), transfer))
    return math.hypot(separate, shares @ transfer)


def scale_back(whole: Counters, character: Character, comparisons: Sequence[ComparedWindow]) -> Outcome:
    """`whole` is the model's result for the launch. Each counter is multiplied by the miniatures' ratio."""
    shares, modelled_cycles = np.array([[each.window.share, each.modelled[CYCLES]] for each in comparisons]).T
    covered = sum(each.window.cycles for each in comparisons)
    error = character.total_error(windows_error(character, comparisons), covered)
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
