from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.simulation_options import Counters
from gcl_sampler.support.console import print_json, printable
from gcl_sampler.support.errors import InputError


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="Accel-Sim's output: plain, .gz or .xz.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The CSV file to write.")],
    traces: Annotated[
        Path | None, typer.Option("--traces", metavar="TRACES", help="Check that it ran all their launches.")
    ] = None,
    counters: Counters = None,
    json: options.Json = False,
) -> None:
    """Turn the log of a full Accel-Sim run into truth: each launch's own counters."""
    from gcl_sampler.simulation.accel_sim.results import results_from_log
    from gcl_sampler.traces import open_workload

    if output.exists() and log.exists() and output.samefile(log):
        raise InputError("is the log itself.", output, hint="Write the results to another file.")
    results = results_from_log(log, counters or (), len(open_workload(traces)) if traces else None)
    results.save(output)
    launches, cycles = len(results.launches), int(results.counters["cycles"].sum())
    if json:
        print_json({"results": str(output), "launch_count": launches, "cycles": cycles})
    else:
        print(printable(f"{launches:,} launches, {cycles:,} cycles. The results are in {output}."))
