"""A plan's directory as the pages need it: the plan, its launches, and each set of results."""

from collections.abc import Sequence
from pathlib import Path

from gcl_sampler.plans import LaunchTable, Plan, PlanDirectory, side_by_side
from gcl_sampler.plans.results import RESULTS_FILE
from gcl_sampler.report.subject import SampleRun
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.estimate import estimate


def open_plan(path: Path) -> tuple[Path, Plan, LaunchTable]:
    """The directory, the plan and the table, given the directory or its plan.json."""
    directory, plan = PlanDirectory.open(path)
    return directory.path, plan, directory.table(plan)


def load_run(plan: Path, results: Path, label: str) -> SampleRun:
    """The samples' results, with the estimates from them."""
    estimates = estimate(plan, results)
    found = estimates.measurements
    return SampleRun(
        label,
        estimates.plan,
        found.results,
        estimates.metrics,
        estimates.simulated_cycles,
        counts_primers=estimates.counts_primers,
        unit=found.unit,
        provenance=estimates.provenance,
        notes=[*estimates.notes, found.matching] if found.matching else estimates.notes,
    )


def state_differences(runs: Sequence[SampleRun]) -> list[str]:
    """How each run differs from the first. A sweep is refused beside a baseline that it was not run with."""
    if not runs:
        return []
    first, *others = runs
    sentences = []
    for run in others:
        is_sweep = _check_sweep(run, first) or _check_sweep(first, run)
        labelled = (side_by_side.Labelled(one.label, one.provenance) for one in (run, first))
        sentences += side_by_side.state_differences(*labelled, is_sweep=is_sweep)
    return sentences


def _check_sweep(run: SampleRun, baseline: SampleRun) -> bool:
    """Whether `run` is a sweep of `baseline`'s plan. It is refused if it ran beside an earlier baseline."""
    path, beside = (Path(one.results.source).resolve() for one in (run, baseline))
    if path.parent != beside.parent or beside.name != RESULTS_FILE or path == beside:
        return False
    sweep, record = run.provenance, baseline.provenance
    if sweep and record and (cause := side_by_side.why_outdated(sweep, record)):
        raise InputError(cause, run.results.source, hint="Simulate the sweep again, with this baseline.")
    return True
