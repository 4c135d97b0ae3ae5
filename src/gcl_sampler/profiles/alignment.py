"""Pair a profile's launches with a workload's, by name, grid and order.

Ids are no use: a profiler and a tracer number launches differently, and either may miss some.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gcl_sampler.profiles.names import function_key, instance_key, scopes, short_name
from gcl_sampler.profiles.profile import CYCLES, TIME_NS, Profile
from gcl_sampler.support.errors import InputError

Indices = NDArray[np.int64]
_UNMATCHED = -1


@dataclass(frozen=True)
class Alignment:
    """A profile laid over a workload. Arrays follow the workload's launches as they were given."""

    profile: Profile
    rows: Indices  # each launch's row in the profile, or -1
    values: Mapping[str, NDArray[np.float64]]  # every additive metric; NaN where unmatched
    only_in_traces: Indices  # positions, from 0, in the workload
    only_in_profile: Indices  # rows, from 0, of the profile
    only_in_traces_share: float | None  # of the workload's time, estimated from like launches
    only_in_profile_share: float | None  # of the profile's time

    @property
    def time_ns(self) -> NDArray[np.float64]:
        return self.values.get(TIME_NS, np.full(len(self.rows), np.nan))

    @property
    def cycles(self) -> NDArray[np.float64]:
        return self.values.get(CYCLES, np.full(len(self.rows), np.nan))

    def describe(self, noun: str = "launches") -> str:
        """One line for the user."""
        matched = len(self.rows) - len(self.only_in_traces)
        text = f"{self.profile.path.name}: {matched:,} of {len(self.rows):,} {noun} matched"
        for where, launches, share, form in (
            ("traces", self.only_in_traces, self.only_in_traces_share, "about {:.1%} of their"),
            ("profile", self.only_in_profile, self.only_in_profile_share, "{:.1%} of its"),
        ):
            if len(launches):
                text += f"; {len(launches):,} only in the {where}"
                text += "" if share is None else f" ({form.format(share)} time)"
        return text + "."


def align(profile: Profile, names: Sequence[str], grids: ArrayLike, blocks: ArrayLike) -> Alignment:
    """Find each launch's measurements. `grids` and `blocks` hold x, y and z for each name."""
    traced_names, profiled_names = name_keys(names, profile.names)
    codes: dict[Hashable, int] = {}
    traced = _encode(traced_names, _like(grids, profile.grids), _like(blocks, profile.blocks), codes)
    profiled = _encode(profiled_names, profile.grids, profile.blocks, codes)
    rows = pair_in_order(traced, profiled)
    matched = rows != _UNMATCHED
    if not matched.any():
        raise InputError(
            "none of its launches has the name, grid and block of a traced launch.",
            path=profile.path,
            hint=f"It starts with {_example(profile.names)} and the traces with "
            f"{_example(names)}. Profile the same program on the same input.",
        )
    only_in_profile = np.setdiff1d(np.arange(len(profile)), rows)
    cost = profile.values(TIME_NS if profile.total_ns is not None else CYCLES)
    likely_cost = _likely_cost(cost, profiled, traced)
    likely_cost[matched] = cost[rows[matched]]
    return Alignment(
        profile=profile,
        rows=rows,
        values={
            name: np.where(matched, metric.values[rows], np.nan)
            for name, metric in profile.metrics.items()
            if metric.additive
        },
        only_in_traces=np.flatnonzero(~matched),
        only_in_profile=only_in_profile,
        only_in_traces_share=_share(likely_cost, np.flatnonzero(~matched)),
        only_in_profile_share=_share(cost, only_in_profile),
    )


def _example(names: Sequence[str]) -> str:
    return short_name(names[0]) if len(names) else "nothing"


def name_keys(first: Sequence[str], second: Sequence[str]) -> tuple[list[str], list[str]]:
    """Give the kernel names of two tools keys that are equal where they name the same kernel.

    A key includes the namespace and template arguments if both tools spell them alike. Otherwise it is the
    bare function.
    """
    ours, theirs = set(first), set(second)
    keys = {name: function_key(name) for name in ours | theirs}
    for finer_key in (instance_key, lambda name: "::".join([*scopes(name)[-1:], instance_key(name)])):
        shared = set(map(finer_key, ours)) & set(map(finer_key, theirs))
        keys |= {name: key for name in keys if (key := finer_key(name)) in shared}
    # Mangled names too long to demangle lose their template arguments, but are still equal or not.
    collisions = Counter(keys[name] for name in ours & theirs)
    keys |= {name: name for name in ours & theirs if collisions[keys[name]] > 1}
    return [keys[name] for name in first], [keys[name] for name in second]


