"""The view by kernel. A cluster may merge kernels, and a kernel may span many clusters."""

import numpy as np

from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.report.page import Json, number
from gcl_sampler.report.subject import Subject
from gcl_sampler.report.wording import reason_label
from gcl_sampler.studies.kernel_changes import STALL_PREFIX

_CLUSTERS_PER_KERNEL = 8
_REASONS_PER_KERNEL = 3


def describe_kernels(subject: Subject, name_of_launch: Integers) -> list[Json]:
    """A row for each kernel, costliest first. `name_of_launch` indexes the page's list of names."""
    counts = np.bincount(name_of_launch)

    def totals(values: Floats | None) -> Floats:
        unknown = np.full(len(counts), np.nan)
        return unknown if values is None else np.bincount(name_of_launch, values).astype(np.float64)

    cost, estimates, truth = map(totals, (subject.cost, subject.estimated_cycles, subject.true_cycles))
    errors = estimates / np.where(truth > 0, truth, np.nan) - 1
    samples = np.bincount(name_of_launch[subject.sample_rows], minlength=len(counts))
    stalls = {reason: totals(values) for reason, values in _stalls_per_launch(subject).items()}
    clusters = _clusters_of(subject, name_of_launch, len(counts))
    return [
        {
            "name": name,
            "share": number(cost[name] / (cost.sum() or 1), 4),
            "estimate": number(estimates[name]),
            "error": number(errors[name], 4),
            "launches": int(counts[name]),
            "samples": int(samples[name]),
            "clusterCount": len(clusters[name]),
            "clusters": clusters[name][:_CLUSTERS_PER_KERNEL],
            "stalls": _largest_shares({reason: float(own[name]) for reason, own in stalls.items()}),
        }
        for name in np.argsort(-cost, kind="stable").tolist()
        if counts[name]
    ]


def _stalls_per_launch(subject: Subject) -> dict[str, Floats]:
    counters = subject.sampled(subject.runs[0]) if subject.runs else {}
    return {
        reason_label(name.removeprefix(STALL_PREFIX)): np.nan_to_num(subject.per_launch(values))
        for name, values in counters.items()
        if name.startswith(STALL_PREFIX) and np.isfinite(values).all()
    }


def _largest_shares(stalls: dict[str, float]) -> list[tuple[str, float | None]]:
    largest = sorted(stalls, key=stalls.__getitem__, reverse=True)[:_REASONS_PER_KERNEL]
    return [
        (reason, number(stalls[reason] / sum(stalls.values()), 3)) for reason in largest if stalls[reason] > 0
    ]


def _clusters_of(subject: Subject, name_of_launch: Integers, name_count: int) -> list[list[tuple[int, int]]]:
    """For each name, its clusters' places with its launches in each. The one where it costs most is first."""
    keys, pair_of_launch, counts = np.unique(
        name_of_launch * subject.place_count + subject.places, return_inverse=True, return_counts=True
    )
    clusters: list[list[tuple[int, int]]] = [[] for _ in range(name_count)]
    for pair in np.argsort(-np.bincount(pair_of_launch, subject.cost), kind="stable"):
        name, place = divmod(int(keys[pair]), subject.place_count)
        clusters[name].append((place, int(counts[pair])))
    return clusters
