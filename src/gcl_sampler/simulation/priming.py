"""Decide what a primer must put into L2 so that a sample starts as warm as it did in the program."""

from collections.abc import Collection, Iterable

import numpy as np

from gcl_sampler.gpu.l2 import LINE_BYTES, Footprint, L2Model

# The model is fully associative and a simulator's L2 is not, so the two disagree about lines whose age is
# near the capacity. Ages are in capacities: younger lines are surely there, and older ones surely gone.
SURELY_RESIDENT_AGE = 0.5
SURELY_EVICTED_AGE = 1.5
# Fewer write-backs than this share of the capacity are not worth filling the whole L2 for.
NOTABLE_WRITE_BACKS = 1 / 64
# The order within a launch that is smaller than this share of the capacity decides next to nothing.
NOTABLE_FOOTPRINT = 1 / 16
# About the lines that a block, or a scattering warp, touches at once.
BURST_LINES = 32


def history_bytes(l2_bytes: int) -> int:
    """How much of the past priming looks at."""
    return int(l2_bytes * SURELY_EVICTED_AGE)


def interleaved(footprint: Footprint, waves: float, l2_bytes: int, seed: int) -> Footprint:
    """A footprint lists block after block, but the blocks of one wave run together, so mix each wave's lines.

    In address order, dirty lines would be written back along DRAM's rows, and far too cheaply.
    """
    count, capacity = footprint.line_count, l2_bytes // LINE_BYTES
    if count < NOTABLE_FOOTPRINT * capacity:
        return footprint
    starts = np.arange(0, count, BURST_LINES)
    times = np.floor(starts * waves / count) + np.random.default_rng(seed).random(len(starts))
    # Schedulers favour older blocks, so it is still the first blocks' lines that the launch itself evicts.
    times[starts >= count - capacity] += 1
    order = np.argsort(np.repeat(times, BURST_LINES)[:count], kind="stable")
    lines, read, written = footprint.lines()
    return Footprint.from_lines(lines[order], read[order], written[order], footprint.filled()[order])


def choose_primers(
    footprints: Iterable[tuple[int, Footprint]], launches: Collection[int], l2_bytes: int
) -> dict[int, Footprint]:
    """Replay the numbered footprints in order, and choose a primer for each of `launches`."""
    history = L2Model(history_bytes(l2_bytes))
    primers = {}
    for launch, footprint in footprints:
        if launch in launches:
            primers[launch] = choose_primer(history.contents(), footprint, l2_bytes)
            if len(primers) == len(launches):
                break
        history.touch(footprint)
    return primers


def choose_primer(history: Footprint, sample: Footprint, l2_bytes: int) -> Footprint:
    """The sectors to load (read) and to store (written), in order, given all earlier lines, oldest first.

    Usually these are just the sample's own resident sectors. Where eviction matters, the primer replays the
    past in LRU order and lets the simulator's own sets decide what survives.
    """
    capacity = l2_bytes // LINE_BYTES
    lines, readable, dirty = history.lines()
    sample_lines, read, written = sample.lines()
    _, in_history, in_sample = np.intersect1d(lines, sample_lines, return_indices=True)
    wanted = np.zeros_like(readable)
    wanted[in_history] = (readable | dirty)[in_history] & (read | written)[in_sample]

    age = np.arange(len(lines), 0, -1)
    # The sample's own allocations can push a line out before it is used.
    age_at_end = age + len(sample_lines) - np.cumsum(wanted[::-1] != 0)[::-1]
    doubtful = (wanted != 0) & (age_at_end > capacity * SURELY_RESIDENT_AGE)
    replayed = np.logical_or.accumulate(doubtful)
    written_back = (dirty != 0) & (age <= capacity) & (age_at_end > capacity)
    if np.count_nonzero(written_back) >= capacity * NOTABLE_WRITE_BACKS:
        replayed[:] = True

    # A sector that was only ever written in part is present but cannot be read, and must stay so.
    stores = np.where(replayed, dirty, wanted & ~readable)
    loads = wanted & ~stores
    # One sector is enough for a line to take its place in a set.
    placeholders = replayed & (loads == 0) & (stores == 0)
    loads[placeholders] = (readable & -readable)[placeholders]
    kept = (loads | stores) != 0
    return Footprint.from_lines(lines[kept], loads[kept], stores[kept], (stores & readable)[kept])
