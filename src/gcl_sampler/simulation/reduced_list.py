"""The traces of a plan's reduced kernel list: each sample after its primer."""

from pathlib import Path

from gcl_sampler.plans import Plan
from gcl_sampler.simulation.accel_sim.files import STAND_IN_VERSIONS, relabel, stand_in_notice
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.staging import WholeTraces
from gcl_sampler.support.console import notice
from gcl_sampler.traces import Launch, read_header
from gcl_sampler.traces.reduced_list import primer_name


def stage_reduced_list(plan: Plan, source: WholeTraces, directory: Path) -> list[Path]:
    """The files in the order in which to run them, primed for the plan's GPU."""
    table = source.table
    if table.facts["one_sm"].any():
        return []
    samples = source.stage(plan.launches, directory)
    ordered, relabelled = [], set()
    for launch, primer in source.primers_for_one_process(plan.launches, plan.gpu):
        version = int(table.facts["binary_version"][table.rows(launch)])
        if version in STAND_IN_VERSIONS:
            relabel(samples[launch], STAND_IN_VERSIONS[version])
            relabelled.add(version)
        if primer.line_count:
            ordered.append(directory / primer_name(launch))
            write_primer(ordered[-1], primer, read_header(Launch.from_file(samples[launch])))
        ordered.append(samples[launch])
    for version in sorted(relabelled):
        notice(f"note: in the reduced kernel list, {stand_in_notice(version)}")
    return ordered
