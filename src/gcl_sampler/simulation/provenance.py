"""Where a plan's results and logs are kept, and the record of what produced them."""

import json
import math
import shutil
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gcl_sampler.gpu import Gpu
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.simulation.cache import OUTCOME_FILE
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_directory, atomic_write, read_text, require_version

PROVENANCE_VERSION = 1
FAILURE_FILE = "failure.txt"
_MAX_BYTES = 64 << 20


class Provenance(BaseModel):
    """`approximation` is a caveat that every output made from the results must carry.

    `uncovered` lists the samples that failed and found no substitute, and `uncovered_share` is their part of
    the workload's predicted cycles. Results scaled back from shortened traces have a relative error in
    `shrink_errors`, and the cycles really simulated in `shrunk_cycles`. `cycles` ties the record to its
    results file, which users may replace.
    """

    model_config = ConfigDict(frozen=True)

    format_version: int = PROVENANCE_VERSION
    simulator: str
    simulator_digest: str
    gpu: Gpu
    configs: tuple[str, ...]
    launch_latency: int | None
    clock_mhz: float | None = None
    primed: bool
    approximation: str | None = None
    notices: tuple[str, ...] = ()
    uncovered: tuple[int, ...] = ()
    uncovered_share: float = 0.0
    shrink_errors: dict[int, float] = Field(default_factory=dict)
    shrunk_cycles: dict[int, float] = Field(default_factory=dict)
    traces_digest: str
    cycles: dict[int, float]

    @property
    def notes(self) -> list[str]:
        """Every caveat on the results, as a sentence."""
        notices = [f"Note: {text}" for text in self.notices]
        return [self.approximation, *notices] if self.approximation else notices

    def covered(self, plan: Plan) -> Plan:
        """The plan without the samples that have no results, for an estimate of the rest."""
        samples = tuple(sample for sample in plan.samples if sample.launch not in self.uncovered)
        return plan.model_copy(update={"samples": samples}) if samples else plan

    def save(self, results: Path) -> None:
        with atomic_write(results.with_suffix(".json")) as file:
            file.write(self.model_dump_json(indent=1) + "\n")


def load_provenance(results: Path) -> Provenance | None:
    """The record beside a results file; None if there is none, or if the file now holds other results."""
    path = results.with_suffix(".json")
    if path == results or not path.is_file() or not results.is_file():
        return None
    try:
        document = json.loads(read_text(path, _MAX_BYTES))
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or "simulator_digest" not in document:
        return None
    require_version(document.get("format_version"), PROVENANCE_VERSION, "a simulation's record", path)
    try:
        provenance = Provenance.model_validate(document)
    except ValidationError as error:
        raise InputError(f"is not a simulation's record: {error.errors()[0]['msg']}.", path) from error
    found = Results.load(results, provenance.cycles)
    pairs = zip(found.launches.tolist(), found.counters[CYCLES], strict=True)
    same = [math.isclose(provenance.cycles[launch], cycles, abs_tol=0.5) for launch, cycles in pairs]
    return provenance if same and all(same) else None


def results_path(plan_directory: Path, sweep: str = "") -> Path:
    return plan_directory / (f"results.{sweep}.csv" if sweep else "results.csv")


def results_files(plan_directory: Path) -> dict[str, Path]:
    """The results that exist, by sweep; the baseline's name is empty, and it comes first."""
    sweeps = sorted(path.stem.removeprefix("results.") for path in plan_directory.glob("results.*.csv"))
    return {sweep: path for sweep in ["", *sweeps] if (path := results_path(plan_directory, sweep)).is_file()}


def logs_directory(plan_directory: Path, sweep: str = "") -> Path:
    """Holds a directory for each simulated launch, named by its number."""
    return plan_directory / (f"logs.{sweep}" if sweep else "logs")


def keep_logs(directory: Path, logs: Mapping[int, Path], failures: Mapping[int, str]) -> None:
    """Show these launches' logs under `directory`, in place of an earlier run's."""
    for marker in [*directory.glob(f"*/{OUTCOME_FILE}"), *directory.glob(f"*/{FAILURE_FILE}")]:
        if marker.parent.name.isdecimal() and int(marker.parent.name) not in logs:
            shutil.rmtree(marker.parent, ignore_errors=True)
    for launch, source in logs.items():
        with atomic_directory(directory / str(launch)) as partial:
            shutil.copytree(source, partial, dirs_exist_ok=True)
            if launch in failures:
                (partial / FAILURE_FILE).write_text(f"{failures[launch]}\n", encoding="utf-8")
