"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gcl_sampler.support.outputs import output_path


def output_option(metavar: str, help: str) -> Any:
    """The `-o` of a command. It is parsed here because a `Path` no longer shows that its text was empty."""
    return typer.Option("--output", "-o", metavar=metavar, help=help, parser=output_path)


Traces = Annotated[
    Path, typer.Argument(metavar="TRACES", help="A trace directory, a kernel list, or a tar archive of one.")
]
PlanDirectory = Annotated[Path, typer.Argument(metavar="PLAN", help="The directory that `sample` wrote.")]
PlanOutput = Annotated[Path, output_option("PLAN", "The directory to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Cores to use. Default: all.")]
SkipDamaged = Annotated[
    bool, typer.Option("--skip-damaged", help="Leave out damaged or missing launches instead of stopping.")
]
Encoder = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        metavar="PATH|models:/…",
        help="An ONNX file or a registered model. Default: the released one.",
    ),
]
Method = Annotated[
    str,
    typer.Option("--method", help="gcl, gcl-paper, or a rival: pka, sieve, stem-root, bbv, exact, random."),
]
Gpu = Annotated[
    str | None,
    typer.Option(
        "--gpu",
        metavar="PRESET|CONFIG",
        help="pascal, volta, turing, ampere, ada, hopper, or a gpgpusim.config. Default: as traced.",
    ),
]
TargetError = Annotated[
    float,
    typer.Option(
        "--target-error", metavar="PERCENT", help="The half-width to aim for in the cycles' 95% interval."
    ),
]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="Seeds the choice of samples.")]
Profile = Annotated[
    Path | None,
    typer.Option(
        "--profile", metavar="FILE", help="Measured times for pka and stem-root: a profile or results."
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
