"""The corpus's particles, sized so that the busy ones fit the RTX 2060's L2 but not half of it."""

import runpy
from pathlib import Path

from gcl_sampler.emulator.device import Device

PROGRAM = Path(__file__).parents[2] / "tracer" / "workloads" / "particles.py"


def main(device: Device) -> None:
    particles = runpy.run_path(str(PROGRAM))["main"]
    particles.__globals__.update(COUNT=30720, RUNGS=(15360, 30720))
    particles(device)
