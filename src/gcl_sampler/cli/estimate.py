from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import print_estimates, print_origin
from gcl_sampler.support.console import print_json

ResultsFile = Annotated[
    Path | None,
    typer.Option(
        "--results",
        metavar="FILE",
        help="A results CSV, an Accel-Sim log or a profile. Default: PLAN/results.csv.",
    ),
]


def command(plan: options.PlanDirectory, results: ResultsFile = None, json: options.Json = False) -> None:
    """Estimate the whole workload from its samples' results."""
    from gcl_sampler.workflows.estimate import estimate

    estimates = estimate(plan, results)
    if json:
        print_json(estimates.as_json())
    else:
        print_estimates(estimates)
        print_origin(estimates)
