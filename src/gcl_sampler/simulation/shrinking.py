"""Simulate a shortened trace in a long sample's place, and scale its result back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.results import CYCLES, OCCUPANCY
from gcl_sampler.simulation.simulator import Allowance, Counters, Job, Outcome, Simulator


@dataclass(frozen=True)
class Shortened:
    """The sample's result is `factor` × that of `trace`, to within `relative_error`.

    `warm` is data that the iterations left out would have brought into L2. A sample that flushes L2
    soon loses what earlier launches left there, so it starts from its own `contents` instead.
    """

    trace: Path
    factor: float
    relative_error: float
    warm: Footprint
    contents: Footprint | None = None


Shorten = Callable[[Path, Path, Gpu], Shortened | None]
"""Takes a staged trace, an empty directory to write in and the simulated GPU. None leaves it alone."""


@dataclass(frozen=True)
class Shrinking:
    """A Shortener that cuts loops. `version` changes whenever `shorten` would write something else."""

    shorten: Shorten
    version: int

    def allowances(self, plan: Plan, table: LaunchTable, gpu: Gpu, *, asked: bool) -> Mapping[int, Allowance]:
        return dict.fromkeys(plan.launches if asked else (), Allowance(error=1, share=0.5))

    def run(self, simulator: Simulator, job: Job, allowed_error: float) -> Outcome:
        ours, theirs = job.scratch / "shortened", job.scratch / "simulator"
        ours.mkdir()
        theirs.mkdir()
        job = replace(job, scratch=theirs)
        shortened = self.shorten(job.trace, ours, simulator.identity.gpu)
        if shortened is None:
            return simulator.run(job)
        earlier = job.l2 if shortened.contents is None else shortened.contents
        l2 = Footprint(np.concatenate([part.runs for part in (earlier, shortened.warm) if part is not None]))
        outcome = simulator.run(replace(job, trace=shortened.trace, l2=l2))
        return _scaled_back(outcome, shortened, simulator.identity.launch_latency or 0)

    def notices(self, plan: Plan, outcomes: Mapping[int, Outcome], *, asked: bool) -> Iterator[str]:
        shrunk = sum(one.shrunk_cycles is not None for one in outcomes.values())
        left_alone = "left alone, with no loop long enough to cut"
        if shrunk:
            rest = f" The others were {left_alone}." if shrunk < len(outcomes) else ""
            yield f"{shrunk:,} of {len(outcomes):,} samples were shrunk, which widens the interval.{rest}"
        elif asked:
            yield f"no sample was shrunk: all were {left_alone}."


def _scaled_back(outcome: Outcome, shortened: Shortened, launch_latency: int) -> Outcome:
    def scaled(counters: Counters) -> dict[str, float]:
        return {
            name: value if name == OCCUPANCY else round(value * shortened.factor)
            for name, value in counters.items()
        }

    cycles = outcome.counters[CYCLES]
    # The launch's fixed latency is paid once, however long it runs.
    whole_cycles = cycles + round(max(0, cycles - launch_latency) * (shortened.factor - 1))
    counters = scaled(outcome.counters) | {CYCLES: whole_cycles}
    return replace(
        outcome,
        counters=counters,
        extras=scaled(outcome.extras),
        margins={name: value * shortened.relative_error for name, value in counters.items()},
        shrunk_cycles=cycles,
    )
