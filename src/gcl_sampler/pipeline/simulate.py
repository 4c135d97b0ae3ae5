"""Stage: simulate each plan's samples, and estimate its workload's cycles."""

from dataclasses import asdict

from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.plans import PlanDirectory
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.support.console import notice, print_table
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.simulate import simulate


def run(params: Params, outputs: Outputs) -> None:
    estimates, simulator = {}, params.simulator
    for name in params.workloads:
        notice(f"Simulating {name}.")
        directory = outputs.simulated / name
        planned, plan = PlanDirectory.open(outputs.plans / name)
        PlanDirectory(directory).save_plan(plan, planned.table(plan))
        simulate(
            directory,
            simulator=simulator.name,
            configs=simulator.configs,
            launch_latency=simulator.launch_latency,
        )
        estimates[name] = estimate(directory)
    cycles = {name: asdict(one[CYCLES]) for name, one in estimates.items()}
    outputs.write_metrics("simulate", {CYCLES: cycles})
    rows = (
        [name, *("-" if own[key] is None else f"{own[key]:,.0f}" for key in ("estimate", "low", "high"))]
        for name, own in cycles.items()
    )
    print_table(["program", "cycles", "low", "high"], rows)
    for note in dict.fromkeys(note for one in estimates.values() for note in one.notes):
        print(note)
