"""The timeline, the map and the table of clusters."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.opcodes import INSTRUCTION_KINDS
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.profiles.names import demangle
from gcl_sampler.report.kernels import describe_kernels
from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.subject import MAX_CLUSTERS, Subject
from gcl_sampler.report.wording import metric_label
from gcl_sampler.support.console import clipped

MAX_LAUNCHES = 100_000
MAX_NAMES = 2000
_NAME_BYTES = 800_000  # for the full names together
_NAMES_PER_CLUSTER = 8
_SAMPLES_PER_CLUSTER = 12
_MAX_MAP_POINTS = 3000


def describe_launches(subject: Subject, graph_of_place: Mapping[int, int]) -> Json:
    """The data of launches.js, kernels.js and clusters.js."""
    members = _groups(subject.places, subject.place_count)
    kernels = [_kernels(subject, rows) for rows in members]
    names, name_places = _names(subject, kernels)
    clusters = _clusters(subject, members)
    for place, (cluster, (indices, counts)) in enumerate(zip(clusters, kernels, strict=True)):
        listed = np.column_stack([name_places[indices], counts])[:_NAMES_PER_CLUSTER]
        cluster.update(names=listed.tolist(), nameCount=len(indices), graph=graph_of_place.get(place))
    shown = _shown_rows(subject)
    series = {
        f"True {subject.cost_name}": subject.true_cycles,
        f"Estimated {subject.cost_name}": subject.estimated_cycles,
        **_predicted_series(subject),
        "Warp instructions": subject.instructions,
    }
    return {
        "names": names,
        "kinds": [kind.replace("_", " ") for kind in INSTRUCTION_KINDS],
        "kernels": describe_kernels(subject, name_places[subject.table.name_index]),
        "clusters": clusters,
        "map": _map(subject),
        "launches": {
            "total": subject.plan.launch_count,
            "held": len(shown) / len(subject.table),
            "gaps": np.diff(subject.table.launches[shown], prepend=0).tolist(),
            "cluster": subject.places[shown].tolist(),
            "name": name_places[subject.table.name_index[shown]].tolist(),
            "sampled": np.flatnonzero(np.isin(shown, subject.sample_rows)).tolist(),
            "series": [
                {"label": label, "values": np.minimum(values[shown], 2**62).round().astype(np.int64).tolist()}
                for label, values in series.items()
                if values is not None
            ],
        },
    }


def _predicted_series(subject: Subject) -> dict[str, Floats | None]:
    if origin := subject.plan.profile:
        return {f"{metric_label(origin.unit)} in the profile": subject.predicted_cycles}
    return {"Predicted cycles": subject.cost if subject.cost is subject.predicted_cycles else None}


def _shown_rows(subject: Subject) -> Integers:
    """The launches that the timeline holds: all samples, and a random choice of the others.

    Taking every n-th launch instead could miss a kernel of a repeating program.
    """
    ranks = np.random.default_rng(0).random(len(subject.table))
    ranks[subject.sample_rows] -= 1
    return np.sort(np.argsort(ranks)[:MAX_LAUNCHES])


def _groups(places: Integers, count: int) -> list[Integers]:
    """For each place, the indices at which it occurs in `places`."""
    return np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places, minlength=count))[:-1])


def _kernels(subject: Subject, rows: Integers) -> tuple[Integers, Integers]:
    """These launches' names and how often each occurs, the commonest first."""
    indices, counts = np.unique(subject.table.name_index[rows], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return indices[order], counts[order]


def _names(subject: Subject, kernels: list[tuple[Integers, Integers]]) -> tuple[list[Json], Integers]:
    """The names that the page holds, and the index among them of each of the table's names.

    A last entry stands for all the names that are left out.
    """
    table = subject.table
    by_cost = np.argsort(-np.bincount(table.name_index, subject.cost), kind="stable")[:MAX_NAMES]
    kept = list(dict.fromkeys([*(int(indices[0]) for indices, _ in kernels), *by_cost.tolist()]))[:MAX_NAMES]
    places = np.full(len(table.distinct_names), len(kept))
    places[kept] = np.arange(len(kept))
    limit = min(4000, _NAME_BYTES // len(kept))
    labels, originals = subject.kernel_labels, table.distinct_names
    names = [{"short": labels[index], "full": clipped(demangle(originals[index]), limit)} for index in kept]
    return [*names, {"short": "(other kernels)", "full": ""}], places


def _clusters(subject: Subject, members: list[Integers]) -> list[Json]:
    samples_of = _groups(subject.places[subject.sample_rows], subject.place_count)
    sampled = subject.sampled(subject.runs[0])[CYCLES] if subject.runs else None
    estimates = None if sampled is None else subject.by_place(sampled)
    blocks = subject.table.block_counts if subject.table.facts["grid"].any() else None
    sizes = subject.predicted_cycles if subject.instructions is None else subject.instructions
    total, truth = subject.cost.sum(), subject.true_cycles
    clusters = []
    for place, (rows, samples) in enumerate(zip(members, samples_of, strict=True)):
        is_rest = place == MAX_CLUSTERS
        cycles = truth[rows] if truth is not None else None if sampled is None else sampled[samples]
        true_total = 0 if truth is None else truth[rows].sum()
        shown = [subject.plan.samples[index] for index in samples[:_SAMPLES_PER_CLUSTER]]
        clusters.append(
            {
                "id": None if is_rest else int(subject.ranked_clusters[place]),
                "launches": len(rows),
                "share": number(subject.cost[rows].sum() / total if total else 0, 4),
                "estimate": None if estimates is None or not len(samples) else number(estimates[place]),
                "error": number(estimates[place] / true_total - 1, 4)
                if estimates is not None and true_total
                else None,
                "sizeSpread": None if is_rest else _spread(sizes[rows]),
                "costSpread": None if is_rest or cycles is None else _spread(cycles),
                "blocks": _extremes(blocks, rows),
                "instructions": _extremes(subject.instructions, rows),
                "sampleCount": len(samples),
                "samples": [[sample.launch, number(sample.weight)] for sample in shown],
                "mix": None if subject.table.profiled else _mix(subject, rows),
            }
        )
    return clusters


def _extremes(values: Floats | Integers | None, rows: Integers) -> list[int] | None:
    return None if values is None else [int(values[rows].min()), int(values[rows].max())]


def _mix(subject: Subject, rows: Integers) -> Sequence[float | None]:
    mix = subject.table.facts["counters"]["mix"][rows].sum(axis=0)
    return numbers((mix / max(1, mix.sum())).round(4))


def _spread(values: Floats) -> float | None:
    return number(values.std(ddof=1) / values.mean(), 4) if len(values) > 1 and values.mean() > 0 else None


def _map(subject: Subject) -> Json | None:
    """Launches on the first two principal components. Those of one cluster at one spot share a point."""
    if not subject.table.embeddings.any():
        return None
    positions, variance = _project(subject.table.embeddings)
    positions = positions[subject.table.behaviour]
    cells = 1024
    while True:
        spots = (positions * (cells - 0.5)).astype(np.int64)
        keys = (subject.places * cells + spots[:, 0]) * cells + spots[:, 1]
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        if len(firsts) <= _MAX_MAP_POINTS or cells == 1:
            break
        cells //= 2
    # Large points go underneath small ones.
    order = np.argsort(-counts, kind="stable")
    rows = firsts[order]
    return {
        "x": numbers(positions[rows, 0].round(4)),
        "y": numbers(positions[rows, 1].round(4)),
        "cluster": subject.places[rows].tolist(),
        "launches": counts[order].tolist(),
        "variance": numbers(variance, 3),
    }


def _project(embeddings: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """Positions in the unit square, and each axis's share of the variance among distinct embeddings."""
    unit = embeddings / np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-12)
    centred = unit - unit.mean(axis=0)
    strengths, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    positions = (centred @ axes[:, :-3:-1].astype(np.float32)).astype(np.float64).round(5)
    extent = np.ptp(positions, axis=0)
    positions = (positions - positions.min(axis=0)) / np.where(extent > 0, extent, 1)
    return positions, np.maximum(strengths[:-3:-1], 0) / max(strengths.sum(), 1e-12)
