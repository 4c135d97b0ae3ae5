"""Time `gcl-sampler run` with Accel-Sim and an empty cache, against one Accel-Sim run of every launch.

    python -m benchmarks.simulation_wall_clock ACCEL_SIM TRACES [--gpu PRESET] [--full-seconds S]

The full run uses one core, and is timed in CPU seconds. `--full-seconds` spares it, if it is known.
`run` is timed both in CPU seconds, children included, and by the clock, which needs an idle machine.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.full_runs import full_run, repaired_copy
from gcl_sampler.simulation.accel_sim.adapter import CONFIG
from gcl_sampler.support.threads import available_cores


def cpu_seconds(start_children: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start_children()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("accel_sim", type=Path)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--gpu", default="turing")
    parser.add_argument("--full-seconds", type=float)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        command = [sys.executable, "-m", "gcl_sampler", "run", arguments.traces, "-o", home / "plan"]
        command += ["--binary", arguments.accel_sim, "--gpu", arguments.gpu, "--launch-latency=0"]
        environment = {**os.environ, "XDG_CACHE_HOME": str(home / "cache")}
        started = time.monotonic()
        ours = cpu_seconds(lambda: subprocess.run(command, env=environment, stdout=sys.stderr, check=True))
        elapsed = time.monotonic() - started
        if (full := arguments.full_seconds) is None:
            traces, config = (
                repaired_copy(arguments.traces, home / "all"),
                next(home.glob(f"plan/logs/*/{CONFIG}")),
            )
            full = cpu_seconds(lambda: full_run(arguments.accel_sim, traces, config))
    print(f"Full run: {full:,.0f} s")
    print(f"gcl-sampler run, CPU time: {ours:,.1f} s, {full / ours:.0f}×")
    print(
        f"gcl-sampler run, by the clock on {available_cores()} cores: {elapsed:,.1f} s, {full / elapsed:.0f}×"
    )


if __name__ == "__main__":
    main()
