"""The kernel list of a plan's samples, each after its primer, for people who run Accel-Sim by hand."""

from pathlib import Path

from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.simulation.accel_sim import files
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.staging import WholeTraces
from gcl_sampler.support.console import notice
from gcl_sampler.support.files import read_text
from gcl_sampler.traces import Launch, Workload, read_header
from gcl_sampler.traces.kernel_list import MAX_LIST_BYTES, is_list_name
from gcl_sampler.traces.reduced_list import parse_name, primer_name

# Accel-Sim takes only list lines that start with `kernel`.
TRACES_DIRECTORY = "kernels"


def write_reduced_list(plan: Plan, table: LaunchTable, workload: Workload, directory: Path) -> Path | None:
    """Write PLAN/kernelslist.g, primed for the plan's GPU. Traces that need no repair are only linked."""
    if _holds_other_lists(directory):
        notice(f"note: {directory} has a kernel list of its own, so no reduced one was written.")
        return None
    kernel_list, traces = directory / files.KERNEL_LIST, directory / TRACES_DIRECTORY
    kernel_list.unlink(missing_ok=True)
    for earlier in traces.glob("kernel-*"):
        if parse_name(earlier.name):
            earlier.unlink()
    if table.facts["one_sm"].any():
        return None

    traces.mkdir(parents=True, exist_ok=True)
    source, launches = WholeTraces(workload, table), sorted(plan.launches)
    staged, primers = source.stage(launches, traces), source.primers(launches, plan.gpu)
    names, relabelled = [], set()
    for launch in launches:
        version = int(table.facts["binary_version"][table.rows(launch)])
        if version in files.STAND_IN_VERSIONS:
            files.relabel(staged[launch], files.STAND_IN_VERSIONS[version])
            relabelled.add(version)
        if primers[launch].line_count:
            names.append(primer_name(launch))
            write_primer(traces / names[-1], primers[launch], read_header(Launch.from_file(staged[launch])))
        names.append(staged[launch].name)
    files.write_kernel_list(directory, (f"{TRACES_DIRECTORY}/{name}" for name in names))
    for version in sorted(relabelled):
        notice(f"note: in {kernel_list}, {files.stand_in_notice(version)}")
    return kernel_list


def _holds_other_lists(directory: Path) -> bool:
    """Whether the plan is being written among traces, whose lists must be neither replaced nor shadowed."""
    lists = (path for path in directory.glob("*") if is_list_name(path.name) and path.is_file())
    return any(
        not parse_name(line.removeprefix(f"{TRACES_DIRECTORY}/"))
        for path in lists
        for line in read_text(path, MAX_LIST_BYTES).split()
    )
