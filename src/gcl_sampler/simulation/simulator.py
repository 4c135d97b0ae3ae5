"""What every simulator offers: start from a given L2, run staged launches, and count.

Counters use the column names of results.csv:

- `cycles` is required.
- `thread_instructions`, `warp_instructions`, `l1_accesses`, `l1_misses`, `l2_accesses`,
  `l2_misses`, `dram_reads` and `dram_writes` count the launch alone; caches count 32-byte sectors.
- `occupancy` is a fraction of the SM's warp slots.
- `stall_<reason>` is time lost to one reason. The reasons of one simulator share a unit and do
  not overlap, so their shares can be compared.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Footprint, L2Layout
from gcl_sampler.gpu.machine import Machine
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.results import CYCLES

Counters = Mapping[str, float]


@dataclass(frozen=True)
class SimulatorRequest:
    """What a simulator's module is asked to open."""

    preset: Gpu | None
    """The GPU whose stock options `configs` change. Without one, they describe a whole GPU."""
    configs: tuple[Path, ...] = ()
    given_binary: Path | None = None
    launch_latency: int | None = None
    """Replaces the launch latency that the configs set."""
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
    machine: Machine | None = None
    """The same GPU in the built-in model, if the model can describe it."""
    l2_layout: L2Layout | None = None
    """None if L2 does not carry over from one launch to the next, which makes priming useless."""
    needs_primers: bool = False
    """Whether it takes simulated cycles to give L2 its dirty lines."""
    can_stop: bool = False
    """Whether it heeds `Job.stop_after`."""
    approximation: str | None = None
    """A caveat that every output made from these results must carry."""
    clock_mhz: float | None = None
    build_digest: str | None = None
    """The digest of the simulator's program, without its options."""
    options_digest: str | None = None
    """The digest of the modelled GPU's options, without the launch latency."""
    cacheable: bool = True
    """False if the simulator could change without `digest` changing."""

    @property
    def keeps_l2(self) -> bool:
        return self.l2_layout is not None


@dataclass(frozen=True)
class Job:
    """One launch to simulate. Its trace is grouped text with repaired EXIT masks."""

    launch: int
    trace: Path
    l2: Footprint | None
    """The touches, oldest first, that made L2 what it is when the launch starts. None leaves L2 empty."""
    scratch: Path
    """An empty directory, deleted after the job."""
    output: Path
    """An empty directory for logs or milestones. It is cached and shown under PLAN/logs/."""
    timeout_s: float | None = None
    detailed: bool = True
    """False for a launch of which only the counters are wanted."""
    stop_after: int | None = None
    """The simulator may stop once this many thread instructions are complete, and count up to there."""
    on_finish: "Callable[[Outcome], None] | None" = None
    """Set in a full run. A simulator that yields outcomes only at its end calls it as the launch finishes."""


@dataclass(frozen=True)
class Outcome:
    """The counters of one whole launch, how far they can be trusted, and what they cost."""

    counters: Counters
    extras: Counters = field(default_factory=dict)
    """Further additive counters under the simulator's own names, for `--counter`."""
    notices: tuple[str, ...] = ()
    margins: Counters = field(default_factory=dict)
    """The 95% half-width that shortening and priming leave on a counter, in the counter's own unit."""
    shrunk_cycles: float | None = None
    """What all the shortened traces took, if the counters were scaled back from such."""
    primer_cycles: float = 0
    """What primers took, which counts towards the cost and not towards the result."""
    cpu_seconds: float = 0
    """The host's time for all of it. The runner fills this in."""

    @property
    def simulated_cycles(self) -> float:
        """Every cycle that the simulator ran for this outcome."""
        own = self.counters[CYCLES] if self.shrunk_cycles is None else self.shrunk_cycles
        return own + self.primer_cycles


class Simulator(Protocol):
    """Implementations are picklable and keep no state between calls, which run in any process."""

    @property
    def identity(self) -> Identity: ...

    def run(self, job: Job) -> Outcome:
        """Simulate the job, or raise SimulationError if it aborts, deadlocks or times out."""
        ...

    def run_in_order(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        """Simulate the jobs one after another on one GPU, which starts from the first job's `l2`.

        If a job fails, the outcomes of those before it are yielded before SimulationError is raised.
        """
        ...


class Allowance(NamedTuple):
    """How far one sample may be shortened."""

    error: float
    """The relative error that its result may have."""
    share: float
    """The part of the whole launch's cycles that is expected to be simulated."""


class Shortener(Protocol):
    """Simulates part of a long launch, and scales the result back. Implementations are picklable."""

    @property
    def version(self) -> int:
        """Changes whenever `run` could give another outcome. It is part of the cache key."""

    def allowances(self, plan: Plan, table: LaunchTable, gpu: Gpu, *, asked: bool) -> Mapping[int, Allowance]:
        """By launch, for the samples worth shortening. `asked` says that the user gave `--shrink`."""

    def run(self, simulator: Simulator, job: Job, allowed_error: float) -> Outcome:
        """Called in a worker. It may run the simulator several times."""

    def notices(self, plan: Plan, outcomes: Mapping[int, Outcome], *, asked: bool) -> Iterable[str]:
        """What the user should know of how the plan's samples were shortened."""
