"""Build the proxy kernel's loops and branches from a profile, with fewer iterations."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES
from gcl_sampler.proxy.cuda.addressing import Addressing, LoopLevel, ProxyBuffer
from gcl_sampler.proxy.cuda.quotas import (
    MIN_FACTOR,
    THINNED_BELOW,
    UNCUT_ABOVE,
    cut_grid,
    search_aim,
    thinned_blocks,
)
from gcl_sampler.proxy.cuda.statements import Line, ProxyNode, Scope, instruction_count
from gcl_sampler.proxy.cuda.translation import COLLECTIVE, Translator
from gcl_sampler.proxy.cuda.upkeep import keep_alive, pay_for_overhead
from gcl_sampler.proxy.profile import BasicBlock, LaunchProfile, LoopNest, ProfiledStep, Region, steps_of

# How many instructions the proxy's own code costs a warp.
_SET_UP_COST = 12
_WARM_UP_COST = 12
_FILL_COST = 20
_LOOP_COST = 3
_BOUND_COST = 4
_BRANCH_COST = 2
_REJOIN_COST = 4
_CHANCE_COST = 2
# The compiler predicates a condition's body up to about this length, which costs nothing.
_PREDICATED_LENGTH = 6
_ALWAYS_ABOVE = 0.93
_SAME_LANES = 0.12
_MAX_COPIES = 32
# A launch that touches this many times the L2's capacity flushes it.
_FLUSHING_CAPACITIES = 1.5
_NOTABLE_DIRTY_SHARE = 0.02


@dataclass(frozen=True)
class Synthesis:
    """A proxy kernel, ready to be written as source. `profile` has the proxy's own grid.

    Multiplying the proxy's results by `scale` estimates the original's.
    """

    profile: LaunchProfile
    aim: float
    thinned_share: float
    scale: float
    warp_instructions: int
    body: list[ProxyNode]
    tables: dict[str, list[list[int]]]
    buffers: list[ProxyBuffer]
    dirty_share: float
    links: list[str]
    lane_groups: list[int]
    shared_bytes: int
    local_words: int

    @property
    def loop_factor(self) -> float:
        """How many times fewer instructions it runs than the original would on the same grid."""
        return self.profile.warp_instructions / self.warp_instructions


def synthesise(profile: LaunchProfile, factor: float) -> Synthesis:
    """A kernel that runs at least `factor` times fewer instructions, or as few as its shape allows."""
    grid = cut_grid(profile, factor) if factor > 1 else profile.grid
    grid_scale = profile.block_count / math.prod(grid)
    work = max(1, round(profile.warp_instructions / grid_scale))
    cut_profile = profile.model_copy(update={"grid": grid, "warp_instructions": work})

    def build(aim: float) -> Synthesis:
        return _Builder(cut_profile, aim, profile.grid).build()

    cut = search_aim(build, factor / grid_scale) if factor > grid_scale else None
    return cut if cut and cut.scale >= MIN_FACTOR * grid_scale else build(1)


def _evicted_dirty_share(profile: LaunchProfile) -> float:
    """The share of dirty lines among those that the original evicts from L2, or 0 if it is small."""
    l2_bytes, touched = profile.occupancy.l2_bytes, sum(array.touched_bytes for array in profile.arrays)
    if touched <= l2_bytes * _FLUSHING_CAPACITIES:
        return 0
    written = sum(array.touched_bytes for array in profile.arrays if array.written)
    share = written / touched * (1 - l2_bytes / touched)
    return share if share >= _NOTABLE_DIRTY_SHARE else 0


@dataclass(frozen=True)
class _Position:
    """A place in the kernel, inside the loops `levels`.

    A warp of the proxy gets here `runs` times with `lanes` lanes, and `quota` is the share of those visits
    that the code here should still be cut to.
    """

    levels: tuple[LoopLevel, ...]
    runs: float
    quota: float
    lanes: float

    def salt(self, per_block: bool) -> str:
        """A number that differs from turn to turn, and from warp to warp or only from block to block."""
        turns = [level.counter for level in self.levels[-2:]]
        return " + ".join(
            [*(f"{turn} * 5" for turn in turns[:-1]), *turns[-1:], "block" if per_block else "warp"]
        )


class _Builder:
    def __init__(self, profile: LaunchProfile, aim: float, original_grid: tuple[int, int, int]) -> None:
        self._profile, self._aim = profile, aim
        self._grid_scale = math.prod(original_grid) / profile.block_count
        self._addressing = Addressing(profile, original_grid)
        self._translator = Translator(profile, self._addressing)
        self._tables: dict[str, list[list[int]]] = {}
        wave_blocks = profile.occupancy.resident_blocks * profile.occupancy.sm_count
        self._thinned_blocks = thinned_blocks(profile.block_count, wave_blocks)
        self._block_numbers = itertools.count(1)
        # How many of the original's instructions one warp keeps, and how many of those are thinned.
        self._kept_work = self._thinned_work = 0.0

    def build(self) -> Synthesis:
        profile, addressing = self._profile, self._addressing
        lanes = math.prod(profile.block) / profile.block_warps
        body = self._regions(profile.body, _Position((), 1, 1 / self._aim, lanes))
        pay_for_overhead(body)
        keep_alive(body)
        work = profile.warp_instructions / profile.warps
        # The last EXIT is always kept.
        scale = self._grid_scale * (1 if self._aim == 1 else work / (self._kept_work + 1))
        buffers = addressing.buffers(scale)
        warm_up = (
            sum(each.size - each.warm_from for each in buffers) / SECTOR_BYTES / WARP_LANES * _WARM_UP_COST
        )
        l2_bytes = profile.occupancy.l2_bytes
        dirty_share = _evicted_dirty_share(profile) if scale > 1 else 0
        warm_up += bool(dirty_share) * l2_bytes / LINE_BYTES / WARP_LANES * _FILL_COST
        executed = instruction_count(body) + _SET_UP_COST
        return Synthesis(
            profile=profile,
            aim=self._aim,
            thinned_share=self._thinned_work * self._aim / work,
            scale=round(scale, 4),
            warp_instructions=round(executed * profile.warps + warm_up),
            body=body,
            tables=self._tables,
            buffers=buffers,
            dirty_share=round(dirty_share, 4),
            links=addressing.links,
            lane_groups=sorted(addressing.lane_groups),
            shared_bytes=self._translator.shared_bytes,
            local_words=self._translator.local_words,
        )

    def _regions(self, regions: Sequence[Region], position: _Position) -> list[ProxyNode]:
        nodes: list[ProxyNode] = []
        blocks: list[BasicBlock] = []
        for region in regions:
            if isinstance(region, LoopNest):
                nodes += self._straight(blocks, position) + self._loop(region, position)
                blocks = []
            else:
                blocks.append(region)
        return nodes + self._straight(blocks, position)

    def _straight(self, blocks: list[BasicBlock], position: _Position) -> list[ProxyNode]:
        """The code between two loops, thinned if it is far over its quota."""
        if not blocks:
            return []
        length = sum(block.frequency * len(block.instructions) for block in blocks)
        share = 1.0
        if position.quota < THINNED_BELOW:
            self._thinned_work += position.runs * position.quota * length
            share = position.quota * self._thinned_blocks / self._profile.block_count
        self._kept_work += position.runs * share * length
        nodes = [node for block in blocks for node in self._block(block, position, share)]
        return nodes if share == 1 else [self._thinned(nodes, position.quota, share)]

    def _thinned(self, nodes: list[ProxyNode], quota: float, share: float) -> Scope:
        condition = f"block < {self._thinned_blocks} + zero" + (
            f" && chance(block, {quota:.4f})" if share else ""
        )
        return Scope(f"if ({condition})", nodes, share, _BRANCH_COST)

    def _block(self, block: BasicBlock, position: _Position, share: float) -> list[ProxyNode]:
        """A basic block, repeated if divergent paths or calls ran it several times in an iteration."""
        copies = min(_MAX_COPIES, max(1, math.ceil(block.frequency - 0.25)))
        chance = min(1.0, block.frequency / copies)
        if all(step.operation == "control" for step in block.instructions):  # a condition would outweigh it
            copies, chance = round(copies * chance), 1
        nodes: list[ProxyNode] = [Line(f"// Block {next(self._block_numbers)}", cost=0)]
        for _ in range(copies):
            body = self._steps(block.instructions, position, position.runs * share * chance)
            in_step = any(step.operation == "barrier" for step in block.instructions)
            nodes += _sometimes(body, chance, position, in_step)
        return nodes

    def _steps(self, steps: Sequence[ProfiledStep], position: _Position, runs: float) -> list[ProxyNode]:
        nodes: list[ProxyNode] = []
        for lanes, alike in itertools.groupby(steps, lambda step: _own_lanes(step, position.lanes)):
            body = [
                node for step in alike for node in self._translator.translate(step, runs, position.levels)
            ]
            nodes += body if lanes is None else [_on_lanes(body, lanes)]
        return nodes

    def _loop(self, loop: LoopNest, position: _Position) -> list[ProxyNode]:
        operations = {step.operation for step, _ in steps_of(loop.body)}
        in_step = "barrier" in operations
        quota = 1 if position.quota > UNCUT_ABOVE else position.quota
        # Several visits in a row are one longer visit.
        visits, whole = min(1.0, loop.frequency), loop.trips * max(1.0, loop.frequency)
        if loop.warp_trips:
            bound, kept, most = self._tabled_trips(loop, quota * whole / loop.trips, in_step, position)
            visits = visits if position.levels else 1
            whole = whole if position.levels else loop.trips * loop.frequency
        else:
            bound, kept, most = _even_trips(loop, whole * quota, in_step, position)

        weight = max(1.0, whole / kept) if kept else 1.0
        level = LoopLevel(f"i{len(position.levels)}", most, 1 / weight)
        lanes = position.lanes if operations.intersection(COLLECTIVE) else _loop_lanes(loop, position.lanes)
        inner = _Position(
            (*position.levels, level), position.runs * visits * kept, position.quota * weight, lanes
        )
        body = self._regions(loop.body, inner)
        counter = level.counter
        opening = f"for (int {counter} = 0, trips = {bound}; {counter} < trips; ++{counter})"
        # Addresses need their width in a register, which the compiler sets anew on every turn.
        cost = _LOOP_COST + bool(level.first)
        nodes: list[ProxyNode] = [
            *level.before,
            Scope(opening, [*level.first, *body], kept, cost, loops=True),
        ]
        if lanes != position.lanes:
            nodes = [Scope(f"if (lane < {lanes})", nodes, 1, _BRANCH_COST + _REJOIN_COST)]
        entry = 1 + (0 if bound.isdecimal() else _BOUND_COST)
        comment = Line(f"// A loop of {loop.trips:g} trips, here {kept:.3g}", cost=entry, overhead=entry)
        return [comment, *_sometimes(nodes, visits, position, in_step)]

    def _tabled_trips(
        self, loop: LoopNest, quota: float, in_step: bool, position: _Position
    ) -> tuple[str, float, int]:
        """The bound, the mean trips and the most trips of a loop whose warps differ."""
        # The table's rows are spread evenly over the proxy's grid, which may have fewer blocks than rows.
        blocks, rows = self._profile.block_count, len(loop.warp_trips)
        row_blocks = -(-blocks // rows)
        middles = np.arange(0, blocks, row_blocks) + row_blocks / 2
        trips = np.array(loop.warp_trips)[np.minimum(middles * rows // blocks, rows - 1).astype(np.int64)]
        if in_step:
            trips = np.broadcast_to(trips.max(axis=1, keepdims=True), trips.shape)
        if position.levels:
            trips = np.where(trips > 0, trips, loop.trips)
        kept = np.where(trips > 0, np.maximum(np.rint(trips * quota), 1), 0).astype(np.int64)
        name = f"TRIPS_{len(self._tables)}"
        self._tables[name] = kept.tolist()
        row = "block" if row_blocks == 1 else f"block / {row_blocks}"
        return f"{name}[{row}][thread / 32]", float(kept.mean()), max(1, int(kept.max()))


def _even_trips(loop: LoopNest, wanted: float, in_step: bool, position: _Position) -> tuple[str, float, int]:
    """The bound, the mean trips and the most trips of a loop whose warps are alike.

    An inner loop whose trips varied keeps a fractional mean, by taking one more trip now and then.
    """
    whole, fraction = divmod(wanted, 1)
    if (
        position.levels
        and loop.fewest_trips < loop.most_trips
        and whole
        and abs(wanted - round(wanted)) > 0.03 * wanted
    ):
        return f"{whole:.0f} + chance({position.salt(in_step)}, {fraction:.4f})", wanted, int(whole) + 1
    trips = max(1, round(wanted))
    # Otherwise the compiler would dissolve a loop of one trip into its surroundings.
    return str(trips) if trips > 1 else "1 + zero", trips, trips


def _sometimes(
    nodes: list[ProxyNode], chance: float, position: _Position, per_block: bool
) -> list[ProxyNode]:
    if chance > _ALWAYS_ABOVE:
        return nodes
    return [
        Scope(
            f"if (chance({position.salt(per_block)}, {chance:.4f}))",
            nodes,
            chance,
            _CHANCE_COST + _BRANCH_COST,
        )
    ]


def _on_lanes(nodes: list[ProxyNode], lanes: int) -> Scope:
    cost = _BRANCH_COST + _REJOIN_COST if len(nodes) > _PREDICATED_LENGTH else 0
    return Scope(f"if (lane < {lanes or 'zero'})", nodes, 1, cost)


def _own_lanes(step: ProfiledStep, present: float) -> int | None:
    """How many lanes run an instruction, or None if nearly all that are present do.

    The count is rounded, so that neighbouring instructions can share a condition.
    """
    if step.operation in COLLECTIVE or step.lanes >= present * (1 - _SAME_LANES):
        return None
    return round(step.lanes) if step.lanes < 3 else round(step.lanes / 4) * 4


def _loop_lanes(loop: LoopNest, present: float) -> float:
    """How many lanes are in the loop on average, judged by its fullest instruction."""
    blocks = [
        block for block in loop.body if isinstance(block, BasicBlock) and block.frequency > _ALWAYS_ABOVE
    ]
    lanes = max((step.lanes for block in blocks for step in block.instructions), default=present)
    return max(1, round(lanes)) if lanes < present - 1 else present
