from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.simulation_options import Counters
from gcl_sampler.support.console import print_json, printable


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="Accel-Sim's output, plain or compressed.")],
    output: Annotated[Path, options.output_option("FILE", "The CSV file to write.")],
    traces: Annotated[
        Path | None, typer.Option("--traces", metavar="TRACES", help="Check that the log ran these launches.")
    ] = None,
    counters: Counters = None,
    json: options.Json = False,
) -> None:
    """Turn the log of a full Accel-Sim run into a CSV file with a row for each launch."""
    from gcl_sampler.workflows.import_log import import_log

    results = import_log(log, output, traces, counters or ())
    launches, cycles = len(results.launches), int(results.counters["cycles"].sum())
    if json:
        print_json({"results": str(output), "launch_count": launches, "cycles": cycles})
    else:
        print(printable(f"{launches:,} launches, {cycles:,} cycles. The results are in {output}."))
