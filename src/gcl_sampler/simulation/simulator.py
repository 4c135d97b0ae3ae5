"""What every simulator offers: run one staged launch, after an optional primer, and count.

Counters use the column names of results.csv:

- `cycles` is required.
- `thread_instructions`, `warp_instructions`, `l1_accesses`, `l1_misses`, `l2_accesses`,
  `l2_misses`, `dram_reads` and `dram_writes` count the launch alone; caches count 32-byte sectors.
- `occupancy` is a fraction of the SM's warp slots.
- `stall_<reason>` is time lost to one reason. The reasons of one simulator share a unit and do
  not overlap, so their shares can be compared.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gcl_sampler.gpu import Gpu

Counters = Mapping[str, float]


@dataclass(frozen=True)
class Request:
    """What a simulator's module is asked to open."""

    preset: Gpu | None
    """The GPU whose stock options `configs` change. Without one, they describe a whole GPU."""
    configs: tuple[Path, ...] = ()
    given_binary: Path | None = None
    launch_latency: int | None = None
    """In place of the configs' own."""
    milestones: bool = False
    whole_traces: Path | None = None
    """The workload, for a simulator that reads its own format. None if jobs are not its whole launches."""

    @property
    def binary(self) -> Path:
        assert self.given_binary is not None, "the registry names no variable for this simulator's binary"
        return self.given_binary


@dataclass(frozen=True)
class Identity:
    """Which simulator, modelling which GPU."""

    name: str
    """As `--simulator` spells it."""
    digest: str
    """Changes whenever the same job could give another outcome or other files: the cache key."""
    gpu: Gpu
    configs: tuple[Path, ...] = ()
    launch_latency: int | None = None
    """The fixed cycles that each result includes."""
    keeps_l2: bool = True
    """Whether L2 carries over from one launch to the next, without which a primer is useless."""
    approximation: str | None = None
    """A caveat that every output made from these results must carry."""
    clock_mhz: float | None = None
    build_digest: str | None = None
    """Of the simulator's program alone."""
    options_digest: str | None = None
    """Of the modelled GPU alone, without the launch latency."""
    cacheable: bool = True
    """False if the simulator could change without `digest` changing."""


@dataclass(frozen=True)
class Job:
    """One launch on a GPU that starts cold. Traces are grouped text with repaired EXIT masks."""

    launch: int
    trace: Path
    primer: Path | None
    """Runs first, only to fill L2. Its counters are discarded."""
    scratch: Path
    """An empty directory, deleted after the job."""
    output: Path
    """An empty directory for logs or milestones. It is cached and shown under PLAN/logs/."""
    timeout_s: float | None = None


@dataclass(frozen=True)
class Outcome:
    counters: Counters
    extras: Counters = field(default_factory=dict)
    """Further additive counters under the simulator's own names, for `--counter`."""
    notices: tuple[str, ...] = ()
    shrink_error: float | None = None
    """The relative error of counters that were scaled back from a shortened trace."""
    shrunk_cycles: float | None = None
    """What the shortened trace took."""
    primer_cycles: float = 0
    """What the primer took, which counts towards the cost and not towards the result."""


class Simulator(Protocol):
    """Implementations are picklable and keep no state between jobs, which run in any process."""

    @property
    def identity(self) -> Identity: ...

    def run(self, job: Job) -> Outcome:
        """Simulate the job, or raise SimulationError if it aborts, deadlocks or times out."""
        ...
