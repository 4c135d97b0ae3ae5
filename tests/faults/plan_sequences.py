"""What the tests of command sequences on a plan's directory share."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.cli.program import run
from tests.simulation.workloads import StandIn, kernels
from tests.traces import synthetic

ROUNDS = 4
LAUNCHES = range(1, 3 * ROUNDS + 1)
# One sample of each of the three kernels stands for it exactly, so the right totals are known.
EXACT = ("--method", "exact", "--jobs", 1)
CYCLES = {launch: (300, 600, 1200)[launch % 3] for launch in LAUNCHES}
TOTAL = ROUNDS * (300 + 600 + 1200)


def files_under(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@dataclass
class Home:
    """A user's directory, with twelve launches of three kernels and a stand-in for Accel-Sim."""

    path: Path

    def __post_init__(self):
        self.traces = synthetic.write_workload(self.path / "app" / "traces", kernels(ROUNDS))
        self.plan = self.path / "p"
        self.stand_in = StandIn(self.path / "stand-in")
        self.stand_in.behave(cycles=CYCLES)

    def config(self, name, *lines):
        return write(self.path / f"{name}.config", "".join(f"{line}\n" for line in lines))

    def sample(self, *options, **expected):
        return run("sample", self.traces, "-o", self.plan, *EXACT, *options, **expected)

    def run(self, *options, **expected):
        return run("run", self.traces, "-o", self.plan, *EXACT, *options, **expected)

    def simulate(self, *options, **expected):
        return run("simulate", self.plan, "--jobs", 1, *options, **expected)

    def accel_sim(self, *options, **expected):
        return run("simulate", self.plan, *self.stand_in.arguments, *options, **expected)

    def estimate(self, *options):
        return run("estimate", self.plan, "--json", *options).json

    def samples(self):
        return [sample["launch"] for sample in json.loads((self.plan / "plan.json").read_text())["samples"]]
