"""All that a study found, as `study.json` stores it. The tables and the page are made from this alone.

Every ratio is a design's figure over the baseline's, so a ratio of time below 1 means faster.
"""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from gcl_sampler.plans.paired import Ratio
from gcl_sampler.plans.verdicts import Verdict
from gcl_sampler.support.documents import read_document, validated
from gcl_sampler.support.files import atomic_write

RESULT_FILE = "study.json"
RESULT_VERSION = 1
_MAX_BYTES = 1 << 30
_WHAT = "a study's result"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class MetricFigures(_Stored):
    """One row of study.csv. Bounds are of 95% intervals, and None where there is none."""

    estimate: float
    low: float | None
    high: float | None
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None


class KernelChange(_Stored):
    """The part of a workload's estimate that falls to one kernel, on the baseline and on a design.

    Times are in the study's `time_metric`. `change_share` is the time added, or saved if negative, as a
    fraction of the baseline's whole time. The stalls are totals in the simulator's own unit, by reason.
    """

    name: str
    label: str  # short, and distinct within the workload
    launch_count: int
    baseline_time: float
    time: float
    change_share: float
    baseline_stalls: dict[str, float]
    stalls: dict[str, float]


class DesignOnWorkload(_Stored):
    """`kernels` are ranked by the size of their change, and on the baseline by their time."""

    workload: str
    design: str
    results: str  # the samples' results file, relative to the study's directory
    metrics: dict[str, MetricFigures]
    verdict: Verdict
    sentence: str
    kernels: tuple[KernelChange, ...]


class DesignSummary(_Stored):
    """A design over all workloads. `means` are geometric means of its ratios, by metric.

    A design that failed on a workload which the baseline ran has no means, as they would not be comparable.
    """

    name: str
    setup: str  # such as "accel-sim on turing + gto.config, launch latency 0, primed"
    clock_mhz: float | None
    means: dict[str, Ratio]
    verdict: Verdict
    sentence: str


class WorkloadSummary(_Stored):
    name: str
    plan: str  # an ordinary plan's directory, relative to the study's
    launch_count: int
    sample_count: int


class StudyCost(_Stored):
    """What the results cost: our own work, and the jobs whenever they ran. The job counts are the last run's.

    `share` is the cycles simulated, primers included, over those of full runs of everything.
    """

    budget: str | None
    cpu_seconds: float
    share: float
    simulated_jobs: int
    cached_jobs: int


class StudyFailure(_Stored):
    workload: str
    design: str | None  # None if the whole workload is missing
    cause: str


class StudyResult(_Stored):
    """Designs and workloads are in the file's order, so the first design is the baseline.

    `time_metric` is what verdicts judge: time, or cycles if a design's clock is unknown. `winner` is the
    design with the lowest geometric mean of it, and `headline` says so in words.
    """

    format_version: int = RESULT_VERSION
    name: str
    time_metric: str
    winner: str
    headline: str
    designs: tuple[DesignSummary, ...]
    workloads: tuple[WorkloadSummary, ...]
    pairs: tuple[DesignOnWorkload, ...]
    failures: tuple[StudyFailure, ...]
    cost: StudyCost
    notes: tuple[str, ...]

    @property
    def baseline(self) -> DesignSummary:
        return self.designs[0]

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for pair in self.pairs for metric in pair.metrics))

    def __getitem__(self, names: tuple[str, str]) -> DesignOnWorkload:
        """`result[workload, design]`."""
        for pair in self.pairs:
            if (pair.workload, pair.design) == names:
                return pair
        raise KeyError(names)

    def save(self, directory: Path) -> None:
        with atomic_write(directory / RESULT_FILE) as file:
            file.write(json.dumps(self.model_dump(), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path | str) -> "StudyResult":
        """Read a study's directory, or its study.json."""
        path = Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)
        return validated(cls, read_document(path, _WHAT, RESULT_VERSION, _MAX_BYTES), _WHAT, path)
