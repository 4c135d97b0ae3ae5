"""Find what L2 holds when a sample starts, by replaying the footprints of the launches before it."""

from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import LINE_BYTES, Footprint, L2Layout, L2Sets

# Sets fill unevenly, so a line may outlive one capacity of later lines. It does not outlive this many.
SURELY_EVICTED_AGE = 1.5
# Fewer write-backs than this share of the capacity change next to nothing.
NOTABLE_WRITE_BACKS = 1 / 64
# The order within a launch that is smaller than this share of the capacity decides next to nothing.
NOTABLE_FOOTPRINT = 1 / 16
# About the lines that a block, or a scattering warp, touches at once.
BURST_LINES = 32

NumberedFootprints = Iterable[tuple[int, Footprint]]


def history_bytes(l2_bytes: int) -> int:
    """How much of the past has to be recorded for a sample to be primed."""
    return int(l2_bytes * SURELY_EVICTED_AGE)


def in_time_order(footprint: Footprint, facts: np.void, gpu: Gpu, seed: int) -> Footprint:
    """The launch's touches in the order in which they are likely to reach L2. `facts` is its FACTS record."""
    if footprint.line_count < NOTABLE_FOOTPRINT * gpu.l2_bytes / LINE_BYTES:
        return footprint
    shape = int(facts["block"].prod()), int(facts["registers"]), int(facts["shared_bytes"])
    waves = int(facts["grid"].prod()) / (gpu.resident_blocks(*shape) * gpu.sm_count)
    trips = facts["counters"]["block_trips"] / max(1, facts["counters"]["blocks"])
    # A store follows its load by one of the block's trips to memory.
    return interleaved(footprint, waves, 1 / max(1, trips), seed)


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
    footprints: NumberedFootprints, launches: Collection[int], layout: L2Layout
) -> Iterator[tuple[int, Footprint]]:
    """Replay the program, and yield each of `launches` with what L2 holds at its start, oldest first.

    A state can take a megabyte, so a caller should use each one and let it go.
    """
    l2, last = L2Sets(layout), max(launches, default=0)
    for launch, footprint in takewhile(lambda numbered: numbered[0] <= last, footprints):
        if launch in launches:
            yield launch, l2.contents()
        l2.touch(footprint)
