"""Cut a profile's launches into strata, each of which one launch can stand for on another GPU.

A profile gives each launch a size x (its time or cycles), and a simulator would give it y. The model is

    log(y / x) = function + kernel + shape + work + slope × log(x) + launch

where each term is unknown, has the spread given below, and is shared by the launches that agree in it and in
all terms before it. Launches are sorted by those terms, so that every stratum is a slice of one order, and
its expected error comes from running sums.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.table import Floats, Integers

# Standard deviations of log(y / x) between functions, between one function's instantiations, between one
# kernel's shapes, and between launches of one shape whose counters show different work.
LEVEL_SPREADS = (0.25, 0.06, 0.06, 0.04)
# Among like launches, a difference in time may be pure timing noise, or may double on the other GPU.
SLOPE_AMONG_LIKE = 1.0
SLOPE_AMONG_UNLIKE = 0.3
# Like launches of equal time still differ on another GPU, the more as their times vary on this one.
LAUNCH_SPREAD = 0.02
HIDDEN_SHARE = 0.7
MAX_HIDDEN_SPREAD = 0.07
# A kernel's first launch pays for cold caches and for loading its code, which no two machines do alike.
FIRST_LAUNCH_SPREAD = 0.1
GUESSED_SPREAD = 1.0

_CUTS_TRIED = 24
_DRAWS_TRIED = 16


@dataclass(frozen=True, eq=False)
class _Level:
    """The runs of launches that share a term. `bounds` has each run's start, and then the end of the last."""

    spread: float
    bounds: Integers
    squared_sizes: Floats  # a running sum over the runs

    def run_of(self, places: Integers) -> Integers:
        return np.searchsorted(self.bounds, places, side="right") - 1


def _running(values: Floats) -> Floats:
    return np.concatenate([[0], np.cumsum(values)])


