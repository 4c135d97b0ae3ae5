from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli import simulation_options as shared
from gcl_sampler.support.console import print_json, printable

SampleTraces = Annotated[
    Path | None,
    typer.Option("--traces", metavar="TRACES", help="The plan's traces if they moved, or `trace --plan`'s."),
]


def command(
    plan: options.PlanDirectory,
    simulator: shared.Simulator = None,
    binary: shared.Binary = None,
    configs: shared.Configs = None,
    gpu: options.Gpu = None,
    sweeps: shared.Sweeps = None,
    launch_latency: shared.LaunchLatency = None,
    prime: shared.Prime = True,
    counters: shared.Counters = None,
    milestones: shared.Milestones = None,
    shrink: shared.Shrink = False,
    timeout: shared.Timeout = None,
    traces: SampleTraces = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Simulate a plan's samples, into PLAN/results.csv."""
    from gcl_sampler.workflows.simulate import simulate

    simulation = simulate(
        plan,
        simulator=simulator,
        binary=binary,
        configs=configs or (),
        gpu=gpu,
        sweeps=shared.parse_sweeps(sweeps),
        launch_latency=launch_latency,
        prime=prime,
        counters=counters or (),
        milestones=milestones,
        shrink=shrink,
        timeout=timeout,
        traces=traces,
        jobs=jobs,
        scheduler=scheduler,
    )
    if json:
        print_json(shared.simulation_summary(simulation))
        return
    shared.print_simulation(simulation)
    for note in shared.notes(simulation):
        print(printable(note))
