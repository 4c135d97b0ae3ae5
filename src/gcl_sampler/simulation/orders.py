"""An order asks for launches of one workload on one design. This module cuts it into simulator processes.

A sample that evicts dirty lines needs a primer that takes cycles. If the launch before it is a sample too,
the two share a process instead, because that launch leaves the simulator as the program did. Other samples
run alone, so that their results do not depend on which samples are simulated with them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gcl_sampler.plans import LaunchTable
from gcl_sampler.simulation.cache import CacheEntry, model_digest
from gcl_sampler.simulation.designs import Design
from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.simulation.staging import Source
from gcl_sampler.simulation.starts import Start

# A shared process runs on one core, so it is kept to this many launches. Its cycles are kept to twice the
# longest sample's, or else to what leaves work for this many cores.
MAX_SHARING = 8
_BUSY_CORES = 16


@dataclass(frozen=True, eq=False)
class Order:
    """`costs` has the expected cycles of each wanted launch, in launch order.

    `scratch` is a directory of the workload's own that the workers can see. Launches in `allowed_errors` are
    shortened. With `in_order`, the launches are the whole program and run in one process, and only those in
    `detailed` record more than their counters. If a `required` order cannot be used, everything stops.
    """

    source: Source
    table: LaunchTable
    design: Design
    scratch: Path
    costs: Mapping[int, float]
    allowed_errors: Mapping[int, float] = field(default_factory=dict)
    in_order: bool = False
    detailed: Collection[int] = ()
    required: bool = True

    @property
    def needs_states(self) -> bool:
        return self.design.primed and not self.in_order

    @property
    def is_one_process(self) -> bool:
        """Whether the whole program runs in one process, which is pointless if L2 does not carry over."""
        return self.in_order and self.design.simulator.identity.keeps_l2

    @cached_property
    def _shared_cycles(self) -> float:
        return max(2 * max(self.costs.values()), sum(self.costs.values()) / _BUSY_CORES)

    def can_follow(self, launches: Sequence[int], starts: Mapping[int, Start]) -> bool:
        """Whether these launches, which ascend, may run in one process and gain by it."""
        return len(launches) == 1 or (
            all(launch in starts and starts[launch].writes_back for launch in launches[1:])
            and launches[-1] - launches[0] == len(launches) - 1
            and not any(launch in self.allowed_errors for launch in launches)
        )

    def can_share(self, launches: Sequence[int], starts: Mapping[int, Start]) -> bool:
        """Whether they can follow one another, and one process for them would not hold up the queue."""
        return (
            self.can_follow(launches, starts)
            and len(launches) <= MAX_SHARING
            and sum(self.costs[launch] for launch in launches) <= self._shared_cycles
            # A timeout is for each sample, and can only be set on a whole process.
            and self.design.settings.timeout is None
        )


@dataclass(frozen=True)
class Stretch:
    """Launches that run one after another in one process, which begins at `start` or with an empty L2."""

    order: Order
    launches: Sequence[int]
    start: Start | None

    @property
    def lead_in(self) -> tuple[int, ...]:
        return self.start.lead_in if self.start else ()

    @property
    def cost(self) -> float:
        return sum(self.order.costs[launch] for launch in self.launches)

    @property
    def allowed_error(self) -> float | None:
        return self.order.allowed_errors.get(self.launches[0])

    @property
    def detailed(self) -> list[int]:
        return sorted(self.order.detailed if self.order.in_order else self.launches)

    @property
    def entry(self) -> CacheEntry:
        """The key covers all that the launches run after: the starting L2, the lead-in, and one another."""
        design, digest = self.order.design, self.order.source.digest
        start = self.start and (self.start.l2_digest, *map(digest, self.lead_in))
        shortening = None
        if design.shortener is not None and self.allowed_error is not None:
            shortening = (design.shortener.version, self.allowed_error)
        # Priming and shortening both consult the built-in model.
        model = model_digest() if start or shortening else None
        traces = [(launch, digest(launch)) for launch in self.launches]
        return CacheEntry.of(design.simulator.identity, start, traces, shortening, model)

    @property
    def journal(self) -> Path | None:
        """The file in the cache that a run in order resumes from. All its stretches have the same."""
        if not (self.order.is_one_process and self.order.design.simulator.identity.cacheable):
            return None
        return Stretch(self.order, list(self.order.costs), None).entry.journal

    def cached(self) -> list[Outcome] | None:
        return self.entry.load() if self.order.design.simulator.identity.cacheable else None


def stretches_of(order: Order, starts: Mapping[int, Start]) -> Iterator[tuple[Stretch, list[Outcome] | None]]:
    """Cover the order's launches, each stretch with its outcomes if the cache has them.

    A launch that has run in any stretch of wanted launches does not run again. So `simulate` finds what `run`
    simulated over several rounds, although it would have put the launches together differently.
    """
    launches = list(order.costs)
    if order.is_one_process:
        whole = Stretch(order, launches, None)
        yield whole, whole.cached()
        return

    def stretch(part: Sequence[int]) -> Stretch:
        return Stretch(order, part, starts.get(part[0]))

    place, missing = 0, list[int]()
    while place < len(launches):
        ends = range(min(len(launches), place + MAX_SHARING), place, -1)
        parts = (launches[place:end] for end in ends if order.can_follow(launches[place:end], starts))
        found = next(((one, outcomes) for one in map(stretch, parts) if (outcomes := one.cached())), None)
        if found:
            yield found
            place += len(found[0].launches)
            continue
        if missing and not order.can_share([*missing, launches[place]], starts):
            yield stretch(missing), None
            missing = []
        missing.append(launches[place])
        place += 1
    if missing:
        yield stretch(missing), None
