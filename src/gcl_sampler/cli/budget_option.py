"""The `--budget` of `sample`, `run` and `study`."""

from typing import Annotated

import typer

BudgetOption = Annotated[
    str | None,
    typer.Option(
        "--budget",
        metavar="TIME|PERCENT",
        help="Spend this much for the narrowest interval, in place of --target-error: "
        "CPU time, such as 90s, 30min or 2h, or a share of the full run's cycles, such as 5%.",
    ),
]
