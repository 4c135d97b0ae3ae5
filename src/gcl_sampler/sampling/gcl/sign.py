"""Sign: describe each launch by what decides how its predicted cycles will miss. Names never enter."""

from dataclasses import dataclass

import numpy as np

from gcl_sampler.encoder.bounds import PARTS
from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.sampling.gcl.error_model import ErrorModel
from gcl_sampler.sampling.method import GclSettings, members_by_group, number_groups

# Predicted cycles that differ by less than this factor count as equal, so that rounding splits no group.
_RESOLUTION = 1e-4
# Enough rows to find the main axes of the embeddings, however many there are.
_AXIS_FITTING_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Signatures:
    """Launches with equal signatures form a group. Cycles are predicted ones, as shares of the total."""

    model: ErrorModel
    group: Integers  # [launches]
    launch_shares: Floats  # [launches]
    members: list[Integers]  # the rows of each group
    counts: Integers  # [groups]
    shares: Floats  # [groups], of all the group's launches
    points: Floats  # [groups, axes]
    noise: Floats  # [groups]
    deviations: Floats  # [groups]
    loads: Floats  # [groups, known totals]

    def gap_variances(self, these: Integers, those: Integers) -> Floats:
        """[these, those]: the error model's Var(e_i - e_j) between groups, without the noise."""
        # Close to the origin, the expansion of the squared distance loses no digits.
        here, there = (self.points[groups] - self.points[those[0]] for groups in (these, those))
        squares = np.square(here).sum(axis=1)[:, None] + np.square(there).sum(axis=1) - 2 * here @ there.T
        sizes = self.model.widening**2 * np.outer(self.deviations[these], self.deviations[those])
        variances: Floats = sizes * np.maximum(squares, 0) ** (self.model.roughness / 2)
        return variances


def sign_launches(table: LaunchTable, settings: GclSettings, apart: Integers | None = None) -> Signatures:
    """Launches with different labels in `apart` are kept in different groups."""
    model, cycles = ErrorModel.of(table.sampler_constants), table.prediction.cycles
    counts = predicted_counts(table)
    keys = [table.behaviour, np.rint(np.log(cycles) / _RESOLUTION), counts["warp_instructions"]]
    group = number_groups(*keys, counts["l2_misses"], *([] if apart is None else [apart]))
    members = members_by_group(group)
    firsts = np.array([rows[0] for rows in members])
    launch_shares = cycles / cycles.sum()
    shares = np.asarray(np.bincount(group, launch_shares), float)
    scaled = [getattr(model, name) * axis for name, axis in axes(table, firsts, settings).items()]
    noise = sum(getattr(model, name) * source for name, source in noise_sources(table, firsts).items())
    return Signatures(
        model=model,
        group=group,
        launch_shares=launch_shares,
        members=members,
        counts=np.bincount(group),
        shares=shares,
        points=np.hstack(scaled),
        noise=np.maximum(noise, settings.least_noise**2),
        deviations=table.prediction.deviation[firsts].astype(float),
        loads=_known_totals(table, counts, group, settings) / shares[:, None],
    )


def axes(table: LaunchTable, rows: Integers, settings: GclSettings) -> dict[str, Floats]:
    """The unscaled parts of these launches' signatures, each as [rows, columns], by `ErrorModel`'s names."""
    cycles, _, response = table.prediction.take(rows)
    waits = [PARTS.index(("latency", part)) for part in ("first_miss", "later_misses")]
    return {
        "code": _main_axes(table.embeddings, settings.code_axes)[table.behaviour[rows]],
        "size": np.log(cycles)[:, None],
        "work": np.log1p(table.facts["warp_instructions"][rows, None]),
        "response": response.astype(float),
        # The shares of its time for which a launch waits on L2 misses, as a kernel's first launch does.
        "cold": table.bound_shares()[:, waits][rows].astype(float),
    }


def noise_sources(table: LaunchTable, rows: Integers) -> dict[str, Floats]:
    """Each instruction and access queues for a random time, so it adds a fixed variance to the cycles."""
    counts, squared_cycles = predicted_counts(table), table.prediction.cycles[rows] ** 2
    return {
        "base_noise": np.ones(len(rows)),
        "issue_noise": counts["warp_instructions"][rows] / squared_cycles,
        "l2_noise": counts["l2_accesses"][rows] / squared_cycles,
        "dram_noise": (counts["dram_reads"][rows] + counts["dram_writes"][rows]) / squared_cycles,
    }


def _main_axes(embeddings: np.ndarray, count: int) -> Floats:
    fitted = embeddings[:: 1 + len(embeddings) // _AXIS_FITTING_ROWS].astype(float)
    fitted -= fitted.mean(axis=0)
    directions = np.linalg.eigh(fitted.T @ fitted)[1][:, -count:]
    return np.asarray(embeddings @ directions.astype(np.float32), float)


def _known_totals(
    table: LaunchTable, counts: dict[str, Floats], group: Integers, settings: GclSettings
) -> Floats:
    """[groups, totals]: each group's part in the totals that are known without a simulation.

    One weight serves every counter and every design, so the weighted samples should reproduce all of these.
    A column is scaled so that a miss in it counts like the same relative error in the cycles.
    """

    def parts(values: Floats, whole: Floats | None = None) -> Floats:
        return np.bincount(group, values) / max(float((values if whole is None else whole).sum()), 1)

    cycles, _, response = table.prediction
    # A simulator's fixed launch latency is multiplied by the sum of the weights.
    columns = [parts(np.ones(len(table))), settings.count_importance * parts(counts["thread_instructions"])]
    for cache in ("l1", "l2"):
        misses, accesses = counts[f"{cache}_misses"], counts[f"{cache}_accesses"]
        miss_rate = misses.sum() / max(accesses.sum(), 1)
        columns.append(settings.hit_rate_importance * parts(misses - miss_rate * accesses, accesses))
        columns.append(settings.access_importance * parts(accesses))
    probe_importance = settings.design_importance / np.sqrt(max(response.shape[1], 1))
    columns += [probe_importance * parts(cycles * np.exp(probe)) for probe in response.T]
    return np.column_stack(columns)
