"""Error against speedup, for each sampling method and workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.report.page import Json, number, write_page
from gcl_sampler.report.wording import counted
from gcl_sampler.sampling import Score


@dataclass(frozen=True)
class Point:
    """One method on one workload. `error` is a fraction; with several seeds, it and `speedup` are means."""

    method: str
    workload: str
    speedup: float
    error: float
    worst_error: float | None = None
    sees_times: bool = False  # whether it looks at measured times when it chooses

    @classmethod
    def of(cls, method: str, workload: str, score: Score, sees_times: bool = False) -> "Point":
        errors = score.error_percent / 100, score.worst_error_percent / 100
        return cls(method, workload, score.speedup, *errors, sees_times)


def write_tradeoff(path: Path, points: Sequence[Point], note: str = "") -> None:
    """A page with the plot and its table. `note` says where the truth comes from."""
    workloads = list(dict.fromkeys(point.workload for point in points))
    data = {
        "title": workloads[0] if len(workloads) == 1 else counted(len(workloads), "workload"),
        "subtitle": note,
        "cards": [],
        "caveats": [],
        "tradeoff": describe_tradeoff(points),
    }
    write_page(path, "tradeoff", ["tradeoff"], data)


def describe_tradeoff(points: Sequence[Point]) -> Json:
    several = len({point.workload for point in points}) > 1
    note = "Sampling error alone: samples take their results from the truth. Lower right is better."
    if several:
        note += " Large marks are mean error at geometric mean speedup; small ones are workloads."
    elif any(point.worst_error for point in points):
        note += " Marks are means over seeds; whiskers reach the worst seed."
    informed = any(point.sees_times for point in points)
    return {
        "note": note,
        "footnote": "* Looks at measured times when it chooses; the others do not." if informed else "",
        "points": [
            {
                "method": point.method + "*" * point.sees_times,
                "workload": point.workload,
                "speedup": number(point.speedup),
                "error": number(point.error),
                "worst": number(point.worst_error),
            }
            for point in points
        ],
    }
