from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import times
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice, print_json, print_table

if TYPE_CHECKING:
    from gcl_sampler.sampling import Score

Truth = Annotated[
    Path,
    typer.Option(
        "--truth", metavar="FILE", help="Every launch's result: a CSV, a full Accel-Sim log or a profile."
    ),
]
Output = Annotated[
    Path, options.output_option("DIR", "The directory for evaluation.csv and evaluation.html.")
]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        metavar="NAME",
        help=f"A method to score: {options.METHOD_NAMES}. Repeat for more. Default: all.",
    ),
]
Seeds = Annotated[
    int, typer.Option("--seeds", metavar="N", min=1, max=10_000, help="How many seeds to average over.")
]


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
    """Score sampling methods against a full simulation, and plot error against speedup."""
    from gcl_sampler.sampling import METHODS
    from gcl_sampler.sampling.scoring import SPEEDUP_NOTE, partial_warning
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
    # Every method is scored on the same launches.
    first = next(iter(scores.values()))
    notes = [SPEEDUP_NOTE]
    if first.partial:
        notes.append(partial_warning(first.scored_launches, first.launch_count))
    if json:
        print_json({"seeds": seeds, "methods": score_rows(scores), "partial": first.partial, "notes": notes})
    else:
        _print_scores(scores)
        print(*notes, sep="\n")
    notice(f"The plot is in {output / PLOT_FILE}.")


def _print_scores(scores: Mapping[str, "Score"]) -> None:
    from gcl_sampler.sampling import METHODS

    rows = [
        [
            method + "*" * METHODS[method].needs_times,
            f"{one.error_percent:.2f}%",
            f"{one.worst_error_percent:.2f}%",
            times(one.speedup),
            f"{one.samples:,.0f}",
            "-" if one.half_width_percent is None else f"±{one.half_width_percent:.2f}%",
            "-" if one.coverage is None else f"{one.coverage:.0%}",
        ]
        for method, one in scores.items()
    ]
    print_table(["method", "error", "worst", "speedup", "samples", "interval", "held truth"], rows)
    if any(METHODS[method].needs_times for method in scores):
        print("* Looks at measured times when it chooses; the others do not.")
