"""Run the workload that ships with the package, so that a new installation can be tried without traces."""

from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.plans import Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.workflows.run import FinishedRun, run

_PACKAGE = Path(__file__).parents[1]
_PROGRAM = "transformer"


@dataclass(frozen=True)
class Demo:
    traces: Path
    finished: FinishedRun
    true_cycles: float  # Accel-Sim's, from a simulation of every launch


def demo(output: Path | str, *, jobs: int | None = None) -> Demo:
    """Sample the packaged workload, simulate its samples on the built-in model, and write its report."""
    # A wheel holds a copy of this program of the corpus, and a checkout has the corpus itself.
    packaged = _PACKAGE / "demo_workload"
    directory = packaged if packaged.is_dir() else _PACKAGE.parents[1] / "data/turing"
    traces, truth = directory / f"{_PROGRAM}.tar.xz", Results.load(directory / f"{_PROGRAM}.truth.csv")
    finished = run(traces, output, simulator="builtin", jobs=jobs)
    return Demo(traces, finished, float(truth.counters[CYCLES].sum()))
