"""Simulate part of a long sample in its place. This is the runner's `Shortener`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.miniatures.budget import LARGEST_SHARE, USUAL_ERROR, cost_of, error_of_each
from gcl_sampler.miniatures.comparing import simulate_miniatures
from gcl_sampler.miniatures.cutting import IndexedTrace
from gcl_sampler.miniatures.fast_forwarding import SMALLEST_SKIPPING_ERROR, fast_forward
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin.simulator import Builtin
from gcl_sampler.simulation.hyfiss.adapter import Hyfiss
from gcl_sampler.simulation.simulator import Allowance, Job, Outcome, Simulator

# A looser target is worth a word if it would save this many times the cycles.
_NOTABLE_SAVING = 2


@dataclass(frozen=True)
class MiniatureShortener:
    """Spends the plan's `shrink_error` on its long samples. They stay whole below `smallest_error`."""

    smallest_error: float = 0
    version: int = 5

    @classmethod
    def for_simulator(cls, simulator: Simulator) -> "MiniatureShortener | None":
        """None where HyFiSS reads its own traces, which hold more than a miniature can."""
        if isinstance(simulator, Hyfiss) and simulator.application is not None:
            return None
        return cls(SMALLEST_SKIPPING_ERROR if isinstance(simulator, Builtin) else 0)

    def allowances(self, plan: Plan, table: LaunchTable, gpu: Gpu, *, asked: bool) -> dict[int, Allowance]:
        """If the plan leaves no room and the user asks all the same, each sample gets the usual error."""
        if table.profiled:
            # A profile predicts no cycles, so `run` finds out which samples are long enough.
            return dict.fromkeys(plan.launches if asked else (), Allowance(USUAL_ERROR, LARGEST_SHARE))
        cycles = table.cycles_on(gpu)[table.rows(plan.launches)]
        weights = np.array([sample.weight for sample in plan.samples])
        error = error_of_each(cycles, weights, (plan.shrink_error or 0) / 100)
        error = error if error >= self.smallest_error else 0
        if asked and (cost_of(cycles, error) == cycles).all():
            error = max(error, USUAL_ERROR)
        shares = zip(plan.launches, (cost_of(cycles, error) / cycles).tolist(), strict=True)
        return {launch: Allowance(error, share) for launch, share in shares if share < 1}

    def run(self, simulator: Simulator, job: Job, allowed_error: float) -> Outcome:
        trace = IndexedTrace.read(job.trace)
        if isinstance(simulator, Builtin):
            return fast_forward(simulator, job, trace.warp_instructions, allowed_error)
        return simulate_miniatures(simulator, job, trace, allowed_error)

    def notices(self, plan: Plan, outcomes: Mapping[int, Outcome], *, asked: bool) -> Iterator[str]:
        shortened = [one for one in outcomes.values() if one.shrunk_cycles is not None]
        if shortened:
            spent = sum(one.shrunk_cycles or 0 for one in shortened)
            share = spent / sum(one.counters[CYCLES] for one in shortened)
            rest = " The others were left alone." if len(shortened) < len(outcomes) else ""
            yield (
                f"{len(shortened):,} of {len(outcomes):,} samples were shrunk to {share:.1%} of their cycles "
                f"and scaled back, which the interval allows for.{rest}"
            )
        elif asked:
            yield "no sample was shrunk: all were left alone, as too short or unsuited to a cut."
        if not asked and outcomes and (advice := _looser_target(plan, outcomes)):
            yield advice


def _looser_target(plan: Plan, outcomes: Mapping[int, Outcome]) -> str | None:
    """What the usual error would save on these samples."""
    if plan.shrink_error is not None and plan.target_error >= 100 * USUAL_ERROR:
        return None
    cycles = np.array([one.counters[CYCLES] for one in outcomes.values()], float)
    spent = np.array([one.simulated_cycles - one.primer_cycles for one in outcomes.values()])
    saving = spent.sum() / max(1, np.minimum(cost_of(cycles, USUAL_ERROR), spent).sum())
    if saving < _NOTABLE_SAVING:
        return None
    remedy = "--shrink" if plan.shrink_error is None else f"a plan for --target-error {100 * USUAL_ERROR:g}"
    return f"{remedy} would simulate less of each long sample, for about {saving:.0f} times fewer cycles."
