"""Set variants of a program side by side: hardware profiles, and plans with their simulated results."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gcl_sampler.plans import PlanDirectory
from gcl_sampler.plans.estimates import FRACTIONS, IPC
from gcl_sampler.plans.plan import PLAN_FILE
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.profiles import Metric, Profile, is_profile, read_profile
from gcl_sampler.profiles.comparison import Comparison, compare_profiles
from gcl_sampler.profiles.kernel_map import read_renames
from gcl_sampler.profiles.labels import variant_labels
from gcl_sampler.profiles.profile import TIME_NS
from gcl_sampler.report.comparison import write_comparison
from gcl_sampler.report.subject import SampleRun, Subject
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.studies.kernel_changes import STALL_PREFIX
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import OneOrMorePaths, path_list
from gcl_sampler.support.outputs import check_output, is_page, output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.sample_runs import load_run, open_plan, state_differences

_UNITS = {CYCLES: "cycle", TIME_NS: "ns"}
_SHARED_OUT = (
    "Some clusters merge kernels of different names. "
    "Such a cluster's estimate is shared among them as their traces predict."
)


class _ReadVariant(NamedTuple):
    profile: Profile
    run: SampleRun | None = None  # only for a plan's results
    notes: Sequence[str] = ()  # caveats, which are shown once even if several variants have them


@one_library_thread()
def compare(
    variants: OneOrMorePaths, output: Path | str | None = None, *, kernel_map: Path | str | None = None
) -> Comparison:
    """Compare kernel by kernel against the first variant. With `output`, write the page.

    A variant is a profiler's export, a simulated plan's directory, or a results file in one.
    """
    if not (given := path_list(variants)):
        raise InputError("there is nothing to compare.")
    if output is not None:
        check_output(output_path(output), is_page, [*given, kernel_map])
    paths = list(map(_named_path, given))
    read = [_read_variant(path, label) for path, label in zip(paths, variant_labels(paths), strict=True)]
    profiles, runs = [one.profile for one in read], [one.run for one in read]
    notes = state_differences([run for run in runs if run is not None])
    notes += dict.fromkeys(note for one in read for note in one.notes)
    renames = {} if kernel_map is None else read_renames(Path(kernel_map), profiles)
    questions = [run.provenance if run else None for run in runs]
    comparison = compare_profiles(profiles, renames, notes, questions)
    if output is not None:
        write_comparison(Path(output), comparison)
    return comparison


def _named_path(path: Path) -> Path:
    """The path that labels a variant. For a plan.json it is the directory."""
    return path.parent if path.name == PLAN_FILE else path


def _read_variant(path: Path, label: str) -> _ReadVariant:
    if path.is_dir():
        if not (path / PLAN_FILE).exists():
            raise InputError("is a directory without a plan.", path, hint="Name the profiler's file itself.")
        if not (results := PlanDirectory(path).results_path()).exists():
            raise InputError("has no results.", path, hint="Run `gcl-sampler simulate` first.")
        return _simulated(path, results, path, label)
    if path.is_file() and (path.parent / PLAN_FILE).is_file() and not is_profile(path):
        return _simulated(path.parent, path, path, label)
    return _ReadVariant(read_profile(path, allow_summary=True))


def _simulated(directory: Path, results: Path, name: Path, label: str) -> _ReadVariant:
    """The estimate, laid out launch by launch as a profiler would give it."""
    _, plan, table = open_plan(directory)
    run = load_run(directory, results, label)
    subject = Subject(plan, table).with_run(run)
    sampled = {run.unit if name == CYCLES else name: values for name, values in subject.sampled(run).items()}
    predicted = {} if table.profiled else predicted_counts(table)

    def per_launch(counter: str, values: Floats) -> Floats:
        if counter in predicted:
            return subject.count_per_launch(values, predicted[counter])
        return subject.per_launch(values)

    metrics = {
        counter: Metric(per_launch(counter, values), _UNITS.get(counter, ""), additive=True)
        for counter, values in sampled.items()
        if counter in run.metrics
        and counter not in (IPC, *FRACTIONS)
        and not counter.startswith(STALL_PREFIX)
    }
    if run.provenance and run.provenance.clock_mhz:
        times = metrics[CYCLES].values * 1000 / run.provenance.clock_mhz
        metrics = {TIME_NS: Metric(times, "ns", additive=True)} | metrics
    tool = f"sampled, {run.provenance.simulator}" if run.provenance else "sampled"
    grids, blocks = map(table.extents, ("grid", "block"))
    merges = len(np.unique(np.column_stack([subject.clusters, table.name_index]), axis=0)) > len(
        np.unique(subject.clusters)
    )
    profile = Profile(name, tool, table.names, grids, blocks, metrics)
    return _ReadVariant(profile, run, [*run.notes, _SHARED_OUT] if merges else run.notes)
