"""Check every launch of a workload, and say what it holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.support.console import notice
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import open_workload
from gcl_sampler.traces.header import Dim3
from gcl_sampler.traces.survey import default_gpu, open_survey


class LaunchInfo(NamedTuple):
    launch: int
    name: str
    grid: Dim3
    block: Dim3
    warp_instructions: int
    thread_instructions: int


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found: the undamaged `launches`, and for each `skipped` one the cause, by number."""

    launches: list[LaunchInfo]
    skipped: dict[int, str]


@one_library_thread()
def inspect(traces: Path | str, *, skip_damaged: bool = False, jobs: int | None = None) -> Inspection:
    """Read and check every launch."""
    workload = open_workload(traces)
    if workload.reduced:
        notice(f"note: {traces} is a plan's reduced list. It holds samples and primers, not the program.")
        workload = replace(workload, reduced=False)
    names: dict[str, str] = {}

    def launches() -> Iterator[LaunchInfo]:
        for number, facts in survey:
            if facts:
                fields = facts.fields
                yield LaunchInfo(
                    launch=number,
                    name=names.setdefault(facts.name, facts.name),
                    grid=tuple(fields["grid"].tolist()),
                    block=tuple(fields["block"].tolist()),
                    warp_instructions=int(fields["warp_instructions"]),
                    thread_instructions=int(fields["thread_instructions"]),
                )

    with open_survey(workload, default_gpu(workload).sm_count) as survey:
        survey.read(jobs=jobs)
        skipped = survey.report_damage(skip_damaged)
        return Inspection(list(launches()), skipped)
