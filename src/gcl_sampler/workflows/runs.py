"""A plan's directory as the pages need it: the plan, its launches, and each set of results."""

from collections.abc import Iterable
from pathlib import Path

from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.plans.plan import PLAN_FILE
from gcl_sampler.plans.table import TABLE_FILE
from gcl_sampler.report.study import Run
from gcl_sampler.simulation.provenance import load_provenance
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.estimate import estimate


def open_plan(path: Path) -> tuple[Path, Plan, LaunchTable]:
    """The directory, the plan and the table, given the directory or its plan.json."""
    plan = Plan.load(path)
    directory = path.parent if path.is_file() else path
    table = LaunchTable.load(directory)
    if table.traces_digest != plan.traces_digest or table.launch_count != plan.launch_count:
        raise InputError(
            "belongs to another plan.", directory / TABLE_FILE, hint="Run `gcl-sampler sample` again."
        )
    return directory, plan, table


def load_run(directory: Path, results: Path, label: str) -> Run:
    """The samples' results, with the estimates from them."""
    estimates = estimate(directory, results)
    found, provenance = estimates.measurements, load_provenance(results)
    notes = [*estimates.notes, found.matching] if found.matching else estimates.notes
    return Run(label, found.results, estimates.metrics, estimates.speedup, found.unit, provenance, notes)


def refuse_overwriting(output: Path | str | None, inputs: Iterable[Path | str | None]) -> None:
    """A slip such as `compare -o a.csv b.csv` must not cost a profile. Directories are plans."""
    if output is None or not (target := Path(output)).exists():
        return
    if target.is_dir():
        raise InputError("is a directory, but the output is one file.", target)
    for given in (Path(path) for path in inputs if path is not None):
        files = (
            [given / PLAN_FILE, given / TABLE_FILE, *given.glob("results*")] if given.is_dir() else [given]
        )
        if any(file.exists() and file.samefile(target) for file in files):
            raise InputError("is one of the inputs, and would be overwritten.", target)
