"""Prepare samples for Accel-Sim: move their addresses, and write the copies and the primer that go first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Footprint, L2Layout
from gcl_sampler.gpu.machine import Machine
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling.primer_cost import MAX_PRIMER_SHARE
from gcl_sampler.simulation.accel_sim.copies import AddressShift, copy_commands
from gcl_sampler.simulation.accel_sim.recipe import Recipe, lines_to_store
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.simulator import Counters, Outcome
from gcl_sampler.simulation.stakes import Flags, Stakes, count_sectors
from gcl_sampler.traces import Header, Launch, read_launch, summarise
from gcl_sampler.traces.header import VERSION_WITH_VALUES

# The primer's cycles and the sample's are both predicted, so the aim is below the limit.
_AIMED_SHARE = 0.85 * MAX_PRIMER_SHARE
# How far the built-in model may be wrong about the cost of write-backs, relative to that cost.
_CORRECTION_ERROR = 0.1
_WRITE_BACKS = "dram_writes"
# Reads of global memory that missed, by Accel-Sim's names.
_READ_MISSES = tuple(f"L2_cache_stats_breakdown[GLOBAL_ACC_R][{kind}]" for kind in ("MISS", "SECTOR_MISS"))


@dataclass(frozen=True, eq=False)
class Samples:
    """Staged traces that run one after another, and what is at stake for them in L2.

    `moved` says that the traces, and with them `footprint` and `stakes`, lie where copies reach.
    """

    traces: Sequence[Path]
    header: Header  # of the first
    warp_instructions: int
    footprint: Footprint
    stakes: Stakes
    moved: bool

    @classmethod
    def read(cls, traces: Sequence[Path], state: Footprint, layout: L2Layout, *, move: bool) -> "Samples":
        """With `move`, each trace or link is replaced by a moved copy, if that is possible."""
        summaries = [summarise(Launch.from_file(trace)) for trace in traces]
        footprint = Footprint.joined(summary.footprint for summary in summaries).merged()
        shift = None
        # Rewriting a trace of version 6 would lose the values that only that version has.
        if move and all(summary.header.tracer_version < VERSION_WITH_VALUES for summary in summaries):
            shift = AddressShift.find(Footprint.joined([state, footprint]).lines()[0])
        if shift:
            state, footprint = shift.footprint(state), shift.footprint(footprint)
            for trace in traces:
                shift.write(trace, trace)
        stakes, work = Stakes.of(state, footprint, layout), sum(one.warp_instructions for one in summaries)
        return cls(traces, summaries[0].header, work, footprint, stakes, shift is not None)

    def commands(self, recipe: Recipe, primer: Path | None, gpu: Gpu) -> list[str | Path]:
        """The kernel list's entries before the samples. The primer is written, if it is given a path."""
        if primer is not None:
            write_primer(primer, recipe.primer, self.header, gpu)
        return [*copy_commands(recipe.before), *([primer] if primer else []), *copy_commands(recipe.after)]

    def ran_cold(self, outcomes: Sequence[Outcome]) -> bool:
        """Whether every read missed, although most were copied. A changed simulator may ignore copies."""
        stakes, read = self.stakes, count_sectors(self.footprint.lines()[1])
        copied = count_sectors((stakes.read & stakes.readable)[~stakes.at_risk])
        misses = sum(outcome.extras.get(name, 0) for outcome in outcomes for name in _READ_MISSES)
        return self.moved and not stakes.at_risk.any() and misses >= read and 2 * copied > read


@dataclass(frozen=True, eq=False)
class WriteBacks:
    """Divides the samples' write-backs between the primer and the built-in model.

    The primer stores as many of the dirty lines as its share of the cycles allows. The others are copied
    clean, and the model, run with and without them dirty, says what that saved.
    """

    samples: Samples
    machine: Machine
    stop_after: int | None = None  # as in Job

    @cached_property
    def stored(self) -> Flags:
        samples, machine, stakes = self.samples, self.machine, self.samples.stakes
        if not stakes.written_back.any():
            return stakes.written_back
        # No launch is faster than its instructions can issue or its sectors can pass through L2.
        _, read, written = samples.footprint.lines()
        issue_cycles = samples.warp_instructions / (machine.sm_count * machine.schedulers)
        least_cycles = max(issue_cycles, (count_sectors(read) + count_sectors(written)) / machine.l2_slices)
        stored = lines_to_store(stakes, _AIMED_SHARE * least_cycles)
        if (stored == stakes.written_back).all():
            return stored
        return lines_to_store(stakes, _AIMED_SHARE * sum(one[CYCLES] for one in self._all_dirty))

    @cached_property
    def _all_dirty(self) -> list[Counters]:
        return self._modelled(self.samples.stakes.written_back)

    def corrected(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """The outcomes as they would be, had the primer stored every line."""
        if (self.stored == self.samples.stakes.written_back).all():
            return list(outcomes)
        return list(map(_corrected, outcomes, self._modelled(self.stored), self._all_dirty))

    def _modelled(self, dirty: Flags) -> list[Counters]:
        model, stakes = TimingModel(replace(self.machine, launch_latency=0)), self.samples.stakes
        model.warm(stakes.state(stakes.dirty * (dirty | ~stakes.at_risk)))
        launches, stops = map(Launch.from_file, self.samples.traces), self.stop_after is not None
        return [
            model.run(*read_launch(one), keep_course=stops).counters_at(self.stop_after) for one in launches
        ]


def _corrected(outcome: Outcome, as_run: Counters, as_wanted: Counters) -> Outcome:
    added = {
        name: as_wanted[name] - as_run[name] for name in (CYCLES, _WRITE_BACKS) if name in outcome.counters
    }
    return replace(
        outcome,
        counters={name: max(0, value + added.get(name, 0)) for name, value in outcome.counters.items()},
        margins={name: _CORRECTION_ERROR * abs(amount) for name, amount in added.items()},
    )
