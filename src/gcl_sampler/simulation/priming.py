"""Find what L2 holds when a sample starts, by replaying the footprints of the launches before it."""

from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import LINE_BYTES, Footprint, L2Layout, L2Sets, Traffic

# Sets fill unevenly, so a line may outlive one capacity of later lines. It does not outlive this many.
_SURELY_EVICTED_AGE = 1.5
# The order within a launch that is smaller than this share of the capacity decides next to nothing.
NOTABLE_FOOTPRINT = 1 / 16
# About the lines that a block, or a scattering warp, touches at once.
BURST_LINES = 32
NO_DOUBT = Traffic(0, 0, 0, 0, 0)


class Touches(NamedTuple):
    """One launch's footprint: block after block as it was recorded, and in its likely order in time."""

    launch: int
    listed: Footprint
    timed: Footprint


class StartState(NamedTuple):
    """What L2 holds when a launch starts, oldest first.

    `doubt` is how far the launch's traffic changes if earlier launches touched their lines in another order.
    """

    launch: int
    l2: Footprint
    doubt: Traffic = NO_DOUBT
    writes_back: bool = False  # whether the launch evicts dirty lines


def history_bytes(l2_bytes: int) -> int:
    """How much of the past has to be recorded for a sample to be primed."""
    return int(l2_bytes * _SURELY_EVICTED_AGE)


def touches_of(launch: int, footprint: Footprint, facts: np.void, gpu: Gpu) -> Touches:
    """`facts` is the FACTS record of the trace that the footprint is from."""
    if footprint.line_count < NOTABLE_FOOTPRINT * gpu.l2_bytes / LINE_BYTES:
        return Touches(launch, footprint, footprint)
    shape = int(facts["block"].prod()), int(facts["registers"]), int(facts["shared_bytes"])
    waves = int(facts["grid"].prod()) / (gpu.resident_blocks(*shape) * gpu.sm_count)
    trips = facts["counters"]["block_trips"] / max(1, facts["counters"]["blocks"])
    # A store follows its load by one of the block's trips to memory.
    return Touches(launch, footprint, interleaved(footprint, waves, 1 / max(1, trips), seed=launch))


def interleaved(footprint: Footprint, waves: float, write_lag: float, seed: int) -> Footprint:
    """Mix the lines of each wave of blocks, and put each write `write_lag` waves after its read.

    A footprint lists block after block, but a wave's blocks run together. In address order, dirty lines would
    be written back along DRAM's rows, and far too cheaply. The lag matters where a wave outgrows L2: a line
    is then evicted between its load and its store, and comes back dirty but unreadable.
    """
    count = footprint.line_count
    starts = np.arange(0, count, BURST_LINES)
    bursts = np.floor(starts * waves / count) + np.random.default_rng(seed).random(len(starts))
    times = np.repeat(bursts, BURST_LINES)[:count]
    lines, read, written = footprint.lines()
    loads, stores = np.flatnonzero(read), np.flatnonzero(written)
    order = np.argsort(np.concatenate([times[loads], times[stores] + write_lag]), kind="stable")
    places, is_store = np.concatenate([loads, stores])[order], order >= len(loads)
    return Footprint.from_lines(
        lines[places],
        read[places] * ~is_store,
        written[places] * is_store,
        footprint.filled()[places] * is_store,
    )


def states_before(
    program: Iterable[Touches], launches: Collection[int], layout: L2Layout
) -> Iterator[StartState]:
    """Replay the program, and yield the state of each of `launches`.

    A state can take a megabyte, so a caller should use each one and let it go.
    """
    if not launches:
        return
    l2, last = L2Sets(layout), max(launches)
    # A second replay follows the listed order. It begins at the first launch whose two orders differ.
    second: L2Sets | None = None
    for launch, listed, timed in takewhile(lambda touches: touches.launch <= last, program):
        if second is None and listed is not timed:
            second = L2Sets(layout, l2.contents())
        state = l2.contents() if launch in launches else None
        traffic = l2.touch(timed)
        if state is not None:
            other = traffic if second is None else L2Sets(layout, second.contents()).touch(timed)
            doubt = Traffic(*(abs(ours - theirs) for ours, theirs in zip(traffic, other, strict=True)))
            yield StartState(launch, state, doubt, traffic.write_backs > 0)
        if second is not None:
            second.touch(listed)
