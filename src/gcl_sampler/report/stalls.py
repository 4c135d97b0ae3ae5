"""The summary of blocking reasons, from the `stall_<reason>` counters of any simulator."""

import numpy as np

from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.reasons import diagnose
from gcl_sampler.report.study import Run, Study
from gcl_sampler.sampling.table import Floats
from gcl_sampler.simulation.builtin.milestones import Reason

PREFIX = "stall_"
_MAX_ROWS = 200
_BUILTIN_REASONS = {f"{PREFIX}{reason.name.lower()}": reason for reason in Reason}
_BUILTIN_REASONS["warp_instructions"] = Reason.WORK
_ACCEL_SIM_REASONS = {
    "scoreboard": "A scheduler's warps all waited for the results of earlier instructions.",
    "pipeline": "A warp was ready, but the unit that it needed was taken.",
    "idle": "A scheduler had no warp with an instruction: none resident, or all at a barrier or a branch.",
}


def describe_stalls(study: Study, run: Run) -> Json | None:
    """None if the run has no stall counters."""
    counters = {name: values for name, values in study.sampled(run).items() if np.isfinite(values).all()}
    names = [name for name in counters if name.startswith(PREFIX)]
    simulator = run.provenance.simulator if run.provenance else None
    is_builtin = simulator == "builtin"
    if is_builtin and names:
        names = sorted(counters.keys() & _BUILTIN_REASONS, key=_BUILTIN_REASONS.__getitem__)
    names = [name for name in names if counters[name].sum() > 0]
    if not names:
        return None
    stalls = np.column_stack([study.by_place(counters[name]) for name in names])
    reasons = [_BUILTIN_REASONS[name] for name in names] if is_builtin else []

    def row(cycles: Floats) -> Json:
        return {
            "shares": numbers((cycles / cycles.sum()).round(4)),
            "weight": number(cycles.sum() / stalls.sum(), 4),
            "verdict": diagnose(dict(zip(reasons, cycles.tolist(), strict=False))),
        }

    plain = [name.removeprefix(PREFIX).replace("_", " ") for name in names]
    help_texts = _ACCEL_SIM_REASONS if simulator == "accel-sim" else {}
    totals = stalls.sum(axis=1)
    return {
        "label": f"{run.label} ({simulator})" if simulator else run.label,
        "unit": "Share of the warps' time" if is_builtin else "Share of the stalls",
        "reasons": [{"label": reason.label, "help": reason.explanation} for reason in reasons]
        or [{"label": label, "help": help_texts.get(label, "")} for label in plain],
        "workload": row(stalls.sum(axis=0)),
        "clusters": [
            {"place": place, **row(stalls[place])}
            for place in np.argsort(-totals, kind="stable")[:_MAX_ROWS].tolist()
            if totals[place] > 0
        ],
    }
