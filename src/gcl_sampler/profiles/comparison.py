"""Variants of one program side by side, kernel by kernel. The first is the baseline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.estimates import HIT_RATES, IPC
from gcl_sampler.profiles.names import demangle, family_key, function_key, instance_key, short_name
from gcl_sampler.profiles.profile import CYCLES, TIME, Metric, Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import read_table

LAUNCHES = "launches"
_FINEST_FIRST: tuple[Callable[[str], str], ...] = (demangle, instance_key, function_key, family_key)


@dataclass(frozen=True)
class Kernel:
    name: str
    spellings: Sequence[Sequence[str]]  # the names that it goes by in each variant


@dataclass(frozen=True)
class Comparison:
    """Each metric's values are [kernels, variants]: sums for counts, means over time for the rest."""

    labels: Sequence[str]
    profiles: Sequence[Profile]
    kernels: Sequence[Kernel]  # largest difference first
    metrics: Mapping[str, Metric]
    common: Mapping[str, NDArray[np.float64]]  # [variants], over the kernels that all variants have
    main_metric: str  # what `kernels` are ordered by
    notes: Sequence[str] = ()  # caveats on the figures

    def ratios(self, metric: str) -> NDArray[np.float64]:
        return _ratios(self.metrics[metric].values)

    def to_json(self) -> dict[str, Any]:
        values = {name: _nullable(metric.values) for name, metric in self.metrics.items()}
        ratios = {name: _nullable(self.ratios(name)) for name in self.metrics}
        return {
            "profiles": [
                {
                    "label": label,
                    "path": str(profile.path),
                    "tool": profile.tool,
                    "launches": len(profile),
                    "total_ns": _plain(profile.total_ns),
                }
                for label, profile in zip(self.labels, self.profiles, strict=True)
            ],
            "notes": list(self.notes),
            "units": {name: metric.unit for name, metric in self.metrics.items()},
            "common": {name: list(map(_plain, row.tolist())) for name, row in self.common.items()},
            "kernels": [
                {
                    "name": kernel.name,
                    "spellings": kernel.spellings,
                    "values": {name: rows[index] for name, rows in values.items()},
                    "ratios": {name: rows[index] for name, rows in ratios.items()},
                }
                for index, kernel in enumerate(self.kernels)
            ],
        }


def compare_profiles(
    profiles: Sequence[Profile], renames: Mapping[str, str] | None = None, notes: Sequence[str] = ()
) -> Comparison:
    """Pair kernels by normalised name, after `renames`, and total each metric per kernel."""
    kernels = _pair_kernels([list(dict.fromkeys(profile.names)) for profile in profiles], renames or {})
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
    main = _main_metric(tables)
    order = _largest_differences_first(tables[main].values)
    if unpaired := int(is_unpaired.sum()):
        lacking = f"Kernels missing from some variant: {unpaired:,} of {len(kernels):,}."
        notes = [*notes, f"{lacking} If only the names differ, pair them with --map."]
    labels = _labels([profile.path for profile in profiles])
    for label, profile in zip(labels, profiles, strict=True):
        if 0 < (untimed := int(np.isnan(profile.values(TIME)).sum())) < len(profile):
            notes = [*notes, f"The total of {label} leaves out the launches that have no time: {untimed:,}."]
    return Comparison(
        labels=labels,
        profiles=profiles,
        kernels=[kernels[place] for place in order],
        metrics={name: Metric(m.values[order], m.unit, m.additive) for name, m in tables.items()},
        common={name: metric.values[0] for name, metric in by_pairing.items()},
        main_metric=main,
        notes=notes,
    )


def read_renames(path: Path, profiles: Sequence[Profile]) -> dict[str, str]:
    """From a table with the columns `kernel` and `as`: the new name of each profiled name that it covers."""
    table = read_table(path, lambda keys: {"kernel", "as"} <= set(keys), "the columns kernel and as")
    kernel_column, as_column = table.columns.index("kernel"), table.columns.index("as")
    wanted: dict[str, str] = {}
    for row in table.rows:
        old, new = row.cells[kernel_column], row.cells[as_column]
        if not old or not new:
            raise InputError("needs both a kernel and a name to pair it under.", path, row.line)
        if wanted.setdefault(instance_key(old), new) != new:
            raise InputError(f"gives {old!r} a second name.", path, row.line)
    names = {name for profile in profiles for name in profile.names}
    keys = {name: (instance_key(name), function_key(name)) for name in names}
    known = {key for pair in keys.values() for key in pair}
    for row in table.rows:
        if instance_key(old := row.cells[kernel_column]) not in known:
            raise InputError(f"names the kernel {old!r}, which is in none of the profiles.", path, row.line)
    renames = {name: wanted.get(instance) or wanted.get(bare) for name, (instance, bare) in keys.items()}
    return {name: new for name, new in renames.items() if new}


