"""From a plan's directory, and whatever else is at hand, to one HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gcl_sampler import plans, sampling
from gcl_sampler.plans import PlanDirectory
from gcl_sampler.plans.plan import PLAN_FILE
from gcl_sampler.plans.provenance import read_record
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.report.milestones import MilestoneFiles
from gcl_sampler.report.plan import render_plan_page
from gcl_sampler.report.subject import SampleRun, Subject
from gcl_sampler.report.tradeoff import TradeoffPoint
from gcl_sampler.report.wording import workload_name
from gcl_sampler.sampling import METHODS, Score
from gcl_sampler.simulation.builtin.daisen import export_daisen, is_export
from gcl_sampler.simulation.builtin.milestones import FILE_NAME, Milestones
from gcl_sampler.simulation.builtin.simulator import NAME as BUILTIN
from gcl_sampler.studies.directory import WORKLOADS_DIRECTORY
from gcl_sampler.studies.result import RESULT_FILE, StudyResult
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice, progress
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.support.outputs import check_output, is_page, output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.measurements import Measurements, load_measurements
from gcl_sampler.workflows.sample_runs import load_run, state_differences
from gcl_sampler.workflows.study_page import write_study_page
from gcl_sampler.workflows.truth import check_truth, score_method

_BASELINE = "baseline"
_THIS_PLAN = "this plan"


@dataclass
class _Findings:
    """What has been gathered for the page so far."""

    subject: Subject
    milestones: list[MilestoneFiles] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


@one_library_thread()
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
    Given a study's directory, it writes that study's page and figure again.
    """
    if _is_study(Path(plan)):
        options = {"results": results, "truth": truth, "scores": scores, "daisen": daisen}
        return _report_study(Path(plan), output, [name for name, one in options.items() if one is not None])
    directory, loaded = PlanDirectory.open(plan)
    table = directory.table(loaded)
    path = directory.report_path if output is None else output_path(output)
    check_output(path, is_page, [results, truth])
    if daisen is not None:
        check_output(output_path(daisen), is_export, [results, truth])
        if Path(daisen).resolve() == path.resolve():
            raise InputError("is given for both the page and the milestones.", path)
    subject = Subject(loaded, table)
    if results is None:
        found = _own_results(Path(plan), directory, subject)
    else:
        found = _Findings(subject.with_run(load_run(Path(plan), Path(results), Path(results).name)))
    if daisen is not None and not found.milestones:
        hint = "Only the built-in model records them: gcl-sampler simulate PLAN --simulator builtin"
        raise InputError("has no milestones to export.", directory.path, hint=hint)

    points, name = [], workload_name(loaded.traces)
    if truth is not None:
        measurements = load_measurements(Path(truth), table.launch_count, lambda: table)
        unmeasured = check_truth(measurements, table)
        found.caveats += [measurements.matching] if measurements.matching else []
        found.caveats += measurements.notes
        if unmeasured:
            found.caveats.append(
                f"The profile lacks {len(unmeasured):,} launches, so this plan's error is unknown. "
                "The methods are scored on the other launches."
            )
        else:
            own = sampling.score(loaded, measurements.results)
            points.append(TradeoffPoint(_THIS_PLAN, name, own.speedup, own.error_percent / 100))
            _add_truth(found, measurements)
        # The other methods need traces.
        if scores is None and seeds and not table.profiled:
            scores = _score_methods(subject, measurements, unmeasured, seeds)
    points += [
        TradeoffPoint.of(method, name, one, METHODS[method].needs_times)
        for method, one in (scores or {}).items()
    ]

    page = render_plan_page(found.subject, found.milestones, points, found.caveats)
    if output is None:
        directory.save_report(page)
    else:
        with atomic_write(path, "wb") as file:
            file.write(page)
    if daisen is not None and found.milestones:
        export_daisen(map(Milestones.load, found.milestones[0].files.values()), Path(daisen))
    return path


def _is_study(path: Path) -> bool:
    if path.is_dir():
        return (path / RESULT_FILE).is_file() and not (path / PLAN_FILE).exists()
    return path.name == RESULT_FILE


def _report_study(path: Path, output: Path | str | None, plan_options: Sequence[str]) -> Path:
    if plan_options:
        hint = f"Give one of its plans, under {WORKLOADS_DIRECTORY}/."
        raise InputError(f"is a study, and --{plan_options[0]} is for one plan.", path, hint=hint)
    directory = path if path.is_dir() else path.parent
    return write_study_page(
        StudyResult.load(path), directory, None if output is None else output_path(output)
    )[0]


def _own_results(plan: Path, directory: PlanDirectory, subject: Subject) -> _Findings:
    """Gather the plan's baseline results, and each sweep that can be compared with them."""
    found, files = _Findings(subject), directory.results_files()
    if BASELINE not in files and (record := read_record(directory.results_path())) and not record.cycles:
        found.caveats.append(f"No sample worked in the last simulation ({record.setup}).")
    for sweep, path in files.items():
        try:
            run = load_run(plan, path, sweep or _BASELINE)
            differences = state_differences([*found.subject.runs[:1], run])
            found.subject = found.subject.with_run(run)
        except InputError as error:
            if sweep == BASELINE:
                raise
            notice(f"note: leaving out {error.located_cause}")
            found.caveats.append(f"{path.name} is left out: {error.cause}")
            continue
        found.caveats += differences
        if sweep != BASELINE and len(found.subject.runs) == 1:
            found.caveats.append(
                f"The baseline has no results, so the figures are those of the sweep {sweep}."
            )
        if run.provenance and run.provenance.simulator == BUILTIN:
            found.milestones += _milestone_files(run, directory.logs_path(sweep))
    return found


def _milestone_files(run: SampleRun, logs: Path) -> list[MilestoneFiles]:
    files = {launch: logs / str(launch) / FILE_NAME for launch in sorted(run.plan.launches)}
    present = {launch: file for launch, file in files.items() if file.is_file()}
    return [MilestoneFiles(run, present)] if present else []


def _add_truth(found: _Findings, truth: Measurements) -> None:
    """Add the truth to the findings. A plan without results takes its samples' results from it too."""
    subject = found.subject
    if not subject.runs:
        metrics = plans.estimate(subject.plan, truth.results)
        metrics = metrics if truth.unit == CYCLES else {truth.unit: metrics[CYCLES]}
        note = "Nothing has been simulated yet, so the samples' results are taken from the truth."
        spent = float(truth.results.take(subject.plan.launches)[CYCLES].sum())
        notes = [note, *subject.plan.notes]
        subject = subject.with_run(
            SampleRun("the truth", subject.plan, truth.results, metrics, spent, unit=truth.unit, notes=notes)
        )
    if subject.unit == truth.unit:
        found.subject = replace(subject, truth=truth.results)
    else:
        found.caveats.append(
            f"The truth measures {truth.unit} and the results {subject.unit}, so only the sampling is scored."
        )


def _score_methods(
    subject: Subject, truth: Measurements, unmeasured: Mapping[int, str], seeds: int
) -> dict[str, Score]:
    table, scores = subject.table.without(unmeasured), {}
    with progress("Scoring the methods", len(METHODS)) as advance:
        for method in METHODS:
            scores[method] = score_method(table, truth.results, method, seeds, subject.plan.target_error)
            advance(1)
    return scores
