"""Simulate a shortened trace in a long sample's place, and scale its result back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gcl_sampler.gpu import Gpu
from gcl_sampler.sampling.results import CYCLES, OCCUPANCY
from gcl_sampler.simulation.simulator import Counters, Identity, Job, Outcome, Simulator
from gcl_sampler.support.files import text_digest


@dataclass(frozen=True)
class Shortened:
    """The sample's result is the sum of factor × result over `traces`, to within `relative_error`."""

    traces: Mapping[Path, float]
    relative_error: float


Shorten = Callable[[Path, Path, Gpu], Shortened | None]
"""Takes a staged trace, an empty directory to write in and the simulated GPU. None leaves it alone."""


@dataclass(frozen=True)
class Shrinking:
    """A Simulator around another. `version` changes whenever `shorten` would write something else."""

    simulator: Simulator
    shorten: Shorten
    version: int

    @property
    def identity(self) -> Identity:
        own = self.simulator.identity
        return replace(own, digest=text_digest(own.digest, "shrunk", self.version))

    def run(self, job: Job) -> Outcome:
        shortened = self.shorten(job.trace, _made(job.scratch / "shortened"), self.identity.gpu)
        if shortened is None:
            return self.simulator.run(replace(job, scratch=_made(job.scratch / "whole")))
        outcomes = []
        for part, trace in enumerate(shortened.traces, 1):
            output = job.output if part == len(shortened.traces) else _made(job.output / f"part-{part}")
            scratch = _made(job.scratch / f"part-{part}")
            outcomes.append(self.simulator.run(replace(job, trace=trace, scratch=scratch, output=output)))
        return _scaled_back(outcomes, shortened, self.identity.launch_latency or 0)


def _made(directory: Path) -> Path:
    directory.mkdir()
    return directory


def _scaled_back(outcomes: Sequence[Outcome], shortened: Shortened, launch_latency: int) -> Outcome:
    factors = list(shortened.traces.values())
    counters = _combined([outcome.counters for outcome in outcomes], factors)
    # The launch's fixed latency is paid once, however long it runs.
    counters[CYCLES] = max(1, round(counters[CYCLES] - launch_latency * (sum(factors) - 1)))
    if OCCUPANCY in counters:
        counters[OCCUPANCY] = outcomes[-1].counters[OCCUPANCY]
    return Outcome(
        counters,
        _combined([outcome.extras for outcome in outcomes], factors),
        outcomes[-1].notices,
        shrink_error=shortened.relative_error,
        shrunk_cycles=sum(outcome.counters[CYCLES] for outcome in outcomes),
    )


def _combined(parts: Sequence[Counters], factors: Sequence[float]) -> dict[str, float]:
    return {
        name: max(
            0, round(sum(part.get(name, 0) * factor for part, factor in zip(parts, factors, strict=True)))
        )
        for name in dict.fromkeys(name for part in parts for name in part)
    }
