"""Decide which records of a launch its shortened trace keeps.

Each record starts with a quota of 1 / aim. A loop keeps that share of each visit's iterations, at least one,
and hands what it could not cut to the loops inside it. Code that is still far over its quota at the end,
such as the code outside all loops, is kept in that share of the blocks and dropped from the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.proxy.flow import Flow
from gcl_sampler.proxy.loops import Integers, Iterations, find_iterations
from gcl_sampler.traces import Records

# A launch that cannot be shortened more than this is left alone.
MIN_FACTOR = 1.25
THINNED_BELOW = 0.5
# A loop that would keep more than this is not worth the rounding.
UNCUT_ABOVE = 0.7
# Few blocks run the thinned code, which stands for the original well only while it is a small part of it.
MAX_THINNED_SHARE = 0.1
GOLDEN_FRACTION = 0.6180339887
_LAST_WAVES = 2
_POSITIONS = np.linspace(0, 1, 17)
_GOOD_ENOUGH_WINDOW = 0.02
# The sample of blocks and the whole launch may differ a little.
_MARGIN = 1.02
_STEP = 1.06

Quotas = NDArray[np.float32]
# For each visit, a first iteration and the one after the last.
Span = tuple[Integers, Integers]


@dataclass(frozen=True)
class Cut:
    """Each loop keeps a run of iterations, which preserves the locality between them.

    The run lies at the loop's position, from 0 (first) to 1 (last), in every warp, so that warps still share
    data. `factor` and `thinned_share` are as found on the sample of blocks.
    """

    aim: float
    positions: tuple[float, ...]
    factor: float
    thinned_share: float


class _Attempt(Protocol):
    @property
    def aim(self) -> float: ...
    @property
    def factor(self) -> float: ...
    @property
    def thinned_share(self) -> float: ...


Attempt = TypeVar("Attempt", bound=_Attempt)


def choose_cut(flow: Flow, factor: float) -> Cut:
    return search_aim(partial(_tried, flow), factor)


def search_aim(attempt: Callable[[float], Attempt], factor: float) -> Attempt:
    """The attempt that shortens the launch at least `factor` times, or as much as its loops allow."""
    best = last = attempt(factor)
    while last.thinned_share > MAX_THINNED_SHARE and last.aim > 1 / THINNED_BELOW:
        best = last = attempt(max(last.aim / _STEP**3, 1 / THINNED_BELOW))
    while best.factor < factor * _MARGIN and factor <= last.aim < 2 * factor:
        last = attempt(last.aim * _STEP)
        if last.thinned_share <= MAX_THINNED_SHARE and last.factor > best.factor * _MARGIN:
            best = last
    return best


def kept_records(flow: Flow, records: Records, cut: Cut) -> NDArray[np.bool_]:
    quotas = np.full(len(records), 1 / cut.aim, np.float32)
    for loop, position in zip(flow.loops, cut.positions, strict=True):
        _Visits(flow, records, find_iterations(flow.code, loop, records), quotas).cut(position)
    return _kept(flow, records, quotas)


def _tried(flow: Flow, aim: float) -> Cut:
    records, positions = flow.sample, []
    quotas = np.full(len(records), 1 / aim, np.float32)
    for loop in flow.loops:
        visits = _Visits(flow, records, find_iterations(flow.code, loop, records), quotas)
        positions.append(visits.typical_position())
        visits.cut(positions[-1])
    thinned_share = float(quotas[quotas < THINNED_BELOW].sum(dtype=np.float64)) * aim / len(records)
    factor = len(records) / max(1, int(_kept(flow, records, quotas).sum()))
    return Cut(aim, tuple(positions), factor, thinned_share)


def thinned_blocks(block_count: int, wave_blocks: int) -> int:
    """How many of the first blocks may run thinned code. In the last waves it would delay the end in full."""
    return max(0, block_count - _LAST_WAVES * wave_blocks)


def _kept(flow: Flow, records: Records, quotas: Quotas) -> NDArray[np.bool_]:
    candidate = records.warp_block < thinned_blocks(flow.header.block_count, flow.wave_blocks)
    draws = np.where(candidate, records.warp_block * GOLDEN_FRACTION % 1, 1)
    bars = np.repeat(np.minimum(draws, THINNED_BELOW).astype(np.float32), np.diff(records.warp_offsets))
    # A simulator needs every lane to reach an EXIT, and no warp to be empty.
    leaving = flow.code.exits[records.instruction] & (records.mask != 0)
    leaving[records.warp_offsets[1:] - 1] = True
    kept: NDArray[np.bool_] = (quotas > 0) & (quotas >= bars) | leaving
    return kept


class _Visits:
    """The visits to one loop. Each keeps its quota of its own work, so that warps stay as even as before."""

    def __init__(self, flow: Flow, records: Records, iterations: Iterations, quotas: Quotas) -> None:
        self._records, self._iterations, self._quotas = records, iterations, quotas
        quota = quotas[iterations.starts[iterations.firsts]]
        self._quota = np.where(quota > UNCUT_ABOVE, 1, quota)
        # Warps that meet at barriers must be cut alike, so there only the iterations count.
        in_step = iterations.totals(flow.code.barriers[records.instruction]).any()
        self._work = _running(np.ones_like(iterations.turn) if in_step else iterations.lengths)
        self._whole = iterations.firsts, iterations.firsts + iterations.trips

    def _run(self, position: float) -> Span:
        firsts, limits = self._whole
        starts = firsts + np.minimum(
            position * (1 - self._quota) * (limits - firsts) + 0.5, limits - firsts - 1
        ).astype(np.int64)
        goal = self._work[starts] + self._quota * _within(self._work, self._whole)
        middles = (self._work[:-1] + self._work[1:]) / 2
        return starts, np.clip(np.searchsorted(middles, goal), starts + 1, limits)

    def _weights(self, run: Span) -> NDArray[np.float64]:
        return _within(self._work, self._whole) / _within(self._work, run)

    def typical_position(self) -> float:
        """The first position whose iterations have the average length and lanes, or else the nearest."""
        iterations, live = self._iterations, self._quota > 0
        lanes = iterations.totals(np.bitwise_count(self._records.mask))
        amounts = [_running(each) for each in (np.ones_like(lanes), iterations.lengths, lanes)]
        wholes = np.array([max(1, _within(each, self._whole) @ live) for each in amounts])
        gaps = []
        for run in map(self._run, _POSITIONS):
            estimates = [(_within(each, run) * self._weights(run)) @ live for each in amounts]
            gaps.append(np.abs(estimates / wholes - 1).max())
        return float(_POSITIONS[np.argmax(np.array(gaps) <= max(min(gaps), _GOOD_ENOUGH_WINDOW))])

    def cut(self, position: float) -> None:
        """Set the quotas of the iterations left out to 0, and raise the others' by what they stand for."""
        run, visit = self._run(position), self._iterations.visit
        numbers = np.arange(len(visit))
        inside = (run[0][visit] <= numbers) & (numbers < run[1][visit])
        weights = np.where(inside, self._weights(run)[visit], 0).astype(np.float32)
        self._quotas *= self._iterations.spread(weights, 1, len(self._quotas))


def _running(amounts: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(amounts)])


def _within(running: Integers, span: Span) -> Integers:
    return running[span[1]] - running[span[0]]
