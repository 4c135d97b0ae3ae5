"""From a plan's directory, and whatever else is at hand, to one HTML page."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gcl_sampler import sampling
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.report.milestones import Recording
from gcl_sampler.report.plan import write_plan_page
from gcl_sampler.report.study import Run, Study
from gcl_sampler.report.tradeoff import Point
from gcl_sampler.report.wording import workload_name
from gcl_sampler.sampling import METHODS, Score
from gcl_sampler.simulation.builtin.daisen import export_daisen
from gcl_sampler.simulation.builtin.milestones import FILE_NAME, Milestones
from gcl_sampler.simulation.builtin.simulator import NAME as BUILTIN
from gcl_sampler.simulation.provenance import logs_directory, results_files
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice, progress
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.evaluate import check_truth, score_method
from gcl_sampler.workflows.measurements import Measurements, load_measurements
from gcl_sampler.workflows.runs import load_run, open_plan, refuse_overwriting

REPORT_FILE = "report.html"
_BASELINE = "baseline"
_THIS_PLAN = "this plan"


@dataclass
class _Findings:
    study: Study
    recording: Recording | None = None
    caveats: list[str] = field(default_factory=list)


def write_report(
    plan: Path | str,
    output: Path | str | None = None,
    *,
    results: Path | str | None = None,
    truth: Path | str | None = None,
    seeds: int = defaults.EVALUATION_SEEDS,
    scores: Mapping[str, Score] | None = None,
    daisen: Path | str | None = None,
) -> Path:
    """Write PLAN/report.html, or `output`, from the plan's own results and sweeps, or else from `results`.

    With `truth`, the page gives errors, and every method's score over `seeds` seeds (0 for none) unless
    `scores` has them already. `daisen` names an SQLite file for the samples' milestones.
    """
    directory, loaded, table = open_plan(Path(plan))
    path = directory / REPORT_FILE if output is None else Path(output)
    for target in (path, daisen):
        refuse_overwriting(target, [directory, results, truth])
    study = Study(loaded, table)
    if results is None:
        found = _own_results(directory, study)
    else:
        found = _Findings(study.with_run(load_run(directory, Path(results), Path(results).name)))
    if daisen is not None and not found.recording:
        hint = "Only the built-in model records them: gcl-sampler simulate PLAN --simulator builtin"
        raise InputError("has no milestones to export.", directory, hint=hint)

    points, name = [], workload_name(loaded.traces)
    if truth is not None:
        measurements = load_measurements(Path(truth), table.launch_count, lambda: table)
        unmeasured = check_truth(measurements, table)
        found.caveats += [measurements.matching] if measurements.matching else []
        if unmeasured:
            found.caveats.append(
                f"The profile lacks {len(unmeasured):,} launches, so this plan's error is unknown. "
                "The methods are scored on the other launches."
            )
        else:
            own = sampling.score(loaded, measurements.results)
            points.append(Point(_THIS_PLAN, name, own.speedup, own.error_percent / 100))
            _add_truth(found, measurements, own.speedup)
        if scores is None and seeds:
            scores = _score_methods(study, measurements, unmeasured, seeds)
    points += [
        Point.of(method, name, one, METHODS[method].needs_times) for method, one in (scores or {}).items()
    ]

    write_plan_page(path, found.study, found.recording, points, found.caveats)
    if daisen is not None and found.recording:
        export_daisen(map(Milestones.load, found.recording.files.values()), Path(daisen))
    return path


def _own_results(directory: Path, study: Study) -> _Findings:
    found = _Findings(study)
    for sweep, path in results_files(directory).items():
        try:
            run = load_run(directory, path, sweep or _BASELINE)
            found.study = found.study.with_run(run)
        except InputError as error:
            # A sweep may be left over from an earlier plan in this directory.
            if not sweep:
                raise
            notice(f"note: leaving out {error.located_cause}")
            found.caveats.append(f"{path.name} is left out: {error.cause}")
            continue
        if not found.recording and run.provenance and run.provenance.simulator == BUILTIN:
            found.recording = _recording(run, logs_directory(directory, sweep), found.study.plan.launches)
    return found


def _recording(run: Run, logs: Path, launches: list[int]) -> Recording | None:
    files = {
        launch: file for launch in sorted(launches) if (file := logs / str(launch) / FILE_NAME).is_file()
    }
    return Recording(run, files) if files else None


def _add_truth(found: _Findings, truth: Measurements, speedup: float) -> None:
    study = found.study
    if not study.runs:
        metrics = sampling.estimate(study.plan, truth.results)
        metrics = metrics if truth.unit == CYCLES else {truth.unit: metrics[CYCLES]}
        note = "Nothing has been simulated yet, so the samples' results are taken from the truth."
        study = study.with_run(Run("the truth", truth.results, metrics, speedup, truth.unit, notes=[note]))
    if study.unit == truth.unit:
        found.study = replace(study, truth=truth.results)
    else:
        found.caveats.append(
            f"The truth measures {truth.unit} and the results {study.unit}, so only the sampling is scored."
        )


def _score_methods(
    study: Study, truth: Measurements, unmeasured: Mapping[int, str], seeds: int
) -> dict[str, Score]:
    table, scores = study.table.without(unmeasured), {}
    with progress("Scoring the methods", len(METHODS)) as advance:
        for method in METHODS:
            scores[method] = score_method(table, truth.results, method, seeds, study.plan.target_error)
            advance(1)
    return scores
