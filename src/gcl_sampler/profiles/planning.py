"""What a sampler may know of a profile: each launch's size, and which launches are alike."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import Gpu
from gcl_sampler.plans.table import PROFILED_FACTS, TRAFFIC, Floats, Integers, LaunchTable
from gcl_sampler.profiles.names import function_key
from gcl_sampler.profiles.profile import CYCLES, TIME_NS, Profile
from gcl_sampler.support.errors import InputError

# What gives a launch's size, best first. Cycles do not change with the GPU's clock.
_SIZE_METRICS = (CYCLES, TIME_NS, "warp_instructions", "thread_instructions")
# Counters that tell launches of one kernel and shape apart, each with the least ratio that matters.
_WORK_STEPS = {
    "warp_instructions": 1.1,
    "thread_instructions": 1.1,
    "l1_accesses": 1.25,
    "l2_accesses": 1.5,
    "dram_reads": 4.0,
    "dram_read_bytes": 4.0,
}
_SIZE_LIMITS = (1e-3, 1e18)
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class ProfiledLaunches:
    """A profile's launches as the sampler takes them."""

    table: LaunchTable
    labels: list[Integers]  # groupings by function, kernel, shape and work, each finer than the last
    unit: str  # the metric that gave the sizes
    guessed: NDArray[np.bool_]  # the launches whose kernel and shape were never measured
    caveats: list[str]


def describe_profile(profile: Profile, gpu: Gpu) -> ProfiledLaunches:
    places = {name: place for place, name in enumerate(dict.fromkeys(profile.names))}
    kernels = np.fromiter(map(places.__getitem__, profile.names), np.int64, len(profile))
    functions = np.unique([function_key(name) for name in places], return_inverse=True)[1][kernels]
    shapes = refined(kernels, [*profile.grids.T, *profile.blocks.T])
    steps = (
        _steps(profile.values(name), step) for name, step in _WORK_STEPS.items() if name in profile.metrics
    )

    unit = _size_metric(profile)
    sizes = profile.values(unit)
    known = sizes > 0
    caveats = list(profile.notes)
    if not known.all():
        caveats.append(
            f"{np.count_nonzero(~known):,} of {len(profile):,} launches were not measured, "
            "and are taken to be like others of their kernel."
        )
        sizes = filled_with_means(sizes, known, (shapes, kernels))
    if unit not in (CYCLES, TIME_NS):
        caveats.append("The profile has no times, so launches are sized by their instructions alone.")
    return ProfiledLaunches(
        _table(profile, tuple(places), kernels, np.clip(sizes, *_SIZE_LIMITS), gpu),
        [functions, kernels, shapes, refined(shapes, list(steps))],
        unit,
        (np.bincount(shapes, known) == 0)[shapes],
        caveats,
    )


def refined(labels: Integers, columns: Iterable[NDArray[np.integer]]) -> Integers:
    """Split the groups of `labels` by the columns' values. Hashing them makes one sort enough."""
    varying = [column for column in columns if (column != column[0]).any()]
    if not varying:
        return labels
    hashes = labels.astype(np.uint64)
    for column in varying:
        hashes = (hashes ^ hashes >> np.uint64(29)) * _HASH_FACTOR + column.astype(np.uint64)
    return np.asarray(np.unique(hashes, return_inverse=True)[1], np.int64)


def _size_metric(profile: Profile) -> str:
    """The best metric among those that nearly as many launches have as the commonest one."""
    counts = {name: np.count_nonzero(profile.values(name) > 0) for name in _SIZE_METRICS}
    if not (most := max(counts.values())):
        hint = "Profile the program again, with each kernel's duration."
        raise InputError("has no times, cycles or instruction counts to plan from.", profile.path, hint=hint)
    return next(name for name, count in counts.items() if count >= 0.9 * most)


def _steps(counts: Floats, ratio: float) -> Integers:
    """Round counts to powers of `ratio`, so that similar counts become equal."""
    steps: Integers = np.rint(np.log1p(np.nan_to_num(counts).clip(0)) / np.log(ratio)).astype(np.int64)
    return steps


def filled_with_means(sizes: Floats, known: NDArray[np.bool_], labels: Iterable[Integers]) -> Floats:
    """Give each launch whose size is not `known` the mean of its group, or else the mean of all.

    `labels` are groupings of the launches. The first in which the launch's group has a known size counts.
    """
    measured, filled = np.where(known, sizes, 0), np.where(known, sizes, np.nan)
    for label in labels:
        counts = np.bincount(label, known)
        means = np.bincount(label, measured) / np.where(counts > 0, counts, np.nan)
        filled = np.where(np.isnan(filled), means[label], filled)
    return np.where(np.isnan(filled), sizes[known].mean(), filled)


def _table(
    profile: Profile, names: tuple[str, ...], kernels: Integers, sizes: Floats, gpu: Gpu
) -> LaunchTable:
    count = len(profile)
    zeros = np.zeros(count, np.int64)
    contexts = zeros if profile.contexts is None else refined(zeros, profile.contexts.T)
    context_sizes = np.bincount(contexts)
    facts = np.zeros(count, PROFILED_FACTS)
    facts["measured"] = sizes
    for field, extents in (("grid", profile.grids), ("block", profile.blocks)):
        facts[field][:, : extents.shape[1]] = np.clip(extents, 1, np.iinfo(np.uint32).max)
    context_starts = np.repeat(np.cumsum(context_sizes) - context_sizes, context_sizes)
    facts["kernel_id"][np.argsort(contexts, kind="stable")] = np.arange(1, count + 1) - context_starts
    several = len(context_sizes) > 1
    return LaunchTable(
        gpu=gpu,
        launch_count=count,
        launches=np.arange(1, count + 1),
        facts=facts,
        traffic=np.zeros(0, TRAFFIC),
        name_index=kernels,
        context_index=contexts,
        behaviour=np.zeros(0, np.int64),
        embeddings=np.zeros((0, 0), np.float32),
        distinct_names=names,
        distinct_contexts=tuple(str(place + 1) if several else None for place in range(len(context_sizes))),
        opcodes={},
        encoder_digest="",
        skipped={},
    )