def _like(sizes: ArrayLike, profiled: Indices) -> Indices:
    """Reduce grids or blocks to what the profile gave of them: three sizes, their product, or nothing."""
    full = np.asarray(sizes, dtype=np.int64).reshape(-1, 3)
    width = profiled.shape[1]
    return full.prod(axis=1, keepdims=True) if width == 1 else full[:, :width]


def _encode(names: list[str], grids: Indices, blocks: Indices, codes: dict[Hashable, int]) -> Indices:
    """Number the launches by kind, that is by name, grid and block. New kinds are added to `codes`."""
    sizes = np.hstack([grids, blocks]).tolist()
    kinds = [(name, *size) for name, size in zip(names, sizes, strict=True)]
    return np.array([codes.setdefault(kind, len(codes)) for kind in kinds], dtype=np.int64)


def pair_in_order(traced: Indices, profiled: Indices) -> Indices:
    """For each traced launch, a row of the profile of the same kind, or -1. Each kind keeps its order."""
    rows = np.full(len(traced), _UNMATCHED, dtype=np.int64)
    # A launch range or a run cut short leaves one side as a stretch of the other.
    if (start := _find_stretch(traced, profiled)) is not None:
        return np.arange(start, start + len(traced))
    if (start := _find_stretch(profiled, traced)) is not None:
        rows[start : start + len(profiled)] = np.arange(len(profiled))
        return rows

    ours, theirs = _positions(traced), _positions(profiled)
    kinds = [(ours[kind], theirs[kind]) for kind in ours.keys() & theirs.keys()]
    for here, there in kinds:
        if len(here) == len(there):
            rows[here] = there
    # Where one side has more of a kind, the launches paired so far show which ones to leave out.
    traced_anchors, profiled_anchors = np.flatnonzero(rows >= 0), np.sort(rows[rows >= 0])
    for here, there in kinds:
        our_places = np.searchsorted(traced_anchors, here)
        their_places = np.searchsorted(profiled_anchors, there)
        if len(here) < len(there):
            rows[here] = there[_choose(our_places, their_places)]
        elif len(here) > len(there):
            rows[here[_choose(their_places, our_places)]] = there
    return rows


def _find_stretch(part: Indices, whole: Indices) -> int | None:
    """The place at which `part` occurs in `whole` without gaps, or None."""

    def spelt(codes: Indices) -> str:  # for Python's linear-time substring search
        return "".join(f",{code}" for code in codes.tolist()) + ","

    text = spelt(whole)
    found = text.find(spelt(part))
    return text.count(",", 0, found) if found >= 0 else None


def _positions(codes: Indices) -> dict[int, Indices]:
    positions: defaultdict[int, list[int]] = defaultdict(list)
    for position, code in enumerate(codes.tolist()):
        positions[code].append(position)
    return {code: np.array(found, dtype=np.int64) for code, found in positions.items()}


def _choose(fewer: Indices, more: Indices) -> Indices:
    """Choose a partner in `more` for each place in `fewer`, keeping the order. Both are ascending.

    The partner is the first free one at the same place or later, as long as enough are left for the rest.
    """
    order = np.arange(len(fewer))
    skipped = np.maximum.accumulate(np.searchsorted(more, fewer) - order)
    chosen: Indices = order + np.clip(skipped, 0, len(more) - len(fewer))
    return chosen


def _likely_cost(cost: NDArray[np.float64], profiled: Indices, traced: Indices) -> NDArray[np.float64]:
    """The mean cost of each traced launch's kind, or of all launches for a kind never profiled."""
    known = ~np.isnan(cost)
    kinds = int(max(traced.max(), profiled.max())) + 1
    counts = np.bincount(profiled[known], minlength=kinds)
    sums = np.bincount(profiled[known], cost[known], minlength=kinds)
    overall = cost[known].mean() if known.any() else np.nan
    return np.where(counts, sums / np.maximum(counts, 1), overall)[traced]


def _share(cost: NDArray[np.float64], part: Indices) -> float | None:
    total = float(np.nansum(cost))
    return float(np.nansum(cost[part])) / total if total else None