class Lineup:
    """A profile's launches in the model's order. A *place* is a position in that order."""

    def __init__(self, sizes: Floats, labels: Sequence[Integers], guessed: NDArray[np.bool_]) -> None:
        """`labels` has an array for each level, which numbers its groups from 0 and refines the one before.

        `guessed` marks the launches of whose size nothing is known.
        """
        shares, logs, like = sizes / sizes.sum(), np.log(sizes), labels[-1]
        self.rows = _in_model_order(shares, logs, labels)
        deviations = logs - (np.bincount(like, shares * logs) / np.bincount(like, shares))[like]
        scatter = np.sqrt(np.bincount(like, shares * deviations**2) / np.bincount(like, shares))
        noise = np.hypot(LAUNCH_SPREAD, np.minimum(HIDDEN_SHARE * scatter, MAX_HIDDEN_SPREAD))[like]
        first_rows = np.full(labels[1].max() + 1, len(sizes))
        np.minimum.at(first_rows, labels[1], np.arange(len(sizes)))
        noise[first_rows] = FIRST_LAUNCH_SPREAD
        noise[guessed] = GUESSED_SPREAD

        shares, self._noise = shares[self.rows], np.square(noise[self.rows])
        self._logs = logs[self.rows] - shares @ logs[self.rows]
        self._shares, self._squared_shares = _running(shares), _running(shares**2)
        self._log_sums, self._squared_logs = _running(shares * self._logs), _running(shares * self._logs**2)
        self._deviations = deviations[self.rows]
        self._squared_deviations = _running(shares * self._deviations**2)
        self._noises, self._own_noises = _running(shares * self._noise), _running(shares**2 * self._noise)
        self._levels = []
        for spread, label in zip(LEVEL_SPREADS, labels, strict=True):
            bounds = np.concatenate([[0], np.flatnonzero(np.diff(label[self.rows])) + 1, [len(sizes)]])
            self._levels.append(_Level(spread, bounds, _running(np.diff(self._shares[bounds]) ** 2)))

    def variances(self, starts: Integers, ends: Integers) -> Floats:
        """Of each slice's estimate from one launch drawn by size, relative to the square of the whole total.

        A slice must lie within one run of a level, or consist of whole runs.
        """

        def total(running: Floats) -> Floats:
            sums: Floats = running[ends] - running[starts]
            return sums

        share, variance, is_mixed = total(self._shares), np.zeros(len(starts)), np.zeros(len(starts), bool)
        for level in self._levels:
            first, last = level.run_of(starts), level.run_of(ends - 1)
            is_mixed = last > first
            apart = share**2 - (level.squared_sizes[last + 1] - level.squared_sizes[first])
            variance += level.spread**2 * apart * is_mixed
        in_size = share * total(self._squared_logs) - total(self._log_sums) ** 2
        among_like = np.where(is_mixed, share * total(self._squared_deviations), in_size)
        variance += SLOPE_AMONG_LIKE**2 * among_like + SLOPE_AMONG_UNLIKE**2 * (in_size - among_like)
        variance += share * total(self._noises) - total(self._own_noises)
        return np.where(ends - starts > 1, np.maximum(variance, 0), 0)

    def shares(self, starts: Integers, ends: Integers) -> Floats:
        shares: Floats = np.maximum(self._shares[ends] - self._shares[starts], 1e-18)
        return shares

    def draw(self, starts: Integers, ends: Integers, random: np.random.Generator) -> Integers:
        """A place in each slice, with a chance in proportion to its launch's size.

        Of a few such draws, the one is kept that is most typical in two ways. Its samples should be neither
        slow nor fast for their kernels, since whatever makes one slow may weigh more on another GPU. Their
        weights should add up to the number of launches, which multiplies any fixed cost of a launch.
        """
        shares = self.shares(starts, ends)
        marks = self._shares[starts] + random.random((_DRAWS_TRIED, len(starts))) * shares
        draws = np.clip(np.searchsorted(self._shares, marks, side="right") - 1, starts, ends - 1)
        slowness = self._deviations[draws] @ shares
        miscount = (shares / self.shares(draws, draws + 1)).sum(axis=1) / len(self.rows) - 1
        places: Integers = draws[
            np.argmin(np.hypot(SLOPE_AMONG_LIKE * slowness, SLOPE_AMONG_UNLIKE * miscount))
        ]
        return places

    def gaps(self, these: Integers, those: Integers) -> Floats:
        """The standard deviation of the difference in log(y / x) between pairs of places."""
        variance, differs = self._noise[these] + self._noise[those], np.zeros(len(these), bool)
        for level in self._levels:
            differs = level.run_of(these) != level.run_of(those)
            variance += 2 * level.spread**2 * differs
        slopes = np.where(differs, SLOPE_AMONG_UNLIKE, SLOPE_AMONG_LIKE)
        gaps: Floats = np.sqrt(variance + (slopes * (self._logs[these] - self._logs[those])) ** 2)
        return gaps

    def stratify(self, relative_error: float) -> Integers:
        """The bounds of strata whose estimate has at most this standard error.

        The cut that removes the most variance for each added unit of simulation is made first.
        """
        bounds, count = [0, len(self.rows)], len(self.rows)
        variance = float(self.variances(np.array([0]), np.array([count]))[0])
        waiting = [self._best_cut(0, count)] if count > 1 else []
        while waiting and variance > relative_error**2:
            _, gain, start, cut, end = heapq.heappop(waiting)
            variance -= gain
            bounds.append(cut)
            for first, last in ((start, cut), (cut, end)):
                if last - first > 1:
                    heapq.heappush(waiting, self._best_cut(first, last))
        return np.sort(bounds)

    def _best_cut(self, start: int, end: int) -> tuple[float, float, int, int, int]:
        """A heap's entry: the priority, the variance removed, and the slice with its cut."""
        cuts = self._possible_cuts(start, end)
        starts = np.concatenate([[start], np.full(len(cuts), start), cuts])
        ends = np.concatenate([[end], cuts, np.full(len(cuts), end)])
        variances = self.variances(starts, ends)
        costs = (self._squared_shares[ends] - self._squared_shares[starts]) / self.shares(starts, ends)
        gains = variances[0] - variances[1:].reshape(2, -1).sum(axis=0)
        added = costs[1:].reshape(2, -1).sum(axis=0) - costs[0]
        # A cut that only sets small launches apart costs next to nothing, but each sample must be traced too.
        worth = gains / np.maximum(added, max(costs[0] / 4, 1e-18))
        best = int(np.argmax(worth))
        return -float(worth[best]), float(gains[best]), start, int(cuts[best]), end

    def _possible_cuts(self, start: int, end: int) -> Integers:
        """Some of the bounds of the coarsest level that the slice mixes, or else some places by size."""
        by_share = np.searchsorted(self._shares, _between(self._shares[start], self._shares[end]))
        for level in self._levels:
            first, last = level.run_of(np.array([start, end - 1]))
            if last - first > _CUTS_TRIED:
                return level.bounds[np.clip(np.searchsorted(level.bounds, by_share), first + 1, last)]
            if last > first:
                return level.bounds[first + 1 : last + 1]
        logs = self._logs[start:end]
        by_size = start + np.searchsorted(logs, _between(logs[0], logs[-1]))
        cuts: Integers = np.clip(np.concatenate([by_share, by_size]), start + 1, end - 1)
        return cuts


def _between(low: float, high: float) -> Floats:
    return np.linspace(low, high, _CUTS_TRIED + 1)[1:-1]


def _in_model_order(shares: Floats, logs: Floats, labels: Sequence[Integers]) -> Integers:
    """Functions go by their share, so that the minor ones lie together, and all else goes by size."""
    like = labels[-1]
    members = np.zeros(like.max() + 1, np.int64)
    members[like] = np.arange(len(like))
    keys = []
    for depth, label in enumerate(labels):
        totals = np.bincount(label, shares)
        key = np.bincount(label, shares * logs) / totals if depth else totals
        keys += [key[label[members]], label[members]]
    ranks = np.argsort(np.lexsort(keys[::-1]))
    # One sort of one number is several times quicker than a sort by two.
    return np.argsort(ranks[like] + (logs - logs.min()) / (np.ptp(logs) + 1), kind="stable")
