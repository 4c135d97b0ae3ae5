"""A study's output directory: its result, its tables, its page, and a plan's directory for each workload."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.plans import PlanDirectory
from gcl_sampler.studies.file import NamedEntry
from gcl_sampler.studies.result import RESULT_FILE, StudyResult
from gcl_sampler.studies.tables import STATS_DIVIDER, STUDY_COLUMNS, write_stats_table, write_study_table
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.outputs import Recogniser, check_output, document_with, head, table_starting_with

TABLE_FILE = "study.csv"
STATS_FILES = {"stats.csv": True, "stats.apps-as-rows.csv": False}  # whether designs are the rows
WORKLOADS_DIRECTORY = "workloads"


def _is_our_stats_table(path: Path) -> bool:
    """Our table starts with the cycles, and one from Accel-Sim's script with the simulator's build."""
    first, _, rest = head(path).partition(b"\n")
    return first.startswith(STATS_DIVIDER.encode()) and rest.startswith(b"gpu_tot_sim_cycle")


_OUR_FILES: dict[str, Recogniser] = {
    RESULT_FILE: document_with("format_version", "time_metric", "pairs"),
    TABLE_FILE: table_starting_with(*STUDY_COLUMNS),
    **dict.fromkeys(STATS_FILES, _is_our_stats_table),
}


@dataclass(frozen=True)
class StudyDirectory:
    path: Path

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in _OUR_FILES]

    @property
    def workloads_path(self) -> Path:
        return self.path / WORKLOADS_DIRECTORY

    def plan_directory(self, workload: NamedEntry) -> PlanDirectory:
        return PlanDirectory(self.workloads_path / workload.file_name)

    def check_output(self, inputs: Collection[Path]) -> None:
        """Called before the work starts, so that a refusal costs nothing."""
        for directory in (self.path, self.workloads_path):
            if os.path.lexists(directory) and not directory.is_dir():
                raise InputError("is a file, but a study needs a directory here.", directory)
        for name, is_ours in _OUR_FILES.items():
            check_output(self.path / name, is_ours, inputs)

    def save(self, result: StudyResult) -> None:
        self.check_output(())
        result.save(self.path)
        write_study_table(result, self.path / TABLE_FILE)
        for name, designs_as_rows in STATS_FILES.items():
            write_stats_table(result, self.path / name, designs_as_rows=designs_as_rows)
