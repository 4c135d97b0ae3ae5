"""How far a workload lies from an encoder's training data, kernel by kernel, and what to do about it."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder import Encoder
from gcl_sampler.plans import LaunchTable
from gcl_sampler.traces import Workload
from gcl_sampler.traces.summary import parse_opcode_counts
from gcl_sampler.traces.survey import open_survey
from gcl_sampler.workflows.prediction import MeasuredLaunches

# A launch is foreign if this share of its instructions are new operations, wherever its embedding lies.
NEW_OPERATION_SHARE = 0.02
# Above this share of foreign cycles, a check against a truth is advised.
FOREIGN_CYCLE_SHARE = 0.25
# Above either of these, fine-tuning is advised. Both are well above the released encoder's usual figures.
POOR_ERROR_PERCENT = 20.0
POOR_UNCERTAINTY_PERCENT = 25.0

Action = Literal["none", "check", "fine-tune"]


@dataclass(frozen=True)
class KernelDrift:
    """The drift of the launches of one kernel name. Means and shares are weighted by predicted cycles."""

    name: str
    launch_count: int
    cycle_share: float
    """The kernel's share of the workload's cycles."""
    novelty: float
    """The mean distance from the training data. Above 1 is far."""
    foreign_share: float
    """The share of the kernel's cycles that is in foreign launches."""
    nearest: str | None
    """The training kernel nearest to its longest launch. An encoder of format version 1 names none."""
    uncertainty_percent: float
    """The error that the encoder expects of its predicted cycles."""
    new_operations: dict[str, int]
    """The executed warp instructions of each opcode that training never saw, with the commonest first."""


@dataclass(frozen=True)
class Drift:
    """How far a workload lies from the training data. Means and shares are weighted by predicted cycles."""

    novelty: float
    """The mean distance from the training data. Above 1 is far."""
    foreign_share: float
    """The share of the cycles that is in foreign launches."""
    uncertainty_percent: float
    """The error that the encoder expects of its predicted cycles."""
    prediction_error_percent: float | None
    """The error that the predicted cycles really have, or None without a truth."""
    action: Action
    """What to do: `none`, `check` against a truth, or `fine-tune`."""
    advice: str
    """The action and its reason, as a sentence."""
    kernels: list[KernelDrift]
    """Each kernel's drift, with the largest share of the cycles first."""


def measure_drift(
    workload: Workload, table: LaunchTable, encoder: Encoder, measured: MeasuredLaunches | None
) -> tuple[Drift, NDArray[np.bool_]]:
    """The drift, and which of the table's rows are foreign."""
    new_by_kernel, new_shares = _new_operations(workload, table, encoder)
    novelty = encoder.novelty(table.embeddings)[table.behaviour]
    foreign = (novelty > 1) | (new_shares > NEW_OPERATION_SHARE)
    cycles, deviation = table.prediction.cycles, table.prediction.deviation
    order = np.argsort(table.name_index, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(table.name_index[order])) + 1)
    longest = [rows[cycles[rows].argmax()] for rows in groups]
    nearest, _ = encoder.nearest(table.embeddings[table.behaviour[longest]], 1)
    total = cycles.sum()
    kernels = [
        KernelDrift(
            name=table.distinct_names[table.name_index[rows[0]]],
            launch_count=len(rows),
            cycle_share=float(cycles[rows].sum() / total),
            novelty=float(np.average(novelty[rows], weights=cycles[rows])),
            foreign_share=float(np.average(foreign[rows], weights=cycles[rows])),
            nearest=names[0] if names else None,
            uncertainty_percent=100 * float(np.average(deviation[rows], weights=cycles[rows])),
            new_operations=dict(new_by_kernel[table.name_index[rows[0]]].most_common()),
        )
        for rows, names in zip(groups, nearest, strict=True)
    ]
    kernels.sort(key=lambda kernel: -kernel.cycle_share)
    foreign_share = float(np.average(foreign, weights=cycles))
    error = measured.prediction_error_percent() if measured else None
    mean_novelty = float(np.average(novelty, weights=cycles))
    uncertainty = 100 * float(np.average(deviation, weights=cycles))
    action, advice = _advise(foreign_share, uncertainty, error)
    return Drift(mean_novelty, foreign_share, uncertainty, error, action, advice, kernels), foreign


def _advise(foreign_share: float, uncertainty: float, error: float | None) -> tuple[Action, str]:
    """Choose the action. Distance alone calls only for a check: many foreign kernels are predicted well."""
    if error is not None:
        finding, poor = f"predictions err by {error:.0f}%", error > POOR_ERROR_PERCENT
    else:
        finding = f"the encoder expects its predictions to err by {uncertainty:.0f}%"
        poor = uncertainty > POOR_UNCERTAINTY_PERCENT
    if poor:
        return "fine-tune", f"Fine-tune the encoder on such traces, since {finding}."
    if error is None and foreign_share > FOREIGN_CYCLE_SHARE:
        return "check", (
            "The plan is usable, but much of this is unlike the training data."
            " Give --truth for one such workload, to see whether the encoder needs fine-tuning."
        )
    return "none", f"Nothing needs doing: {finding}."


def _new_operations(
    workload: Workload, table: LaunchTable, encoder: Encoder
) -> tuple[list[Counter[str]], NDArray[np.float64]]:
    """Count each kernel's operations that training never saw, and give their share of each launch."""
    by_kernel: list[Counter[str]] = [Counter() for _ in table.distinct_names]
    shares = np.zeros(len(table))
    if not (unseen := set(encoder.unseen_opcodes(table.opcodes))):
        return by_kernel, shares
    with open_survey(workload, table.gpu.sm_count) as survey:
        survey.read([number for number in table.launches.tolist() if survey.cached(number) is None])
        for row, number in enumerate(table.launches.tolist()):
            counts = parse_opcode_counts(facts.opcode_counts) if (facts := survey.cached(number)) else {}
            new = {opcode: counts[opcode] for opcode in unseen.intersection(counts)}
            by_kernel[table.name_index[row]].update(new)
            shares[row] = sum(new.values()) / max(sum(counts.values()), 1)
    return by_kernel, shares
