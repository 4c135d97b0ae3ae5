"""Simulate a shortened trace in a long sample's place, and scale its result back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.plans.results import CYCLES, OCCUPANCY
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.simulator import Counters, Identity, Job, Outcome, Simulator
from gcl_sampler.support.files import text_digest
from gcl_sampler.traces import Launch, read_header, summarise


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
    """A Simulator around another. `version` changes whenever `shorten` would write something else."""

    simulator: Simulator
    shorten: Shorten
    version: int

    @property
    def identity(self) -> Identity:
        own = self.simulator.identity
        return replace(own, digest=text_digest(own.digest, "shrunk", self.version))

    def run(self, job: Job) -> Outcome:
        ours, theirs = job.scratch / "shortened", job.scratch / "simulator"
        ours.mkdir()
        theirs.mkdir()
        job = replace(job, scratch=theirs)
        shortened = self.shorten(job.trace, ours, self.identity.gpu)
        if shortened is None:
            return self.simulator.run(job)
        if self.identity.keeps_l2:
            job = replace(job, primer=_primer(job, shortened, ours / "primer.traceg"))
        outcome = self.simulator.run(replace(job, trace=shortened.trace))
        return _scaled_back(outcome, shortened, self.identity.launch_latency or 0)


def _primer(job: Job, shortened: Shortened, path: Path) -> Path | None:
    earlier = shortened.contents
    if earlier is None and not shortened.warm.line_count:
        return job.primer
    if earlier is None and job.primer is not None:
        earlier = summarise(Launch.from_file(job.primer)).footprint
    sectors = Footprint(np.concatenate([part.runs for part in (earlier, shortened.warm) if part is not None]))
    if not sectors.line_count:
        return None
    write_primer(path, sectors, read_header(Launch.from_file(job.trace)))
    return path


def _scaled_back(outcome: Outcome, shortened: Shortened, launch_latency: int) -> Outcome:
    def scaled(counters: Counters) -> dict[str, float]:
        return {
            name: value if name == OCCUPANCY else round(value * shortened.factor)
            for name, value in counters.items()
        }

    cycles = outcome.counters[CYCLES]
    # The launch's fixed latency is paid once, however long it runs.
    whole_cycles = cycles + round(max(0, cycles - launch_latency) * (shortened.factor - 1))
    return replace(
        outcome,
        counters=scaled(outcome.counters) | {CYCLES: whole_cycles},
        extras=scaled(outcome.extras),
        shrink_error=shortened.relative_error,
        shrunk_cycles=cycles,
    )
