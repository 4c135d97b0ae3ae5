from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_json, printable
from gcl_sampler.support.outputs import output_path

Output = Annotated[
    Path | None,
    options.output_option("FILE", "The page. Default: PLAN/report.html, or a study's study.html."),
]
Results = Annotated[
    Path | None,
    typer.Option(
        "--results",
        metavar="FILE",
        help="A results CSV, an Accel-Sim log or a profile. Default: the plan's results and sweeps.",
    ),
]
Truth = Annotated[
    Path | None,
    typer.Option("--truth", metavar="FILE", help="Every launch's result, to show errors and the rivals'."),
]
Seeds = Annotated[
    int,
    typer.Option("--seeds", min=0, max=10_000, help="Seeds for each rival, with --truth; 0 for no rivals."),
]
Daisen = Annotated[
    Path | None,
    typer.Option(
        "--daisen",
        metavar="FILE",
        help="Also export the samples' milestones as SQLite for Daisen.",
        parser=output_path,
    ),
]


def command(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan's directory, or a study's.")],
    output: Output = None,
    results: Results = None,
    truth: Truth = None,
    seeds: Seeds = defaults.EVALUATION_SEEDS,
    daisen: Daisen = None,
    json: options.Json = False,
) -> None:
    """Write one HTML page that shows a plan and why its samples waited, or a study's page again."""
    from gcl_sampler.workflows.report import write_report

    page = write_report(plan, output, results=results, truth=truth, seeds=seeds, daisen=daisen)
    if json:
        print_json({"report": str(page), "daisen": daisen and str(daisen)})
    else:
        print(
            printable(f"The report is in {page}." + (f"\nThe milestones are in {daisen}." if daisen else ""))
        )
