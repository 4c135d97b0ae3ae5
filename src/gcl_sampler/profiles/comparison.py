"""Variants of one program side by side, kernel by kernel. The first is the baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.estimates import HIT_RATES, IPC
from gcl_sampler.plans.question import Question
from gcl_sampler.profiles.labels import variant_labels
from gcl_sampler.profiles.pairing import PairedKernel, pair_kernels
from gcl_sampler.profiles.profile import CYCLES, TIME_NS, Metric, Profile

LAUNCHES = "launches"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Comparison:
    """Variants of a program, kernel by kernel.

    Each metric's values are an array [kernels, variants]. Counts are summed over a kernel's launches, and
    other metrics are averaged over its time.
    """

    labels: Sequence[str]
    profiles: Sequence[Profile]
    questions: Sequence[Question | None]  # what was simulated, for the variants that record it
    kernels: Sequence[PairedKernel]  # largest difference first
    metrics: Mapping[str, Metric]
    common: Mapping[str, NDArray[np.float64]]  # [variants], over the kernels that all variants have
    main_metric: str  # what `kernels` are ordered by
    notes: Sequence[str] = ()  # caveats on the figures

    def source(self, variant: int) -> str:
        """The profiler, or the simulator with its GPU and settings."""
        question = self.questions[variant]
        return f"sampled, {question.setup}" if question else self.profiles[variant].tool

    def ratios(self, metric: str) -> NDArray[np.float64]:
        return _ratios(self.metrics[metric].values)

    def differences(self, metric: str) -> NDArray[np.float64]:
        """Each value less the baseline's. A kernel that a variant never launches counts as zero there."""
        values = self.metrics[metric].values
        if self.metrics[metric].additive:
            values = np.where([[bool(own) for own in kernel.spellings] for kernel in self.kernels], values, 0)
        return values - values[:, :1]

    def rises_from_zero(self, metric: str) -> NDArray[np.bool_]:
        """Where a value has no ratio only because the baseline's is zero."""
        values = self.metrics[metric].values
        return np.asarray((values[:, :1] == 0) & (values > 0), bool)

    def in_place_of_ratios(self, metric: str) -> list[list[str | None]]:
        """For each kernel and variant, the reason that there is no ratio: "new", "gone" or "from 0"."""
        return [
            [
                presence if presence in ("new", "gone") else "from 0" if rose else None
                for presence, rose in zip(kernel.presence, rises, strict=True)
            ]
            for kernel, rises in zip(self.kernels, self.rises_from_zero(metric).tolist(), strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        values = {name: _nullable(metric.values) for name, metric in self.metrics.items()}
        ratios = {name: _nullable(self.ratios(name)) for name in self.metrics}
        differences = {name: _nullable(self.differences(name)) for name in self.metrics}
        return {
            "profiles": [
                {
                    "label": label,
                    "path": str(profile.path),
                    "tool": profile.tool,
                    "launches": profile.launch_count,
                    "unmeasured_launches": profile.unmeasured_count,
                    "total_ns": _plain(profile.total_ns),
                    "question": question.as_json() if question else None,
                }
                for label, profile, question in zip(self.labels, self.profiles, self.questions, strict=True)
            ],
            "notes": list(self.notes),
            "units": {name: metric.unit for name, metric in self.metrics.items()},
            "common": {name: list(map(_plain, row.tolist())) for name, row in self.common.items()},
            "kernels": [
                {
                    "name": kernel.name,
                    "spellings": kernel.spellings,
                    "presence": kernel.presence,
                    "values": {name: rows[index] for name, rows in values.items()},
                    "ratios": {name: rows[index] for name, rows in ratios.items()},
                    "differences": {name: rows[index] for name, rows in differences.items()},
                }
                for index, kernel in enumerate(self.kernels)
            ],
        }


def compare_profiles(
    profiles: Sequence[Profile],
    renames: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
    questions: Sequence[Question | None] = (),
) -> Comparison:
    """Pair kernels by normalised name, after `renames`, and total each metric per kernel."""
    kernels = pair_kernels([list(dict.fromkeys(profile.names)) for profile in profiles], renames or {})
    places = [
        {name: place for place, kernel in enumerate(kernels) for name in kernel.spellings[variant]}
        for variant in range(len(profiles))
    ]
    kernel_of_launch = [
        np.array([own[name] for name in profile.names]) for own, profile in zip(places, profiles, strict=True)
    ]
    tables = _tabulate(profiles, kernel_of_launch, len(kernels))
    is_unpaired = np.array([not all(kernel.spellings) for kernel in kernels])
    by_pairing = _tabulate(profiles, [is_unpaired[own].astype(np.int64) for own in kernel_of_launch], 2)
    unranked = Comparison(
        labels=variant_labels([profile.path for profile in profiles]),
        profiles=profiles,
        questions=questions or [None] * len(profiles),
        kernels=kernels,
        metrics=tables,
        common={name: metric.values[0] for name, metric in by_pairing.items()},
        main_metric=_main_metric(profiles),
    )
    order = _largest_differences_first(unranked)
    ranked = replace(
        unranked,
        kernels=[kernels[place] for place in order],
        metrics={name: replace(metric, values=metric.values[order]) for name, metric in tables.items()},
    )
    own_notes = [
        *_profile_caveats(ranked),
        *_unpaired_notes(ranked),
        *_merged_notes(ranked),
        *_rise_notes(ranked),
    ]
    return replace(ranked, notes=[*notes, *own_notes])


def _tabulate(
    profiles: Sequence[Profile], groups: Sequence[NDArray[np.int64]], count: int
) -> dict[str, Metric]:
    """Each metric as [count, variants], given the group of each variant's launches."""
    tables: dict[str, Metric] = {}
    for variant, profile in enumerate(profiles):
        counted = {
            **profile.metrics,
            LAUNCHES: Metric(profile.launches_per_row.astype(np.float64), "", additive=True),
        }
        for name, metric in counted.items():
            if name not in tables:
                tables[name] = Metric(np.full((count, len(profiles)), np.nan), metric.unit, metric.additive)
            tables[name].values[:, variant] = _per_kernel(profile, metric, groups[variant], count)
    for name, (top, bottom) in {IPC: ("thread_instructions", CYCLES), **HIT_RATES}.items():
        if top in tables and bottom in tables:
            ratios = tables[top].values / np.where(tables[bottom].values > 0, tables[bottom].values, np.nan)
            tables[name] = Metric(1 - ratios if name in HIT_RATES else ratios, "", additive=False)
    return tables


def _per_kernel(
    profile: Profile, metric: Metric, kernels: NDArray[np.int64], count: int
) -> NDArray[np.float64]:
    if metric.additive:
        # One launch without a value leaves the sum unknown.
        return np.where(
            np.bincount(kernels, minlength=count), np.bincount(kernels, metric.values, count), np.nan
        )
    times = profile.values(TIME_NS)
    is_timed = times > 0
    usual_time = times[is_timed].mean() if is_timed.any() else 1.0
    weights = np.where(is_timed, times, usual_time) * ~np.isnan(metric.values)
    total = np.bincount(kernels, weights, count)
    return np.bincount(kernels, np.nan_to_num(metric.values) * weights, count) / np.where(
        total, total, np.nan
    )


def _main_metric(profiles: Sequence[Profile]) -> str:
    """Time, or failing that the first metric that the most variants have."""
    coverage = Counter(
        name
        for profile in profiles
        for name, metric in profile.metrics.items()
        if not np.isnan(metric.values).all()
    )
    return max(coverage, key=lambda name: (coverage[name], name == TIME_NS), default=LAUNCHES)


def _ratios(values: NDArray[np.float64]) -> NDArray[np.float64]:
    baseline = values[:, :1]
    return values / np.where(baseline == 0, np.nan, baseline)


def _largest_differences_first(comparison: Comparison) -> list[int]:
    """Order the kernels by the main metric: rises from zero first, then by the size of the difference.

    The largest ratio among the other metrics breaks ties.
    """
    main = comparison.main_metric
    other_change = np.zeros(len(comparison.kernels))
    for name in comparison.metrics:
        distance = np.nan_to_num(np.abs(np.log(np.maximum(comparison.ratios(name), 1e-300))))
        other_change = np.maximum(
            other_change, np.where(comparison.rises_from_zero(name), np.inf, distance).max(axis=1)
        )
    keys = (
        comparison.rises_from_zero(main).any(axis=1).astype(np.float64),
        np.nan_to_num(np.abs(comparison.differences(main))).max(axis=1),
        other_change,
        np.nan_to_num(comparison.metrics[main].values).max(axis=1),
    )
    return [int(place) for place in np.lexsort([-key for key in reversed(keys)])]


def _profile_caveats(comparison: Comparison) -> Iterator[str]:
    for label, profile in zip(comparison.labels, comparison.profiles, strict=True):
        yield from (f"{label}: {caveat}" for caveat in profile.caveats)


def _unpaired_notes(comparison: Comparison) -> Iterator[str]:
    """Name the kernels that have no partner, with their share of the variant that has them."""
    kernels, main = comparison.kernels, comparison.main_metric
    unpaired = [kernel for kernel in kernels if not all(kernel.spellings)]
    if not unpaired:
        return
    yield (
        f"Kernels missing from some variant: {len(unpaired):,} of {len(kernels):,}. "
        "If only the names differ, pair them with --map."
    )
    for variant, (label, profile) in enumerate(zip(comparison.labels, comparison.profiles, strict=True)):
        label_of = {name: kernel.name for kernel in unpaired for name in kernel.spellings[variant]}
        if not label_of:
            continue
        costs = np.nan_to_num(profile.values(main))
        held: defaultdict[str, float] = defaultdict(float)
        for name, cost in zip(profile.names, costs.tolist(), strict=True):
            if name in label_of:
                held[label_of[name]] += cost
        share = ""
        if comparison.metrics[main].additive and costs.sum():
            share = (
                f", with {sum(held.values()) / costs.sum():.1%} of its {'time' if main == TIME_NS else main}"
            )
        yield f"Unmatched in {label}{share}: {_listed(sorted(held, key=held.__getitem__, reverse=True))}."


def _merged_notes(comparison: Comparison) -> Iterator[str]:
    if merged := [kernel.name for kernel in comparison.kernels if kernel.is_merged]:
        yield f"Kernels that some variant cannot tell apart are added up: {_listed(merged)}."


def _rise_notes(comparison: Comparison) -> Iterator[str]:
    """Name the counts that rose from zero, such as spills, since no ratio draws attention to them."""
    rises = [
        (place, name)
        for name, metric in comparison.metrics.items()
        if metric.additive
        for place in np.flatnonzero(comparison.rises_from_zero(name).any(axis=1)).tolist()
    ]
    if rises:
        named = [f"{name} of {comparison.kernels[place].name}" for place, name in sorted(rises)]
        yield f"Up from 0 in the baseline: {_listed(named)}."


def _listed(names: Sequence[str]) -> str:
    shown = "; ".join(names[:_MOST_NAMED])
    return shown if len(names) <= _MOST_NAMED else f"{shown}; and {len(names) - _MOST_NAMED:,} more"


def _plain(value: float | None) -> float | None:
    if value is None or not np.isfinite(value):
        return None
    return int(value) if value.is_integer() else value


def _nullable(values: NDArray[np.float64]) -> list[list[float | None]]:
    return [[_plain(value) for value in row] for row in values.tolist()]
