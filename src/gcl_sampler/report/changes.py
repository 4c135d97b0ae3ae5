"""Kernels ranked by the time that a design adds or saves, and how their stall reasons moved."""

from collections.abc import Mapping, Sequence

from gcl_sampler.profiles.names import demangle
from gcl_sampler.report.page import Json, number
from gcl_sampler.report.wording import counted, reason_label
from gcl_sampler.studies.result import KernelChange
from gcl_sampler.support.console import clipped

MAX_CHANGES = 20_000  # rows, of all designs and workloads together
_FEWEST_KERNELS, _MOST_KERNELS = 5, 200  # of one design on one workload
_LONGEST_NAME = 300

# By design, and then by workload. Each workload's kernels come with the largest change first.
KernelChanges = Mapping[str, Mapping[str, Sequence[KernelChange]]]


def describe_changes(changes: KernelChanges, notes: Mapping[str, str], *, in_seconds: bool) -> Json:
    """The data of changes.js. `notes` are by design, and times are in cycles unless `in_seconds`."""
    pair_count = sum(map(len, changes.values()))
    limit = max(_FEWEST_KERNELS, min(_MOST_KERNELS, MAX_CHANGES // max(1, pair_count)))
    scale, names = 1e9 if in_seconds else 1, dict[str, int]()

    def row(workload: str, kernel: KernelChange) -> Json:
        return {
            "workload": workload,
            "label": kernel.label,
            "name": names.setdefault(kernel.name, len(names)),
            "launches": kernel.launch_count,
            "before": number(scale * kernel.baseline_time),
            "added": number(scale * (kernel.time - kernel.baseline_time)),
            "share": number(kernel.change_share),
            "stalls": [[reason, number(before), number(added)] for reason, before, added in _moves(kernel)],
        }

    designs = [
        {
            "name": design,
            "note": notes.get(design, ""),
            "rows": [row(name, one) for name, kernels in own.items() for one in _capped(kernels, limit)],
        }
        for design, own in changes.items()
    ]
    return {
        "inTime": in_seconds,
        "workloads": list(dict.fromkeys(workload for own in changes.values() for workload in own)),
        "designs": designs,
        "names": [clipped(demangle(name), _LONGEST_NAME) for name in names],
    }


def clock_note(design_mhz: float | None, baseline_mhz: float | None) -> str:
    """Explain a change of clock, which moves every kernel's time but none of its stalls."""
    if not design_mhz or not baseline_mhz or design_mhz == baseline_mhz:
        return ""
    factor = f"{baseline_mhz / design_mhz:.3f}×"
    return (
        f"Its clock is {design_mhz:,g} MHz and the baseline's is {baseline_mhz:,g} MHz, so each cycle takes "
        f"{factor} as long. Stalls are counted in cycles, and do not show that."
    )


def _moves(kernel: KernelChange) -> list[tuple[str, float, float]]:
    """Each reason that both designs count, with the baseline's stalls and those added. Largest move first."""
    moves = [
        (reason_label(reason), before, kernel.stalls[reason] - before)
        for reason, before in kernel.baseline_stalls.items()
        if reason in kernel.stalls and (before or kernel.stalls[reason])
    ]
    return sorted(moves, key=lambda move: (-abs(move[2]), -move[1]))


def _capped(kernels: Sequence[KernelChange], limit: int) -> Sequence[KernelChange]:
    """Merge the kernels beyond the limit into one row, so that the rows still add up to the whole change."""
    if len(kernels) <= limit:
        return kernels
    rest = kernels[limit - 1 :]

    def total(stalls: Sequence[Mapping[str, float]]) -> dict[str, float]:
        return {reason: sum(own[reason] for own in stalls) for reason in stalls[0]}

    merged = KernelChange(
        name="",
        label=f"({counted(len(rest), 'other kernel')})",
        launch_count=sum(one.launch_count for one in rest),
        baseline_time=sum(one.baseline_time for one in rest),
        time=sum(one.time for one in rest),
        change_share=sum(one.change_share for one in rest),
        baseline_stalls=total([one.baseline_stalls for one in rest]),
        stalls=total([one.stalls for one in rest]),
    )
    return [*kernels[: limit - 1], merged]
