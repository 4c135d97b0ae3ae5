"""`python -m gcl_sampler.corpus`, which `make corpus` runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.corpus.bundle import make_bundle
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError


def main(
    drivers: Annotated[list[Path], typer.Argument(help="The programs' Python drivers.")],
    binary: Annotated[Path, typer.Option(help="accel-sim.out, in the source tree that it was built in.")],
    data: Annotated[Path, typer.Option(help="The bundle's directory.")] = Path("data"),
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")] = None,
) -> None:
    """Emulate programs for every generation, simulate all their launches, and bundle traces and truth."""
    try:
        make_bundle(drivers, data, binary, jobs)
    except GclError as error:
        notice(f"error: {error}")
        sys.exit(error.exit_status)


if __name__ == "__main__":
    typer.run(main)
