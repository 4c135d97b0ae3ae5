"""The second pass over a launch: what each memory instruction's addresses look like, on a few blocks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES
from gcl_sampler.proxy.arrays import signed
from gcl_sampler.proxy.flow import Flow
from gcl_sampler.proxy.loops import Integers, Iterations, find_iterations
from gcl_sampler.traces import Records

OBSERVED_BLOCKS = 24
_REQUESTS = 128
_STEPS = 512
_STARTS = 512
_BANKS, _BANK_BYTES = 32, 4


@dataclass
class Observations:
    """What was seen of one memory instruction, as a list of arrays with one for each batch.

    `loop_steps` holds how far it moved between iterations, by the loop's depth. A row of `starts` describes a
    thread's first access: its block, its thread, the address, and its iteration of each enclosing loop.
    """

    sectors: list[Integers] = field(default_factory=list)
    lines: list[Integers] = field(default_factory=list)
    bank_conflicts: list[Integers] = field(default_factory=list)
    lane_steps: list[Integers] = field(default_factory=list)
    loop_steps: dict[int, list[Integers]] = field(default_factory=lambda: defaultdict(list))
    starts: list[Integers] = field(default_factory=list)
    reuse: float = 0.0


def observe(
    flow: Flow, batches: Iterable[Records], nests: Sequence[Sequence[int]]
) -> dict[int, Observations]:
    """Observe each memory instruction on a few evenly spaced blocks, or wherever it runs if not there.

    `nests` lists the loops around each instruction.
    """
    x, y, _ = flow.header.grid
    spaced = np.linspace(0, flow.header.block_count - 1, OBSERVED_BLOCKS).round().astype(np.int64)
    blocks = np.union1d(spaced, [1, x, x * y])
    in_memory = np.array([space is not None for space in flow.memory.spaces])
    unseen, rng = in_memory.copy(), np.random.default_rng(0)
    found: dict[int, Observations] = defaultdict(Observations)
    for records in batches:
        observed = np.repeat(np.isin(records.warp_block, blocks), np.diff(records.warp_offsets))
        counts = np.diff(records.address_offsets)
        usable = in_memory[records.instruction] & (counts > 0) & (counts == np.bitwise_count(records.mask))
        unseen[records.instruction[usable & observed]] = False
        places = np.flatnonzero(usable & (observed | unseen[records.instruction]))
        if not len(places):
            continue
        iterations = [find_iterations(flow.code, loop, records) for loop in flow.loops]
        places = places[np.argsort(records.instruction[places], kind="stable")]
        numbers, firsts = np.unique(records.instruction[places], return_index=True)
        for number, own in zip(numbers.tolist(), np.split(places, firsts[1:]), strict=True):
            _add(found[number], records, own, [iterations[loop] for loop in nests[number]], rng)
        unseen[numbers] = False
    return found


def _add(
    seen: Observations, records: Records, places: Integers, loops: list[Iterations], rng: np.random.Generator
) -> None:
    def some(values: Integers, count: int) -> Integers:
        return values if len(values) <= count else rng.choice(values, count, replace=False)

    warps = np.searchsorted(records.warp_offsets, places, "right") - 1
    if not seen.starts:
        seen.reuse = _reuse(records, places[records.warp_block[warps] == records.warp_block[warps[0]]])

    requests = _by_lane(records, some(places, _REQUESTS))
    seen.sectors.append(_distinct(requests // SECTOR_BYTES).sum(axis=1))
    seen.lines.append(_distinct(requests // LINE_BYTES).sum(axis=1))
    seen.bank_conflicts.append(_bank_conflicts(requests))
    seen.lane_steps.append(some(np.diff(requests)[(requests[:, 1:] >= 0) & (requests[:, :-1] >= 0)], _STEPS))
    for depth, iterations in enumerate(loops):
        seen.loop_steps[depth].append(some(_loop_steps(records, places, iterations), _STEPS))

    firsts = some(np.unique(warps, return_index=True)[1], _STARTS)
    addresses = _by_lane(records, places[firsts])
    rows, lanes = np.nonzero(addresses >= 0)
    warp = warps[firsts][rows]
    turns = [np.append(each.turn, 0)[each.of_records(places[firsts])][rows] for each in loops]
    threads = records.warp_index[warp] * WARP_LANES + lanes
    starts = np.column_stack([records.warp_block[warp], threads, addresses[rows, lanes], *turns])
    seen.starts.append(some(starts, _STARTS))


def _by_lane(records: Records, places: Integers) -> Integers:
    """A row of 32 addresses for each record, with -1 for an idle lane."""
    active = (records.mask[places, None] >> np.arange(WARP_LANES, dtype=np.uint32) & 1).astype(bool)
    at = records.address_offsets[places, None] + np.maximum(np.cumsum(active, axis=1) - 1, 0)
    return np.where(active, signed(records.addresses[at]), -1)


def _distinct(rows: Integers) -> Integers:
    """Sort each row, and mark with 1 each place where a new value starts. Idle lanes get 0."""
    return (np.diff(np.sort(rows), prepend=-1) > 0).astype(np.int64)


def _bank_conflicts(requests: Integers) -> Integers:
    words = np.sort(requests // _BANK_BYTES)
    banks = np.arange(len(words))[:, None] * _BANKS + words % _BANKS
    counts = np.bincount(banks.ravel(), _distinct(words).ravel(), len(words) * _BANKS)
    most: Integers = counts.reshape(-1, _BANKS).max(axis=1).astype(np.int64)
    return most


def _reuse(records: Records, places: Integers) -> float:
    """The share of these records' sectors that one of them had asked for before."""
    chunks = np.array_split(places, -(-len(places) // (1 << 14)))
    requests, touched = 0, np.zeros(0, np.int64)
    for sectors in (np.sort(_by_lane(records, chunk) // SECTOR_BYTES) for chunk in chunks):
        asked = sectors[_distinct(sectors) == 1]
        requests, touched = requests + len(asked), np.union1d(touched, asked)
    return 1 - len(touched) / requests


def _loop_steps(records: Records, places: Integers, iterations: Iterations) -> Integers:
    """How far one lane's first access moved from an iteration to the next."""
    numbers, firsts = np.unique(iterations.of_records(places), return_index=True)
    numbers, places = numbers[numbers >= 0], places[firsts][numbers >= 0]
    masks = records.mask[places]
    lowest_lanes = masks & ~(masks - 1)
    comparable = (np.diff(iterations.visit[numbers]) == 0) & (np.diff(lowest_lanes) == 0)
    moves = np.diff(signed(records.addresses[records.address_offsets[places]]))
    steps: Integers = (moves // np.diff(numbers))[comparable]
    return steps
