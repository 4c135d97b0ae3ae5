"""Simulating every launch, for the benchmarks that compare sampling with it."""

import subprocess
from pathlib import Path

from gcl_sampler.plans import Results
from gcl_sampler.simulation.accel_sim.files import write_kernel_list
from gcl_sampler.simulation.accel_sim.results import results_from_log
from gcl_sampler.traces import open_workload, write_grouped
from gcl_sampler.traces.kernel_list import KERNEL_LIST


def repaired_copy(traces: Path, directory: Path, count: int | None = None) -> Path:
    """All launches, or the first `count`. Accel-Sim aborts on many published traces as they are."""
    workload = open_workload(traces)
    names = [f"kernel-{number}.traceg" for number in range(1, (count or len(workload)) + 1)]
    for number, name in enumerate(names, 1):
        write_grouped(workload.launch(number), directory / name)
    write_kernel_list(directory, names)
    return directory


def full_run(accel_sim: Path, copy: Path, config: Path) -> Results:
    """Run a `repaired_copy` in one process. The binary must find its libraries by itself."""
    with (copy / "full.log").open("wb") as log:
        command = [accel_sim.absolute(), "-trace", f"./{KERNEL_LIST}", "-config", config.absolute()]
        subprocess.run(command, cwd=copy, stdout=log, check=True)
    return results_from_log(copy / "full.log")
