"""Error against speedup, for each sampling method and workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.report.page import Json, number, write_page
from gcl_sampler.report.wording import counted
from gcl_sampler.sampling import Score
from gcl_sampler.sampling.scoring import SPEEDUP_NOTE, partial_warning


@dataclass(frozen=True)
class TradeoffPoint:
    """One method on one workload. `error` is a fraction; with several seeds, it and `speedup` are means."""

    method: str
    workload: str
    speedup: float
    error: float
    worst_error: float | None = None
    sees_times: bool = False  # whether it looks at measured times when it chooses
    partial: tuple[int, int] | None = None  # if launches were left out: how many were scored, and of how many

    @classmethod
    def of(cls, method: str, workload: str, score: Score, sees_times: bool = False) -> "TradeoffPoint":
        errors = score.error_percent / 100, score.worst_error_percent / 100
        partial = (score.scored_launches, score.launch_count) if score.partial else None
        return cls(method, workload, score.speedup, *errors, sees_times, partial)


def write_tradeoff(path: Path, points: Sequence[TradeoffPoint], note: str = "") -> None:
    """A page with the plot and its table. `note` says where the truth comes from."""
    workloads = list(dict.fromkeys(point.workload for point in points))
    partial = {point.workload: point.partial for point in points if point.partial}
    data = {
        "title": workloads[0] if len(workloads) == 1 else counted(len(workloads), "workload"),
        "subtitle": note,
        "cards": [],
        "caveats": [f"{workload}: {partial_warning(*counts)}" for workload, counts in partial.items()],
        "tradeoff": describe_tradeoff(points),
    }
    write_page(path, "tradeoff", ["chart", "tradeoff"], data)


def describe_tradeoff(points: Sequence[TradeoffPoint]) -> Json:
    several = len({point.workload for point in points}) > 1
    note = "Sampling error alone: samples take their results from the truth. Lower right is better."
    if several:
        note += " Large marks are mean error at geometric mean speedup; small ones are workloads."
    elif any(point.worst_error for point in points):
        note += " Marks are means over seeds; whiskers reach the worst seed."
    informed = any(point.sees_times for point in points)
    footnote = "* Looks at measured times when it chooses; the others do not. " if informed else ""
    return {
        "note": note,
        "footnote": footnote + SPEEDUP_NOTE,
        "points": [
            {
                "method": point.method + "*" * point.sees_times,
                "workload": point.workload,
                "speedup": number(point.speedup),
                "error": number(point.error),
                "worst": number(point.worst_error),
                "scored": "{} of {}".format(*point.partial) if point.partial else None,
            }
            for point in points
        ],
    }
