from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_json, printable
from gcl_sampler.support.outputs import output_path

Output = Annotated[
    Path | None,
    options.output_option(
        "FILE", "The HTML page to write. Default: PLAN/report.html, or a study's study.html."
    ),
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
    typer.Option(
        "--truth", metavar="FILE", help="Every launch's result, to show each sampling method's error."
    ),
]
Seeds = Annotated[
    int,
    typer.Option(
        "--seeds",
        metavar="N",
        min=0,
        max=10_000,
        help="With --truth, how many seeds to score each method over. 0 scores none.",
    ),
]
Daisen = Annotated[
    Path | None,
    typer.Option(
        "--daisen",
        metavar="FILE",
        help="Also export the built-in model's record of waits as SQLite, for the viewer Daisen.",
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
    """Write the HTML report of a plan or of a study."""
    from gcl_sampler.workflows.report import write_report

    page = write_report(plan, output, results=results, truth=truth, seeds=seeds, daisen=daisen)
    if json:
        print_json({"report": str(page), "daisen": daisen and str(daisen)})
    else:
        print(printable(f"The report is in {page}."))
        if daisen:
            print(printable(f"The milestones are in {daisen}."))
