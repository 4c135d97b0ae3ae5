"""From a study file to its result: every workload on every design, through one queue."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcl_sampler.plans.paired import SampleResults
from gcl_sampler.plans.plan import Hardware
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.simulation.designs import Design
from gcl_sampler.studies.design_settings import StudyDesigns
from gcl_sampler.studies.directory import StudyDirectory
from gcl_sampler.studies.file import NamedEntry, StudyFile, read_study_file
from gcl_sampler.studies.options import SAMPLING_TYPES, STUDY_KEYS
from gcl_sampler.studies.result import StudyCost, StudyFailure, StudyResult
from gcl_sampler.studies.summary import DesignFindings, WorkloadFindings, summarise
from gcl_sampler.studies.tracking import track, tracking_seconds
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError, SimulationError
from gcl_sampler.support.located_yaml import nearest_hint
from gcl_sampler.support.outputs import output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.assigning import CheckedWorkload, check_workload, with_earlier_samples
from gcl_sampler.workflows.costs import CpuClock, announce_cost, share_simulated
from gcl_sampler.workflows.deciding import meet_target_and_decide
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.simulate import Assignment, Simulation, simulate_plans, with_shortener
from gcl_sampler.workflows.spending import check_budget, simulate_within
from gcl_sampler.workflows.study_page import check_study_page_output, write_study_page


class IncompleteStudyError(SimulationError):
    """Some workloads or designs failed. `finished` is the result of the others, which has been written."""

    finished: StudyResult


@one_library_thread()
def study(file: Path | str, output: Path | str, **options: Any) -> StudyResult:
    """Run the study that a YAML file describes, and write its tables and its page into `output`.

    Each workload is sampled once, and every design simulates the same samples. Only jobs that have not run
    before are run. `options` are those of `run`, and replace those at the file's top level.
    If some workloads or designs fail, the rest is written and SimulationError is raised.
    """
    clock, directory = CpuClock(), StudyDirectory(output_path(output))
    described = _overridden(read_study_file(Path(file)), options)
    designs, is_tracked = StudyDesigns(described), described.options.get("mlflow", True)
    method = described.options.get("method", defaults.METHOD)
    budget = check_budget(described.options.get("budget"), method, designs.baseline)
    inputs = [described.path, *(one.options["traces"] for one in described.workloads)]
    directory.check_output(inputs)
    check_study_page_output(directory.path, inputs)
    assignments = _sample(described, designs, directory)

    if budget:
        finished = simulate_within(budget, assignments, clock, is_tracked * tracking_seconds())
    else:
        assignments = {name: with_earlier_samples(one) for name, one in assignments.items()}
        announce_cost(assignments)
        finished = simulate_plans(assignments, grow=meet_target_and_decide)

    result = _result(described, designs, assignments, finished, directory, clock)
    directory.save(result)
    pages = write_study_page(result, directory.path)
    if is_tracked:
        track(result, [described.path, *directory.files, *pages])
    if result.failures:
        raise _incomplete(result, directory)
    return result


def _sample(described: StudyFile, designs: StudyDesigns, directory: StudyDirectory) -> dict[str, Assignment]:
    """Every workload and design is checked before the first workload is analysed."""
    checked = [(entry, _check(entry, designs, directory)) for entry in described.workloads]
    assignments = {}
    for number, (entry, workload) in enumerate(checked, 1):
        notice(f"Sampling {entry.name} ({number:,} of {len(checked):,}).")
        given = {**described.options, **entry.options}
        sampling = {key: given[key] for key in SAMPLING_TYPES if key in given}
        assignments[entry.name] = workload.assign(**sampling, is_provisional="budget" in given)
    return assignments


def _overridden(described: StudyFile, options: Mapping[str, Any]) -> StudyFile:
    if unknown := next((name for name in options if name not in STUDY_KEYS), None):
        hint = (
            "List each one under `designs`."
            if unknown == "sweeps"
            else nearest_hint(unknown, STUDY_KEYS, "options")
        )
        raise InputError(f"a study takes no {unknown}.", hint=hint)
    given = {name: value for name, value in options.items() if value is not None}
    # A budget takes the place of the target error, so the file's must not hide one that is given here.
    kept = {
        name: value
        for name, value in described.options.items()
        if name != "budget" or "target_error" not in given
    }
    return replace(described, options=kept | given, gpu_place=None if "gpu" in given else described.gpu_place)


def _check(entry: NamedEntry, designs: StudyDesigns, directory: StudyDirectory) -> CheckedWorkload:
    traces = entry.options["traces"]

    def open_designs(traced: Hardware) -> dict[str, Design]:
        return {key: with_shortener(design) for key, design in designs.open(traced, traces).items()}

    profile = entry.options.get("profile")
    with entry.place.blamed():
        return check_workload(
            traces, directory.plan_directory(entry), designs.baseline.gpu, open_designs, profile
        )


def _result(
    described: StudyFile,
    designs: StudyDesigns,
    assignments: Mapping[str, Assignment],
    finished: Mapping[str, Simulation | GclError],
    directory: StudyDirectory,
    clock: CpuClock,
) -> StudyResult:
    simulations = {name: one for name, one in finished.items() if isinstance(one, Simulation)}
    if not simulations:
        raise next(error for error in finished.values() if isinstance(error, GclError))
    findings = [
        _findings(name, assignments[name], one, designs, directory) for name, one in simulations.items()
    ]
    cost = StudyCost(
        budget=described.options.get("budget"),
        cpu_seconds=clock.total(list(simulations.values())),
        share=share_simulated(list(simulations.values())),
        simulated_jobs=sum(one.simulated for one in simulations.values()),
        cached_jobs=sum(one.cached for one in simulations.values()),
    )
    failures = list(_failures(finished, designs))
    return summarise(
        described.path.stem, list(designs.keys), findings, designs.baseline.counters, cost, failures
    )


def _findings(
    name: str,
    assignment: Assignment,
    simulation: Simulation,
    designs: StudyDesigns,
    directory: StudyDirectory,
) -> WorkloadFindings:
    plan = assignment.directory.path
    found = {}
    for design, key in designs.keys.items():
        if configuration := simulation.baseline if key == BASELINE else simulation.sweeps.get(key):
            estimates, record = estimate(plan, configuration.results), configuration.provenance
            found[design] = DesignFindings(
                SampleResults.recorded(estimates.plan, estimates.measurements.results, record),
                estimates.metrics,
                record,
                configuration.results.relative_to(directory.path).as_posix(),
                estimates.notes,
            )
    return WorkloadFindings(name, plan.relative_to(directory.path).as_posix(), assignment.table, found)


def _failures(finished: Mapping[str, Simulation | GclError], designs: StudyDesigns) -> Iterator[StudyFailure]:
    names = {key: name for name, key in designs.keys.items()}
    for workload, outcome in finished.items():
        if isinstance(outcome, GclError):
            yield StudyFailure(workload=workload, design=None, cause=outcome.located_cause)
        else:
            for key, cause in outcome.failed_sweeps.items():
                yield StudyFailure(workload=workload, design=names[key], cause=cause)


def _incomplete(result: StudyResult, directory: StudyDirectory) -> IncompleteStudyError:
    first, *others = result.failures
    where = f"{first.design} on {first.workload}" if first.design else first.workload
    more = f" So did {len(others):,} more, which study.json lists." if others else ""
    hint = f"The logs are under {directory.workloads_path}. All other results are whole."
    error = IncompleteStudyError(f"{where} failed: {first.cause}{more}", hint=hint)
    error.finished = result
    return error
