"""The tracer's two passes against whole traces, on the emulated corpus: accuracy and disk space.

    python -m benchmarks.two_passes WORK [--accel-sim BINARY] [--gpu turing] [PROGRAM...]

WORK keeps the whole traces and the first passes, so that a second run need not emulate them again.
"""

import argparse
import lzma
import shutil
from pathlib import Path
from statistics import fmean, geometric_mean

from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans import Results
from gcl_sampler.sampling import mean_score
from gcl_sampler.support.console import notice, print_table
from gcl_sampler.traces import open_workload
from gcl_sampler.tracing.emulated import Emulation
from gcl_sampler.tracing.settings import TraceScope
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from gcl_sampler.workflows.trace import first_pass, second_pass
from gcl_sampler.workflows.truth import score_method

ROOT = Path(__file__).parents[1]
DRIVERS = ROOT / "tracer/workloads"
# A plan's error is mostly fixed by its clusters, so other targets vary it more than other seeds do.
TARGET_ERRORS = (0.8, 0.95, 1.1, 1.25, 1.4)
SEEDS = 4


def megabytes(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.iterdir()) / 1e6


def text_megabytes(directory: Path) -> float:
    return sum(len(lzma.decompress(path.read_bytes())) for path in directory.glob("*.xz")) / 1e6


def measure(program: str, gpu: str, work: Path, accel_sim: Path | None) -> dict[str, float]:
    command, machine = [str(DRIVERS / f"{program}.py")], Emulation(PRESETS[gpu])
    truth = Results.load(ROOT / "data" / gpu / f"{program}.truth.csv")
    whole, first, second, plan = (work / name for name in ("whole", "first", "second", "plan"))
    row = {}
    for traces in (whole, first):
        if not traces.exists():
            first_pass(command, traces, machine, TraceScope(whole=traces == whole))
        table = analyse(open_workload(traces), jobs=1)
        score = mean_score([score_method(table, truth, "gcl", SEEDS, target) for target in TARGET_ERRORS])
        row[f"{traces.name} error %"] = score.error_percent
        row[f"{traces.name} speedup"] = score.speedup
        row[f"{traces.name} covered %"] = 100 * score.coverage

    shutil.rmtree(second, ignore_errors=True)
    second_pass(command, second, machine, sample(first, plan, jobs=1))
    row |= {f"{traces.name} MB": megabytes(traces) for traces in (whole, first, second)}
    row["whole text MB"] = text_megabytes(whole)
    row["passes' text MB"] = text_megabytes(first) + text_megabytes(second)
    if accel_sim:
        simulate(plan, simulator="accel-sim", binary=accel_sim, launch_latency=0, traces=second, jobs=1)
        true_cycles = truth.counters["cycles"].sum()
        row["primed error %"] = abs(estimate(plan)["cycles"].estimate / true_cycles - 1) * 100
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("programs", nargs="*", default=sorted(path.stem for path in DRIVERS.glob("*.py")))
    parser.add_argument("--gpu", choices=("turing", "ampere", "ada"), default="turing")
    parser.add_argument("--accel-sim", type=Path, help="simulate each second pass with this binary")
    arguments = parser.parse_intermixed_args()

    rows = {}
    for program in arguments.programs:
        notice(f"Measuring {program}.")
        work = arguments.work / arguments.gpu / program
        rows[program] = measure(program, arguments.gpu, work, arguments.accel_sim)
    columns = {name: [row[name] for row in rows.values()] for name in rows[arguments.programs[0]]}
    summaries = {"%": fmean, "speedup": geometric_mean, "MB": sum}
    rows["all"] = {name: summaries[name.split()[-1]](values) for name, values in columns.items()}
    print_table(
        ["program", *columns],
        ([name, *(f"{value:.2f}" for value in row.values())] for name, row in rows.items()),
    )


if __name__ == "__main__":
    main()
