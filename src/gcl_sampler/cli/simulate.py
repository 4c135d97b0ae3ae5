from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import (
    print_simulation,
    simulation_notes,
    simulation_summary,
    speedup_sentence,
)
from gcl_sampler.cli.simulation_options import with_simulation_options
from gcl_sampler.support.console import print_json, printable

if TYPE_CHECKING:
    from gcl_sampler.workflows.simulate import Simulation

SampleTraces = Annotated[
    list[Path] | None,
    typer.Option(
        "--traces",
        metavar="TRACES",
        help="The samples' traces, recorded with the plan's tracer settings or `trace --plan`, "
        "or the plan's own if they moved. Repeat for more.",
    ),
]


@with_simulation_options
def command(
    plan: options.PlanDirectory,
    traces: SampleTraces = None,
    json: options.Json = False,
    **simulation_options: Any,
) -> None:
    """Simulate a plan's samples, into PLAN/results.csv."""
    from gcl_sampler.workflows.simulate import SweepError, simulate

    try:
        _show(simulate(plan, traces=traces, **simulation_options), json)
    except SweepError as error:
        _show(error.finished, json)
        raise


def _show(simulation: "Simulation", json: bool) -> None:
    if json:
        print_json(simulation_summary(simulation))
        return
    print_simulation(simulation)
    print(speedup_sentence(simulation.baseline.speedup, counts_primers=True))
    for note in simulation_notes(simulation):
        print(printable(note))
