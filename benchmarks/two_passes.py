"""The tracer's two passes against whole traces, on the emulated corpus: accuracy and disk space.

python -m benchmarks two_passes ACCEL_SIM [PROGRAM...]
"""

import argparse
import lzma
import tempfile
from pathlib import Path

from benchmarks.tables import ROOT, publish_table
from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans import Results
from gcl_sampler.support.console import notice
from gcl_sampler.support.defaults import TARGET_ERROR_PERCENT
from gcl_sampler.traces import open_workload
from gcl_sampler.tracing.emulated import Emulation
from gcl_sampler.tracing.settings import TraceScope
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from gcl_sampler.workflows.trace import first_pass, second_pass
from gcl_sampler.workflows.truth import score_method

VALIDATION = ("kmeans", "fft", "lu", "cg", "transformer")
SEEDS = 10
COLUMNS = ["Program", "Whole traces", "First pass", "End to end", "Whole MB", "Two passes' MB"]
CAPTION = f"""Plans from whole traces and from a first pass, on emulated Turing programs: error, speedup and
coverage against Accel-Sim's truth, over {SEEDS} seeds. "End to end" is the error of one plan's second pass on
Accel-Sim. Sizes are of text; these small grids save little, and hardly test the estimated footprint that
large launches get."""


def text_megabytes(*directories: Path) -> str:
    files = (path for directory in directories for path in directory.glob("*.xz"))
    return f"{sum(len(lzma.decompress(path.read_bytes())) for path in files) / 1e6:.0f}"


def measure(program: str, accel_sim: Path, work: Path) -> list[str]:
    command, machine = [str(ROOT / f"tracer/workloads/{program}.py")], Emulation(PRESETS["turing"])
    truth = Results.load(ROOT / f"data/turing/{program}.truth.csv")
    whole, first, second, plan = (work / name for name in ("whole", "first", "second", "plan"))
    row = [program]
    for traces in (whole, first):
        first_pass(command, traces, machine, TraceScope(whole=traces == whole))
        table = analyse(open_workload(traces), jobs=1)
        score = score_method(table, truth, "gcl", SEEDS, TARGET_ERROR_PERCENT)
        row.append(f"{score.error_percent:.2f}%, {score.speedup:.0f}×, {score.coverage:.0%}")

    second_pass(command, second, machine, sample(first, plan, jobs=1))
    simulate(plan, simulator="accel-sim", binary=accel_sim, launch_latency=0, traces=second, jobs=1)
    error = estimate(plan)["cycles"].estimate / truth.counters["cycles"].sum() - 1
    return [*row, f"{error:+.2%}", text_megabytes(whole), text_megabytes(first, second)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("accel_sim", type=Path)
    parser.add_argument("programs", nargs="*", default=VALIDATION)
    arguments = parser.parse_args()
    rows = []
    for program in arguments.programs:
        notice(f"Measuring {program}.")
        with tempfile.TemporaryDirectory() as work:
            rows.append(measure(program, arguments.accel_sim, Path(work)))
    publish_table("two_passes", CAPTION, COLUMNS, rows)


if __name__ == "__main__":
    main()
