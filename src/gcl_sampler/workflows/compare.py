"""Set variants of a program side by side: hardware profiles, and plans with their simulated results."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gcl_sampler.plans.estimates import FRACTIONS, IPC
from gcl_sampler.plans.plan import PLAN_FILE
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.profiles import Metric, Profile, is_profile, read_profile
from gcl_sampler.profiles.comparison import Comparison, compare_profiles
from gcl_sampler.profiles.kernel_map import read_renames
from gcl_sampler.profiles.profile import TIME
from gcl_sampler.report.comparison import write_comparison
from gcl_sampler.report.stalls import PREFIX
from gcl_sampler.report.study import Study
from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.simulation.provenance import results_path
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.outputs import check_output, is_page, output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.runs import load_run, open_plan

_UNITS = {CYCLES: "cycle", TIME: "ns"}
_SHARED_OUT = (
    "Some clusters merge kernels of different names. "
    "Such a cluster's estimate is shared among them as their traces predict."
)


@one_library_thread()
def compare(
    variants: Sequence[Path | str], output: Path | str | None = None, *, kernel_map: Path | str | None = None
) -> Comparison:
    """Compare kernel by kernel against the first variant. With `output`, write the page.

    A variant is a profiler's export, a simulated plan's directory, or a results file in one.
    """
    if not variants:
        raise InputError("there is nothing to compare.")
    if output is not None:
        check_output(output_path(output), is_page, [*variants, kernel_map])
    profiles, caveats = zip(*(_read_variant(Path(variant)) for variant in variants), strict=True)
    renames = {} if kernel_map is None else read_renames(Path(kernel_map), profiles)
    comparison = compare_profiles(
        profiles, renames, list(dict.fromkeys(note for own in caveats for note in own))
    )
    if output is not None:
        write_comparison(Path(output), comparison)
    return comparison


def _read_variant(path: Path) -> tuple[Profile, list[str]]:
    if path.is_dir() or path.name == PLAN_FILE:
        directory = path if path.is_dir() else path.parent
        if not (directory / PLAN_FILE).exists():
            raise InputError("is a directory without a plan.", path, hint="Name the profiler's file itself.")
        if not results_path(directory).exists():
            raise InputError("has no results.", directory, hint="Run `gcl-sampler simulate` first.")
        return _simulated(directory, results_path(directory), directory)
    if path.is_file() and (path.parent / PLAN_FILE).is_file() and not is_profile(path):
        return _simulated(path.parent, path, path)
    return read_profile(path, allow_summary=True), []


def _simulated(directory: Path, results: Path, name: Path) -> tuple[Profile, list[str]]:
    """The estimate, laid out launch by launch as a profiler would give it."""
    _, plan, table = open_plan(directory)
    run = load_run(directory, results, name.name)
    study = Study(plan, table).with_run(run)
    sampled = {run.unit if name == CYCLES else name: values for name, values in study.sampled(run).items()}
    predicted = predicted_counts(table)

    def per_launch(counter: str, values: Floats) -> Floats:
        if counter in predicted:
            return study.count_per_launch(values, predicted[counter])
        return study.per_launch(values)

    metrics = {
        counter: Metric(per_launch(counter, values), _UNITS.get(counter, ""), additive=True)
        for counter, values in sampled.items()
        if counter in run.metrics and counter not in (IPC, *FRACTIONS) and not counter.startswith(PREFIX)
    }
    if run.provenance and run.provenance.clock_mhz:
        times = metrics[CYCLES].values * 1000 / run.provenance.clock_mhz
        metrics = {TIME: Metric(times, "ns", additive=True)} | metrics
    tool = f"sampled, {run.provenance.simulator}" if run.provenance else "sampled"
    grids, blocks = (table.facts[size].astype(np.int64) for size in ("grid", "block"))
    merges = len(np.unique(np.column_stack([study.clusters, table.name_index]), axis=0)) > len(
        np.unique(study.clusters)
    )
    return Profile(name, tool, table.names, grids, blocks, metrics), [*run.notes, *[_SHARED_OUT] * merges]