def _pair_kernels(names: Sequence[Sequence[str]], renames: Mapping[str, str]) -> list[Kernel]:
    families: defaultdict[str, list[tuple[int, str, str]]] = defaultdict(list)
    for variant, spellings in enumerate(names):
        for spelling in spellings:
            name = renames.get(spelling, spelling)
            families[family_key(name)].append((variant, spelling, name))
    kernels = []
    for members in families.values():
        # Tell a family's kernels apart as finely as all variants can follow.
        key = max(_FINEST_FIRST, key=lambda key: _shared_keys(members, key))
        groups: defaultdict[str, list[tuple[int, str, str]]] = defaultdict(list)
        for member in members:
            groups[key(member[2])].append(member)
        for group in groups.values():
            short_names = {short_name(name) for _, _, name in group}
            title = short_names.pop() if len(short_names) == 1 else function_key(group[0][2])
            by_variant = [[found for at, found, _ in group if at == variant] for variant in range(len(names))]
            kernels.append(Kernel(title, by_variant))
    return kernels


def _shared_keys(members: Sequence[tuple[int, str, str]], key: Callable[[str], str]) -> int:
    keys: defaultdict[int, set[str]] = defaultdict(set)
    for variant, _, name in members:
        keys[variant].add(key(name))
    return len(set.intersection(*keys.values()))


def _tabulate(
    profiles: Sequence[Profile], groups: Sequence[NDArray[np.int64]], count: int
) -> dict[str, Metric]:
    """Each metric as [count, variants], given the group of each variant's launches."""
    tables: dict[str, Metric] = {}
    for variant, profile in enumerate(profiles):
        counted = {**profile.metrics, LAUNCHES: Metric(np.ones(len(profile)), "", additive=True)}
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
    times = profile.values(TIME)
    weights = (times if (times > 0).all() else np.ones(len(profile))) * ~np.isnan(metric.values)
    total = np.bincount(kernels, weights, count)
    return np.bincount(kernels, np.nan_to_num(metric.values) * weights, count) / np.where(
        total, total, np.nan
    )


def _main_metric(tables: Mapping[str, Metric]) -> str:
    """Time, or failing that the first metric that the most variants have."""
    coverage = {name: int((~np.isnan(m.values)).any(axis=0).sum()) for name, m in tables.items()}
    candidates = sorted((name for name in tables if name != LAUNCHES), key=lambda name: name != TIME)
    return max(candidates, key=coverage.__getitem__, default=LAUNCHES)


def _ratios(values: NDArray[np.float64]) -> NDArray[np.float64]:
    baseline = values[:, :1]
    return values / np.where(baseline == 0, np.nan, baseline)


def _largest_differences_first(values: NDArray[np.float64]) -> list[int]:
    """Half and double differ alike. Kernels without a ratio come last, the largest first."""
    distance = np.abs(np.log(np.maximum(_ratios(values)[:, 1:], 1e-300)))
    difference = np.nan_to_num(distance, nan=-1).max(axis=1, initial=-1)
    return [int(place) for place in np.lexsort((-np.nan_to_num(values).max(axis=1), -difference))]


def _labels(paths: Sequence[Path]) -> list[str]:
    """The shortest of file stem, file name and directory with name that tells all variants apart."""
    whole = [path.absolute() for path in paths]
    names = [f"{path.parent.name}/{path.name}" for path in whole]
    for labels in (
        [path.stem.removeprefix("results.") for path in whole],
        [path.name for path in whole],
        names,
    ):
        if len(set(labels)) == len(labels):
            return labels
    counts = Counter(names)
    return [f"{name} ({place})" if counts[name] > 1 else name for place, name in enumerate(names, 1)]


def _plain(value: float | None) -> float | None:
    if value is None or not np.isfinite(value):
        return None
    return int(value) if value.is_integer() else value


def _nullable(values: NDArray[np.float64]) -> list[list[float | None]]:
    return [[_plain(value) for value in row] for row in values.tolist()]
