"""Make recorded/ again from the real simulators: `python -m tests.simulation.record ACCEL_SIM HYFISS`."""

import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

from gcl_sampler.simulation.accel_sim.adapter import CONFIG, LOG
from gcl_sampler.simulation.hyfiss.adapter import REPORT
from gcl_sampler.traces import open_workload, write_grouped
from tests.simulation.test_contract import make_job, open_real
from tests.simulation.workloads import RECORDED

CORPUS_PROGRAM = Path(__file__).parents[2] / "data" / "turing" / "gaussian.tar.xz"
CORPUS_LAUNCHES = 4


def keep(name, output):
    """All but the simulator's description of its options."""
    lines = output.splitlines(keepends=True)
    kept = (line for line in lines if " # " not in line)
    (RECORDED / f"{name}.xz").write_bytes(lzma.compress("".join(kept).encode()))


def main(accel_sim, hyfiss):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        for name, primed in (("cold.log", False), ("primed.log", True)):
            job = make_job(home / name, primed)
            open_real("accel-sim", accel_sim).run(job)
            keep(name, (job.output / LOG).read_text())

        workload, names = open_workload(CORPUS_PROGRAM), []
        for number in range(1, CORPUS_LAUNCHES + 1):
            names.append(f"kernel-{number}.traceg")
            write_grouped(workload.launch(number), home / names[-1])
        (home / "kernelslist.g").write_text("".join(f"{name}\n" for name in names))
        command = [accel_sim, "-trace", "./kernelslist.g", "-config", job.output / CONFIG]
        keep("gaussian.log", subprocess.run(command, cwd=home, capture_output=True, text=True).stdout)

        job = make_job(home / "hyfiss", primed=False)
        open_real("hyfiss", hyfiss).run(job)
        keep(REPORT, (job.output / REPORT).read_text())


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
