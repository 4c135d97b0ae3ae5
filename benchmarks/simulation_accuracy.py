"""Measure plans end to end: simulate their samples with Accel-Sim, and compare the estimate with the truth.

    python -m benchmarks.simulation_accuracy ACCEL_SIM data/turing/*.tar.xz

`in place` scores the plan by its samples' cycles in the full run, as papers do. `primed` and `cold` simulate
each sample alone. `priming` and `no priming` are their distances from `in place`.
"""

import argparse
import tempfile
from pathlib import Path

from gcl_sampler.plans import LaunchTable, Plan, Results
from gcl_sampler.support.console import print_table
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.carry import carry
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample, write_plan
from gcl_sampler.workflows.simulate import simulate

COLUMNS = ("workload", "samples", "speedup", "in place", "primed", "priming", "cold", "no priming")


def percent(value: float, reference: float) -> str:
    return f"{value / reference - 1:+.2%}"


def make_plan(arguments: argparse.Namespace, traces: Path, directory: Path) -> Plan:
    if arguments.carry is None:
        return sample(traces, directory, gpu=arguments.gpu, seed=arguments.seed, jobs=arguments.jobs)
    origin = sample(arguments.carry / traces.name, directory, seed=arguments.seed, jobs=arguments.jobs)
    workload = open_workload(traces)
    table = analyse(workload, gpu=arguments.gpu, jobs=arguments.jobs)
    plan = carry(origin, LaunchTable.load(directory), table, traces)
    write_plan(plan, table, workload, directory)
    return plan


def measure(arguments: argparse.Namespace, traces: Path, truth: Path, plan: Path) -> list[str]:
    samples = make_plan(arguments, traces, plan).launches
    results = Results.load(truth)
    total = results.counters["cycles"].sum()
    in_place = estimate(plan, truth)["cycles"].estimate
    row = [str(len(samples)), f"{total / results.take(samples)['cycles'].sum():.1f}×"]
    row.append(percent(in_place, total))
    for prime in (True, False) if arguments.cold else (True,):
        cycles = simulate(
            plan, binary=arguments.accel_sim, launch_latency=0, prime=prime, jobs=arguments.jobs
        ).baseline.cycles
        row += [percent(cycles, total), percent(cycles, in_place)]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("accel_sim", type=Path)
    parser.add_argument("workloads", type=Path, nargs="+", metavar="TRACES")
    parser.add_argument(
        "--truth", help="a path in which {} stands for the workload's name; default: beside it"
    )
    parser.add_argument("--gpu", help="the preset whose stock config gave the truth")
    parser.add_argument("--cold", action="store_true", help="also simulate without priming")
    parser.add_argument("--carry", type=Path, metavar="DIR", help="plan on the traces of that name in DIR")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    rows = []
    for traces in arguments.workloads:
        name = traces.name.removesuffix(".tar.xz")
        truth = (arguments.truth or f"{traces.parent}/{{}}.truth.csv").replace("{}", name)
        with tempfile.TemporaryDirectory() as plan:
            rows.append([name, *measure(arguments, traces, Path(truth), Path(plan))])
    print_table(COLUMNS[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
