"""From a launch's trace to its profile."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from gcl_sampler.proxy.accesses import Observations, observe
from gcl_sampler.proxy.flow import Flow
from gcl_sampler.proxy.loops import Iterations, find_iterations
from gcl_sampler.proxy.operations import Operation, access_width, operation_of, registers_of
from gcl_sampler.proxy.patterns import fit_pattern
from gcl_sampler.proxy.profile import (
    MAX_LOOP_DEPTH,
    PROFILE_VERSION,
    ArrayUse,
    BasicBlock,
    Branch,
    LaunchProfile,
    LoopNest,
    Occupancy,
    ProfiledAccess,
    ProfiledStep,
    Region,
)
from gcl_sampler.traces import Launch, read_records

# Warps whose trip counts differ by less than this, as a coefficient of variation, count as alike.
_EVEN_TRIPS = 0.1
_MAX_REGISTERS = 255

Nest = tuple[int, ...]


def profile_launch(launch: Launch, flow: Flow) -> LaunchProfile:
    header, code = flow.header, flow.code
    iterations = [find_iterations(code, loop, flow.sample) for loop in flow.loops]
    nests = _nests(flow, iterations)
    regions = _Regions(flow, iterations, nests, observe(flow, read_records(launch), nests))
    mix: Counter[Operation] = Counter()
    for instruction, count in zip(code.instructions, flow.executions.tolist(), strict=True):
        mix[operation_of(instruction)] += count
    return LaunchProfile(
        format_version=PROFILE_VERSION,
        binary_version=header.binary_version,
        grid=header.grid,
        block=header.block,
        registers=header.registers,
        shared_bytes=header.shared_bytes,
        occupancy=_occupancy(flow),
        warp_instructions=flow.warp_instructions,
        thread_instructions=int(flow.lanes.sum()),
        barriers=mix["barrier"],
        instruction_mix=dict(mix.most_common()),
        arrays=tuple(
            ArrayUse(
                touched_bytes=array.touched_bytes,
                reuse=_brief(array.requested_bytes / array.touched_bytes),
                read=array.read,
                written=array.written,
            )
            for array in flow.memory.arrays
        ),
        body=regions.body((), np.lexsort([np.arange(len(code.pcs)), code.pcs]).tolist(), flow.warps),
    )


def _brief(value: float) -> float:
    return float(f"{value:.4g}")


def _occupancy(flow: Flow) -> Occupancy:
    header, gpu = flow.header, flow.gpu
    fitting = (
        registers
        for registers in range(_MAX_REGISTERS, 0, -1)
        if gpu.resident_blocks(header.block_threads, registers, header.shared_bytes) >= flow.resident_blocks
        and registers * header.block_threads <= gpu.registers_per_sm
    )
    return Occupancy(
        sm_count=gpu.sm_count,
        l2_bytes=gpu.l2_bytes,
        resident_blocks=flow.resident_blocks,
        register_limit=next(fitting, 1),
    )


def _nests(flow: Flow, iterations: Sequence[Iterations]) -> list[Nest]:
    """The loops around each instruction, outermost first. A called function belongs where it mostly runs."""
    sample, pcs = flow.sample, flow.code.pcs
    sampled = np.bincount(sample.instruction, minlength=len(pcs))
    nests: list[Nest] = [()] * len(pcs)
    for index, (loop, found) in enumerate(zip(flow.loops, iterations, strict=True)):
        within = np.bincount(
            sample.instruction, found.spread(np.ones(len(found.starts), np.float32), 0, len(sample)), len(pcs)
        )
        members = np.where(sampled > 0, 2 * within > sampled, (loop.first_pc <= pcs) & (pcs <= loop.last_pc))
        outer = nests[loop.head]
        if len(outer) < MAX_LOOP_DEPTH:
            for number in np.flatnonzero(members).tolist():
                if nests[number] == outer:
                    nests[number] = (*outer, index)
    return nests


class _Regions:
    """Builds the tree of loops and basic blocks, in the order of the code."""

    def __init__(
        self, flow: Flow, iterations: list[Iterations], nests: list[Nest], seen: dict[int, Observations]
    ) -> None:
        self._flow, self._iterations, self._nests, self._seen = flow, iterations, nests, seen
        self._values: dict[int, int] = defaultdict(lambda: len(self._values))
        self._registers = [registers_of(each) for each in flow.code.instructions]
        self._branches = _branches(flow)
        # Where each register was last written, counted in instructions from the start.
        self._written_at: dict[int, int] = {}
        self._place = 0

    def body(self, nest: Nest, numbers: list[int], runs: int) -> tuple[Region, ...]:
        flow, depth = self._flow, len(nest)
        groups: list[list[int]] = []
        inner: dict[int, list[int]] = {}
        previous = None
        for number in numbers:
            if len(self._nests[number]) > depth:
                if (loop := self._nests[number][depth]) not in inner:
                    groups.append(inner.setdefault(loop, []))
                inner[loop].append(number)
                previous = None
                continue
            if (
                previous is None
                or previous in self._branches
                or flow.joins[number]
                or flow.executions[number] != flow.executions[previous]
            ):
                groups.append([])
            groups[-1].append(number)
            previous = number
        return tuple(
            self._loop(self._nests[group[0]][: depth + 1], group, runs)
            if len(self._nests[group[0]]) > depth
            else self._block(group, runs)
            for group in groups
        )

    def _block(self, numbers: list[int], runs: int) -> BasicBlock:
        return BasicBlock(
            kind="block",
            frequency=_brief(self._flow.executions[numbers[0]] / runs),
            branch=self._branches.get(numbers[-1]),
            instructions=tuple(map(self._step, numbers)),
        )

    def _loop(self, nest: Nest, numbers: list[int], runs: int) -> LoopNest:
        flow, found = self._flow, self._iterations[nest[-1]]
        head = flow.loops[nest[-1]].head
        turns, visits = int(flow.executions[head]), int(flow.visits[head])
        # An instruction early in the loop may read what a later one wrote on the last turn.
        for place, number in enumerate(numbers, self._place - len(numbers)):
            self._written_at.update(dict.fromkeys(self._registers[number][0], place))
        trips = found.trips if len(found.trips) else np.array([max(1, round(turns / visits))])
        return LoopNest(
            kind="loop",
            frequency=_brief(visits / runs),
            trips=_brief(turns / visits),
            fewest_trips=int(trips.min()),
            most_trips=int(trips.max()),
            warp_trips=self._warp_trips(found),
            body=self.body(nest, numbers, turns),
        )

    def _warp_trips(self, found: Iterations) -> tuple[tuple[float, ...], ...]:
        count = self._flow.sample.warp_count
        visits = np.bincount(found.warp[found.firsts], minlength=count)
        means = np.bincount(found.warp, minlength=count) / np.maximum(visits, 1)
        if means.std() <= _EVEN_TRIPS * means.mean():
            return ()
        return tuple(tuple(map(_brief, row)) for row in means.reshape(-1, self._flow.header.block_warps))

    def _step(self, number: int) -> ProfiledStep:
        flow, instruction = self._flow, self._flow.code.instructions[number]
        operation, access = operation_of(instruction), self._access(number)
        if access is None and flow.memory.spaces[number]:  # no lane ever ran it
            operation = "integer"
        writes, reads, address_reads = self._registers[number]
        made_at = (self._written_at[each] for each in (*reads, *address_reads) if each in self._written_at)
        distances = tuple(sorted({self._place - place for place in made_at}))
        self._written_at.update(dict.fromkeys(writes, self._place))
        self._place += 1
        return ProfiledStep(
            opcode=str(flow.code.bases[number]),
            operation=operation,
            lanes=_brief(flow.lanes[number] / flow.executions[number]),
            reads=tuple(self._values[each] for each in reads),
            address_reads=tuple(self._values[each] for each in address_reads),
            writes=tuple(self._values[each] for each in writes),
            distances=distances,
            open_groups=min(max(instruction.immediate, 0), 63) if operation == "wait" else 0,
            access=access,
        )

    def _access(self, number: int) -> ProfiledAccess | None:
        flow, instruction = self._flow, self._flow.code.instructions[number]
        space, seen = flow.memory.spaces[number], self._seen.get(number)
        if space is None or seen is None:
            return None
        width, index = access_width(instruction), int(flow.memory.array_of[number])
        return ProfiledAccess.model_validate(
            {
                "space": space,
                "width": width,
                "bypasses_l1": ".STRONG.GPU" in instruction.opcode,
                "sectors": _brief(np.concatenate(seen.sectors).mean()),
                "lines": _brief(np.concatenate(seen.lines).mean()),
                "bank_conflicts": _brief(np.concatenate(seen.bank_conflicts).mean())
                if space == "shared"
                else 1,
                "reuse": _brief(seen.reuse),
                "pattern": fit_pattern(seen, flow.header, index, flow.memory.arrays[index], width)
                if space == "global"
                else None,
            }
        )


def _branches(flow: Flow) -> dict[int, Branch | None]:
    """The statistics of each branch, or None for one that the sampled blocks never ran.

    A branch's mask holds the lanes that take it, so the lanes present are those of its whole basic block.
    """
    sample, is_branch = flow.sample, flow.code.branches
    at_branch = is_branch[sample.instruction]
    leaders = flow.joins[sample.instruction] | np.roll(at_branch, 1)
    leaders[sample.warp_offsets[:-1][np.diff(sample.warp_offsets) > 0]] = True
    present = np.bitwise_or.reduceat(sample.mask, np.flatnonzero(leaders))[np.cumsum(leaders) - 1][at_branch]
    numbers, masks = sample.instruction[at_branch], sample.mask[at_branch]
    runs, taken, divergent = (
        np.bincount(numbers, weights, len(is_branch))
        for weights in (None, masks != 0, (masks != 0) & (masks != present))
    )
    return {
        number: Branch(
            taken=_brief(taken[number] / runs[number]), divergent=_brief(divergent[number] / runs[number])
        )
        if runs[number]
        else None
        for number in np.flatnonzero(is_branch).tolist()
    }
