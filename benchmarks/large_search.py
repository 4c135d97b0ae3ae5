"""An emulator driver: the corpus's breadth-first search on a graph large enough that little repeats."""

import runpy
from pathlib import Path

import numpy as np

PROGRAM = Path(__file__).parents[1] / "tracer/workloads/bfs.py"
VERTICES = 400_000


def main(device):
    bfs = runpy.run_path(str(PROGRAM))
    device.load(PROGRAM.with_suffix(".cu"))
    rng = np.random.default_rng(0)
    bfs["search"](device, rng, *bfs["friendships"](rng, VERTICES), searches=2)
