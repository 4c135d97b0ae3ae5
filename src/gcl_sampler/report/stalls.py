"""The summary of blocking reasons, from the `stall_<reason>` counters of any simulator."""

from collections.abc import Sequence

import numpy as np

from gcl_sampler.plans.table import Floats
from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.reasons import diagnose, memory_load
from gcl_sampler.report.subject import SampleRun, Subject
from gcl_sampler.simulation.builtin.milestones import Reason
from gcl_sampler.simulation.builtin.simulator import NAME as BUILTIN
from gcl_sampler.studies.kernel_changes import STALL_PREFIX

_MAX_ROWS = 200
_BUILTIN_REASONS = {f"{STALL_PREFIX}{reason.name.lower()}": reason for reason in Reason}
_BUILTIN_REASONS["warp_instructions"] = Reason.WORK
_ACCEL_SIM_REASONS = {
    "scoreboard": "A scheduler's warps all waited for the results of earlier instructions.",
    "pipeline": "A warp was ready, but the unit that it needed was taken.",
    "idle": "A scheduler had no warp with an instruction: none resident, or all at a barrier or a branch.",
}


def describe_stalls(subject: Subject, run: SampleRun) -> Json | None:
    """The reasons' shares in the workload and in its clusters, or None if the run has no stall counters."""
    counters = {name: values for name, values in subject.sampled(run).items() if np.isfinite(values).all()}
    names = [name for name in counters if name.startswith(STALL_PREFIX)]
    simulator = run.provenance.simulator if run.provenance else None
    is_builtin = simulator == BUILTIN
    if is_builtin and names:
        names = sorted(counters.keys() & _BUILTIN_REASONS, key=_BUILTIN_REASONS.__getitem__)
    names = [name for name in names if counters[name].sum() > 0]
    if not names:
        return None
    stalls = np.column_stack([counters[name] for name in names])
    reasons = [_BUILTIN_REASONS[name] for name in names] if is_builtin else []
    cycles, totals = subject.busy_cycles(run), stalls.sum(axis=1)
    shares, load = stalls / np.where(totals > 0, totals, 1)[:, None], memory_load(counters, cycles)
    plain = [name.removeprefix(STALL_PREFIX).replace("_", " ") for name in names]
    help_texts = _ACCEL_SIM_REASONS if simulator == "accel-sim" else {}
    return {
        "label": f"{run.label} ({simulator})"
        if simulator and len(subject.runs) > 1
        else simulator or run.label,
        "unit": "Share of the warps' time" if is_builtin else "Share of the stalls",
        "reasons": [{"label": reason.label, "help": reason.explanation} for reason in reasons]
        or [{"label": label, "help": help_texts.get(label, "")} for label in plain],
        # By cycles, a long launch of one warp counts for more than a short one of thousands.
        "weightings": [
            _weigh(subject, reasons, shares, load, size) for size in (cycles * (totals > 0), totals)
        ],
    }


def _weigh(subject: Subject, reasons: Sequence[Reason], shares: Floats, load: Floats, sizes: Floats) -> Json:
    """The workload's and the clusters' means, in which a sample counts by its weight times its size."""
    times = np.column_stack([subject.by_place(column * sizes) for column in shares.T])
    loads, totals = subject.by_place(load * sizes), times.sum(axis=1)

    def row(places: slice) -> Json:
        time, total = times[places].sum(axis=0), totals[places].sum() or 1
        return {
            "shares": numbers((time / total).round(4)),
            "weight": number(total / (totals.sum() or 1), 4),
            "verdict": diagnose(dict(zip(reasons, time.tolist(), strict=False)), loads[places].sum() / total),
        }

    largest = np.argsort(-totals, kind="stable")[:_MAX_ROWS].tolist()
    return {
        "workload": row(slice(None)),
        "clusters": [
            {"place": place, **row(slice(place, place + 1))} for place in largest if totals[place] > 0
        ],
    }
