"""Decide what a primer must put into L2 so that a sample starts as warm as it did in the program."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate, takewhile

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
# Primers of this many lines in all take about 10 MB as text, which is not worth saving.
FEW_PRIMER_LINES = 1 << 18
# Choosing a sample's own primer looks through the whole history, which costs about as much as writing this
# many lines, even if the primer turns out empty.
CHOOSING_LINES = 1024

_NOTHING = Footprint.from_bytes(b"")

NumberedFootprints = Iterable[tuple[int, Footprint]]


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


def states_before(
    footprints: NumberedFootprints, launches: Collection[int], l2_bytes: int
) -> Iterator[tuple[int, Footprint]]:
    """Replay the program, and yield each of `launches` with the lines touched before it, oldest first.

    A state can take a megabyte, so a caller should use each one and let it go.
    """
    history = L2Model(history_bytes(l2_bytes))
    for launch, footprint in _up_to_last(footprints, launches):
        if launch in launches:
            yield launch, history.contents()
        history.touch(footprint)


def primers_in_order(
    footprints: NumberedFootprints, launches: Collection[int], l2_bytes: int
) -> Iterator[tuple[int, Footprint]]:
    """Replay the program, and yield the primer that each of `launches` needs when it is simulated alone.

    A primer can take a megabyte, so a caller should use each one and let it go.
    """
    history = L2Model(history_bytes(l2_bytes))
    for launch, footprint in _up_to_last(footprints, launches):
        if launch in launches:
            # A sample that finds none of its lines, and is too small to write many back, needs no primer.
            # Knowing that spares a search of the whole history.
            primer = history.resident(footprint)
            if primer.line_count or footprint.line_count >= l2_bytes // LINE_BYTES * NOTABLE_WRITE_BACKS:
                primer = choose_primer(history.contents(), footprint, l2_bytes)
            yield launch, primer
        history.touch(footprint)


def primers_for_one_process(
    replay: Callable[[], NumberedFootprints], launches: Collection[int], l2_bytes: int
) -> Iterable[tuple[int, Footprint]]:
    """A primer for each of `launches`, given that one simulator will run them all, in order.

    Usually each sample gets the primer that it would get alone. But a sample here finds what the one before
    it left in L2, so a bridge would do too: a primer that touches what the launches between the two touched.
    Where samples are dense, bridges are far smaller, and are taken instead. So large primers never outgrow
    the launches that were left out. `replay` starts the program's footprints anew.
    """
    own, own_lines = primers_in_order(replay(), launches, l2_bytes), 0
    few = []
    for launch, primer in own:
        few.append((launch, primer))
        if (own_lines := own_lines + primer.line_count + CHOOSING_LINES) > FEW_PRIMER_LINES:
            break
    else:
        return few
    bridged_lines = sum(bridge.line_count for _, bridge in _bridges(replay(), launches, l2_bytes))
    # The searches still to come are counted at once, so that they are not made just to be found too costly.
    searches = CHOOSING_LINES * (len(launches) - len(few))
    totals = accumulate((primer.line_count for _, primer in own), initial=own_lines + searches)
    smaller = _bridges if any(total >= bridged_lines for total in totals) else primers_in_order
    return smaller(replay(), launches, l2_bytes)


def _bridges(
    footprints: NumberedFootprints, launches: Collection[int], l2_bytes: int
) -> Iterator[tuple[int, Footprint]]:
    """Yield each of `launches` with the sectors touched since the one before it, oldest first.

    A launch is left out of a bridge if it touches only what the simulator surely holds by then.
    """
    surely_held = L2Model(int(l2_bytes * SURELY_RESIDENT_AGE))
    between = None
    for launch, footprint in _up_to_last(footprints, launches):
        if launch in launches:
            yield launch, _NOTHING if between is None else _as_primer(between.contents())
            between = None
        elif surely_held.holds(footprint):
            continue
        else:
            between = between or L2Model(history_bytes(l2_bytes))
            between.touch(footprint)
        surely_held.touch(footprint)


def _as_primer(contents: Footprint) -> Footprint:
    lines, readable, dirty = contents.lines()
    return Footprint.from_lines(lines, readable & ~dirty, dirty, readable & dirty)


def _up_to_last(footprints: NumberedFootprints, launches: Collection[int]) -> NumberedFootprints:
    last = max(launches, default=0)
    return takewhile(lambda numbered: numbered[0] <= last, footprints)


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
