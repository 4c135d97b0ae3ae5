"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gcl_sampler.support.outputs import output_path

METHOD_NAMES = "gcl, gcl-paper, pka, sieve, stem-root, bbv, exact or random"


def output_option(metavar: str, help: str) -> Any:
    """The `-o` of a command. Its own parser refuses "", which `Path` would turn into "."."""
    return typer.Option("--output", "-o", metavar=metavar, help=help, parser=output_path)


Traces = Annotated[
    Path, typer.Argument(metavar="TRACES", help="A trace directory, a tar archive of one, or a kernel list.")
]
PlanDirectory = Annotated[Path, typer.Argument(metavar="PLAN", help="The directory that `sample` wrote.")]
PlanOutput = Annotated[Path, output_option("PLAN", "The directory to write the plan into.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        help="How many workers to run at once. Default: one for each core.",
    ),
]
SkipDamaged = Annotated[
    bool, typer.Option("--skip-damaged", help="Leave out damaged or missing launches instead of stopping.")
]
Encoder = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        metavar="PATH|models:/…",
        help="An ONNX file or a registered model. Default: the encoder that comes with the package.",
    ),
]
Method = Annotated[
    str,
    typer.Option("--method", metavar="NAME", help=f"How to choose samples: {METHOD_NAMES}."),
]
Gpu = Annotated[
    str | None,
    typer.Option(
        "--gpu",
        metavar="PRESET|CONFIG",
        help="The GPU to simulate: pascal, volta, turing, ampere, ada, hopper, or a gpgpusim.config. "
        "Default: the plan's, or else the traces' generation.",
    ),
]
TargetError = Annotated[
    float,
    typer.Option(
        "--target-error", metavar="PERCENT", help="Aim for a 95% interval of ±PERCENT on the total cycles."
    ),
]
Seed = Annotated[
    int,
    typer.Option(
        "--seed", metavar="N", min=0, max=2**32 - 1, help="The seed for the random choice of samples."
    ),
]
Profile = Annotated[
    Path | None,
    typer.Option(
        "--profile",
        metavar="FILE",
        help="The measured times that pka and stem-root need: a profile or a results file.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="WHERE",
        help="Where jobs run: local (default), dask, slurm, or a Dask scheduler's address or file.",
    ),
]
