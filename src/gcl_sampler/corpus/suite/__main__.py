"""`python -m gcl_sampler.corpus.suite`, which suite/dvc.yaml and `make suite-truth` run."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.corpus.suite.catalogue import read_cases
from gcl_sampler.corpus.suite.manifest import read_suite_manifest
from gcl_sampler.corpus.suite.simulating import make_truth
from gcl_sampler.corpus.suite.tracing import make_traces
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

ProgramNames = Annotated[list[str] | None, typer.Argument(help="Default: all.")]
Root = Annotated[Path, typer.Option("--suite", help="The suite's directory.")]


@app.command()
def trace(
    programs: ProgramNames = None,
    design: Annotated[str, typer.Option(help="The design to trace them for.")] = "turing",
    root: Root = Path("suite"),
) -> None:
    """Trace programs into the suite's traces/, and check the traces against the manifest."""
    entries = read_suite_manifest(root)
    for case in read_cases(root, programs or (), design):
        make_traces(case, entries.get(case.name))


@app.command()
def truth(
    binary: Annotated[Path, typer.Option(help="accel-sim.out, in the source tree that it was built in.")],
    programs: ProgramNames = None,
    root: Root = Path("suite"),
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")] = None,
) -> None:
    """Simulate all the launches of programs on each of their designs, and record that in the manifest."""
    make_truth(root, binary, programs or (), jobs)


if __name__ == "__main__":
    try:
        app()
    except GclError as error:
        notice(f"error: {error}")
        sys.exit(error.exit_status)
