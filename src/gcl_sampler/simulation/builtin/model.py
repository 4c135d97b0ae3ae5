"""Runs launches through the native timing model."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _timing
from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.gpu.machine import Machine
from gcl_sampler.simulation.builtin.course import Snapshot, unpack_l2
from gcl_sampler.simulation.builtin.milestones import Milestones, Reason
from gcl_sampler.simulation.builtin.opcodes import decode
from gcl_sampler.simulation.builtin.skips import BUSY_DRAM, Skip, dram_peak, skipped_time
from gcl_sampler.traces import Header, Instruction, Records

RECORDED_WARPS = 64
MILESTONES_PER_WARP = 512
TIMELINE_BINS = 128

_TOTALS_ONLY = _timing.Detail(warps=0, milestones_per_warp=0, bins=0)
_STALL_COLUMNS = {
    f"stall_{reason.name.lower()}": reason
    for reason in Reason
    if Reason.OPERAND <= reason <= Reason.BUSY_MEMORY_UNIT
}


def _detail(header: Header) -> _timing.Detail:
    """A launch of few warps spends the same room on following each for longer."""
    warps = max(1, min(RECORDED_WARPS, header.block_count * header.block_warps))
    return _timing.Detail(RECORDED_WARPS, RECORDED_WARPS * MILESTONES_PER_WARP // warps, TIMELINE_BINS)


@dataclass(frozen=True)
class Skipping:
    """Asks the model to fast-forward most of a launch that has `warp_instructions` in all.

    `detailed_share` takes the launch's cycles, as far as they can be foreseen, and gives the part of them to
    simulate in detail at least. A stretch lasts until its pace has a relative standard error of `tolerance`.
    """

    warp_instructions: int
    detailed_share: Callable[[float], float]
    tolerance: float = 0.05


@dataclass(frozen=True)
class LaunchResult:
    """The counters are the whole launch's. The milestones cover only the `detailed_cycles`.

    A `course` that was asked for runs from the launch's start to its end.
    """

    counters: dict[str, float]
    milestones: Milestones | None
    detailed_cycles: float
    cycles_margin: float  # the 95% half-width that skips leave
    skips: list[Skip]
    course: list[Snapshot]
    instructions: list[Instruction]

    def counters_at(self, thread_instructions: float | None) -> dict[str, float]:
        """The counters when that many instructions were complete, from the course. None means the end."""
        if thread_instructions is None:
            return self.counters
        progress = [snapshot.completed for snapshot in self.course]
        series = {name: [each.counters[name] for each in self.course] for name in self.course[0].counters}
        return self.counters | {
            name: float(np.interp(thread_instructions, progress, values)) for name, values in series.items()
        }


class TimingModel:
    """One GPU, which starts from `l2` or else cold and keeps its L2 between launches. Not thread-safe."""

    def __init__(self, machine: Machine, l2: Footprint | None = None) -> None:
        self._machine = machine
        self._device = _timing.Device(machine)
        self._decode = lru_cache(maxsize=1 << 16)(partial(decode, machine=machine))
        if l2 is not None:
            self.warm(l2)

    def warm(self, touched: Footprint) -> None:
        """Leave L2 as these touches, oldest first, would leave it. This takes no cycles."""
        self._device.warm(touched.runs)

    def l2_contents(self) -> Footprint:
        """The lines of global memory that L2 holds, oldest first."""
        return unpack_l2(self._device.l2_contents())

    def run(
        self,
        header: Header,
        batches: Iterable[Records],
        *,
        milestones: bool = False,
        launch: int = 1,
        skipping: Skipping | None = None,
        keep_course: bool = False,
    ) -> LaunchResult:
        """Simulate one launch, reading its blocks as they are needed. `launch` labels the milestones."""
        table: list[Instruction] = []
        manner = _timing.Manner(keep_course)
        if skipping:
            busy_dram = BUSY_DRAM * dram_peak(self._machine)
            manner.fast_forward(
                skipping.warp_instructions, skipping.detailed_share, skipping.tolerance, busy_dram
            )
        detail = _detail(header) if milestones else _TOTALS_ONLY
        outcome = self._device.run(self._shape(header), detail, manner, self._feed(batches, table))
        skips = [Skip(*fields) for fields in outcome["skips"]]
        detailed_cycles = outcome["counters"]["cycles"] - sum(skip.cycles for skip in skips)
        skipped = skipped_time(skips, self._machine)
        return LaunchResult(
            self._counters(outcome, header, skips) | {"cycles": detailed_cycles + round(skipped.cycles)},
            self._milestones(outcome, header, launch, table) if milestones else None,
            detailed_cycles,
            skipped.margin,
            skips,
            self._course(outcome, header),
            table,
        )

    def _course(self, outcome: "_timing._Outcome", header: Header) -> list[Snapshot]:
        course = [Snapshot(*fields) for fields in outcome["course"]]
        if not course:
            return course
        end = outcome["counters"] | {"cycles": outcome["counters"]["cycles"] - self._machine.launch_latency}
        nothing = course[0].resident[:0], course[0].positions[:0]
        return [*course, Snapshot(end, end["thread_instructions"], 0, header.block_count, *nothing, None)]

    def _counters(self, outcome: "_timing._Outcome", header: Header, skips: list[Skip]) -> dict[str, float]:
        totals = outcome["totals"]
        warp_cycles = int(totals.sum()) + sum(skip.warp_cycles for skip in skips)
        # A block too large for the SM still runs, alone, and fills it.
        slot_cycles = outcome["busy_sm_cycles"] * max(self._machine.warps_per_sm, header.block_warps)
        # An instruction that was fast-forwarded stalls as it does where it was simulated.
        skipped = np.zeros(len(totals))
        known = outcome["skipped_executions"][: len(totals), 0]
        skipped[: len(known)] = known
        stalls = (1 + skipped / np.maximum(totals[:, Reason.WORK], 1)) @ totals
        return {
            **outcome["counters"],
            "occupancy": min(1.0, warp_cycles / max(slot_cycles, 1)),
            **{column: round(stalls[reason]) for column, reason in _STALL_COLUMNS.items()},
        }

    def _shape(self, header: Header) -> _timing.Launch:
        gpu = self._machine.gpu
        room = gpu.resident_blocks(header.block_threads, header.registers, header.shared_bytes)
        resident = min(room, -(-header.block_count // gpu.sm_count))
        return _timing.Launch(
            blocks=header.block_count,
            warps_per_block=header.block_warps,
            resident_blocks=resident,
            l1_lines=self._machine.l1_lines(resident * header.shared_bytes),
            shared_base=header.shared_base,
            local_base=header.local_base,
        )

    def _feed(
        self, batches: Iterable[Records], table: list[Instruction]
    ) -> Iterator[tuple[list[_timing.Instruction], NDArray[np.uint32], Records]]:
        """Each batch, with its instructions numbered in `table`, which grows to serve the whole launch."""
        for records in batches:
            known = len(table)
            if list(records.instructions[:known]) == table:  # as the trace reader numbers them
                table += records.instructions[known:]
                numbers = records.instruction
            else:
                places = {instruction: place for place, instruction in enumerate(table)}
                table += [instruction for instruction in records.instructions if instruction not in places]
                places.update(zip(table[known:], itertools.count(known)))
                numbers = np.array([places[each] for each in records.instructions], np.uint32)[
                    records.instruction
                ]
            yield list(map(self._decode, table[known:])), numbers, records

    def _milestones(
        self, outcome: "_timing._Outcome", header: Header, launch: int, instructions: list[Instruction]
    ) -> Milestones:
        kind, parent, index, sm, start, end, counts = outcome["tasks"].T.copy()
        time, reason, instruction, cause = outcome["milestones"].T.copy()
        totals = outcome["totals"]
        executed = instructions[: len(totals)]
        return Milestones(
            launch=launch,
            name=header.name,
            clock_mhz=self._machine.clock_mhz,
            block_count=header.block_count,
            pcs=np.array([each.pc for each in executed], np.uint64).astype(np.int64),
            opcodes=np.array([each.opcode for each in executed], np.str_),
            totals=totals,
            bin_cycles=outcome["bin_cycles"],
            timeline=outcome["timeline"],
            slot_wait_cycles=outcome["slot_wait_cycles"],
            task_kind=kind.astype(np.uint8),
            task_parent=parent,
            task_index=index,
            task_sm=sm,
            task_start=start,
            task_end=end,
            task_offsets=np.concatenate([[0], np.cumsum(counts)]),
            time=time,
            reason=reason.astype(np.uint8),
            instruction=instruction.astype(np.int32),
            cause=cause.astype(np.int32),
        )
