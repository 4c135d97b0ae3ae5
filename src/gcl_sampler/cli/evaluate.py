from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import print_scores
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice, print_json

Truth = Annotated[
    Path,
    typer.Option(
        "--truth", metavar="FILE", help="Every launch's result: a CSV, a full Accel-Sim log or a profile."
    ),
]
Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="Where the table and the plot go.")
]
Methods = Annotated[
    list[str] | None, typer.Option("--method", help="A method to score; repeat it. Default: all.")
]
Seeds = Annotated[int, typer.Option("--seeds", min=1, max=10_000, help="How many seeds to average over.")]


def command(
    traces: options.Traces,
    truth: Truth,
    output: Output = Path("evaluation"),
    methods: Methods = None,
    seeds: Seeds = defaults.EVALUATION_SEEDS,
    encoder: options.Encoder = None,
    gpu: options.Gpu = None,
    target_error: options.TargetError = defaults.TARGET_ERROR_PERCENT,
    profile: options.Profile = None,
    skip_damaged: options.SkipDamaged = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Score every sampling method against the truth, and plot error against speedup."""
    from gcl_sampler.sampling import METHODS
    from gcl_sampler.workflows.evaluate import PLOT_FILE, evaluate, score_rows

    scores = evaluate(
        traces,
        truth,
        output,
        methods=methods or METHODS,
        seeds=seeds,
        encoder=encoder,
        gpu=gpu,
        target_error=target_error,
        profile=profile,
        skip_damaged=skip_damaged,
        jobs=jobs,
    )
    if json:
        print_json({"seeds": seeds, "methods": score_rows(scores)})
    else:
        print_scores(scores)
    notice(f"The plot is in {output / PLOT_FILE}.")
