"""Metrics that users define as ratios of counters, such as mean memory latency.

A user writes one among the counters, as `A/B`, `NAME=A/B` or `NAME=(A+B)/C`. It is the ratio of the
whole workload's totals, not a mean over launches.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gcl_sampler.plans.estimates import FRACTIONS, IPC, Estimate
from gcl_sampler.plans.results import COUNTS, TIME
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import column_key

_DERIVED = (IPC, *FRACTIONS)
# Averages cannot be summed over launches, so those that Accel-Sim prints are taken as ratios of counts.
_KNOWN_RATIOS = dict.fromkeys(("mean_memory_latency", "averagemflatency"), "memory_latency/memory_requests")


class CounterRatio(NamedTuple):
    """The sum of the counters `above` over the sum of those `below`."""

    name: str
    above: tuple[str, ...]
    below: tuple[str, ...]


def is_ratio(entry: str) -> bool:
    return "/" in entry or entry in _KNOWN_RATIOS


def parse_ratio(entry: str) -> CounterRatio:
    name, _, formula = (part.strip() for part in entry.rpartition("="))
    sides = [_terms(side.strip()) for side in _KNOWN_RATIOS.get(formula, formula).split("/")]
    if len(sides) != 2 or not all(sides) or ("=" in entry and not name):
        hint = "Write A/B, NAME=A/B or NAME=(A+B)/C, where A, B and C are counters."
        raise InputError(f"{entry[:200]!r} is not a ratio of counters.", hint=hint)
    if column_key(name) in (*COUNTS, *_DERIVED, TIME):
        raise InputError(f"the ratio {entry[:200]!r} cannot be called {name}, which is a metric already.")
    if derived := next((term for side in sides for term in side if column_key(term) in _DERIVED), None):
        raise InputError(f"{entry[:200]!r} is not a ratio of counters: {derived} cannot be summed.")
    return CounterRatio(name or formula.replace(" / ", "/"), *sides)


def _terms(side: str) -> tuple[str, ...]:
    """The counters of `A` or `(A+B)`, and none if the side is anything else."""
    is_bracketed = side.startswith("(") and side.endswith(")")
    terms = tuple(term.strip() for term in (side[1:-1].split("+") if is_bracketed else [side]))
    return terms if all(term and not set(term) & set("()+*") for term in terms) else ()


def ratios_named(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(is_ratio, entries))


def counters_named(entries: Iterable[str]) -> list[str]:
    """Every counter that the entries need, each once: the plain ones, and the terms of the ratios."""
    names: list[str] = []
    for entry in entries:
        names += [*(ratio := parse_ratio(entry)).above, *ratio.below] if is_ratio(entry) else [entry]
    return list(dict.fromkeys(names))


def estimate_ratios(totals: Mapping[str, Estimate], entries: Iterable[str]) -> dict[str, Estimate]:
    """Each ratio, from the estimates of its counters. One whose divisor is zero or missing is left out."""
    estimates = {}
    for ratio in map(parse_ratio, ratios_named(entries)):
        if not {column_key(name) for name in (*ratio.above, *ratio.below)} <= totals.keys():
            continue
        (above, above_margin), (below, below_margin) = (_sum(totals, side) for side in ratio[1:])
        if below == 0:
            continue
        value = above / below
        if above_margin is None or below_margin is None:
            estimates[ratio.name] = Estimate(value)
        else:
            # The two errors are mostly in step, so taking them as independent errs on the wide side.
            margin = math.hypot(above_margin, value * below_margin) / abs(below)
            estimates[ratio.name] = Estimate(value, max(value - margin, min(value, 0)), value + margin)
    return estimates


def _sum(totals: Mapping[str, Estimate], names: Iterable[str]) -> tuple[float, float | None]:
    """The total of these counters, and its half-width if they all have one."""
    terms = [totals[column_key(name)] for name in names]
    margins = [term.high - term.estimate for term in terms if term.high is not None]
    return sum(term.estimate for term in terms), sum(margins) if len(margins) == len(terms) else None
