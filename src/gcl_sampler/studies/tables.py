"""A study's tables: our own study.csv, and the layouts that Accel-Sim's `get_stats.py` prints."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from gcl_sampler.plans.estimates import IPC
from gcl_sampler.plans.results import CYCLES, OCCUPANCY
from gcl_sampler.simulation.accel_sim.log import COLUMNS
from gcl_sampler.studies.result import MetricFigures, StudyResult
from gcl_sampler.support.files import atomic_write
from gcl_sampler.support.tables import cell_text, write_table

STUDY_COLUMNS = ("workload", "design", "metric", *MetricFigures.model_fields)
STATS_DIVIDER = "-" * 100

# Accel-Sim's scripts know a statistic by the pattern that finds it in a log. These are whole runs' totals.
_STATISTICS = COLUMNS | {
    CYCLES: "gpu_tot_sim_cycle",
    "thread_instructions": "gpu_tot_sim_insn",
    IPC: "gpu_tot_ipc",
    OCCUPANCY: "gpu_occupancy",
}
_INDENTED = ("L2_cache_stats_breakdown", "Total_core_cache_stats_breakdown")


def write_study_table(result: StudyResult, path: Path) -> None:
    rows = (
        (pair.workload, pair.design, metric, *figures.model_dump().values())
        for pair in result.pairs
        for metric, figures in pair.metrics.items()
    )
    write_table(path, STUDY_COLUMNS, rows)


def write_stats_table(result: StudyResult, path: Path, *, designs_as_rows: bool) -> None:
    """One block for each metric. `designs_as_rows` is the script's `-R`, which its plots are made from."""
    with atomic_write(path) as file:
        csv.writer(file, lineterminator="\n").writerows(_stats_rows(result, designs_as_rows))


def _stats_rows(result: StudyResult, designs_as_rows: bool) -> Iterator[list[str]]:
    pairs = {(pair.workload, pair.design): pair.metrics for pair in result.pairs}
    header = [cell_text(f"{workload.name}--final_kernel") for workload in result.workloads]
    for metric in result.metrics:
        grid = [["CFG" if designs_as_rows else "APPS", *header]]
        for design in result.designs:
            figures = (
                pairs.get((workload.name, design.name), {}).get(metric) for workload in result.workloads
            )
            grid.append([cell_text(design.name), *(_stat_text(metric, one) for one in figures)])
        if not designs_as_rows:
            grid = list(map(list, zip(*grid, strict=True)))
        padding = [""] * (len(grid[0]) - 1)
        yield from ([STATS_DIVIDER, *padding], [cell_text(_stat_pattern(metric)), *padding], *grid, [])


def _stat_pattern(metric: str) -> str:
    name = re.sub(r"[\[\]]", r"\\\g<0>", _STATISTICS.get(metric, metric))
    return (
        (r"\s+" if name.startswith(_INDENTED) else "") + name + r"\s*=\s*(.*)" + "%" * (metric == OCCUPANCY)
    )


def _stat_text(metric: str, figures: MetricFigures | None) -> str:
    if figures is None:
        return "NA"
    value = figures.estimate * (100 if metric == OCCUPANCY else 1)
    return str(round(value)) if metric in COLUMNS else f"{value:.10g}"
