"""Time Accel-Sim and the built-in model on the same launches, as CPU time with trace reading included.

    python -m benchmarks.timing_model_speed ACCEL_SIM TRACES... --config GPGPUSIM_CONFIG --config TRACE_CONFIG

Both run a plain copy of each workload's first launches, in order in one process. Start-up is left out of
both: Accel-Sim's is measured on an empty launch, and Python is already running.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.timing_model_calibration import run_accel_sim
from gcl_sampler.simulation.builtin import open_builtin, run_workload
from gcl_sampler.traces import open_workload, write_grouped, write_trace
from tests.simulation.builtin.kernels import kernel


def accel_sim_seconds(binary: Path, configs: list[Path], directory: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run_accel_sim(binary, configs, directory)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def start_up_seconds(binary: Path, configs: list[Path]) -> float:
    empty = kernel(lambda block, warp: [])
    with tempfile.TemporaryDirectory() as scratch:
        write_trace(Path(scratch, "kernel-1.traceg"), empty.header, [empty.records])
        Path(scratch, "kernelslist.g").write_text("kernel-1.traceg\n")
        return accel_sim_seconds(binary, configs, Path(scratch))


def copy_first_launches(traces: Path, count: int, directory: Path) -> None:
    workload = open_workload(traces)
    names = [f"kernel-{number}.traceg" for number in range(1, min(count, len(workload)) + 1)]
    for number, name in enumerate(names, 1):
        write_grouped(workload.launch(number), directory / name)
    (directory / "kernelslist.g").write_text("".join(f"{name}\n" for name in names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("traces", type=Path, nargs="+")
    parser.add_argument("--config", type=Path, action="append", required=True)
    parser.add_argument("--launches", type=int, default=40)
    arguments = parser.parse_args()
    machine = open_builtin(None, arguments.config, launch_latency=0).machine
    start_up = start_up_seconds(arguments.binary, arguments.config)
    print(f"{'workload':20}{'warp instructions':>18}{'Accel-Sim s':>13}{'model s':>9}{'ratio':>7}")
    for traces in arguments.traces:
        with tempfile.TemporaryDirectory() as scratch:
            copy_first_launches(traces, arguments.launches, Path(scratch))
            theirs = accel_sim_seconds(arguments.binary, arguments.config, Path(scratch)) - start_up
            start = time.process_time()
            results = run_workload(open_workload(scratch), machine)
            instructions = sum(counters["warp_instructions"] for _, counters in results)
            ours = time.process_time() - start
        print(f"{traces.name:20}{instructions:18,}{theirs:13.2f}{ours:9.3f}{theirs / ours:7.0f}", flush=True)


if __name__ == "__main__":
    main()
