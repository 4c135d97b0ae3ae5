"""Run microbenchmarks on Accel-Sim and on the built-in model, side by side.

Each isolates one latency or one bandwidth, so a difference points to one part of the model.

    python -m benchmarks timing_model_calibration ACCEL_SIM GPGPUSIM_CONFIG TRACE_CONFIG
"""

import argparse
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.tables import publish_table
from gcl_sampler.gpu.machine import machine_from_configs
from gcl_sampler.simulation.accel_sim.log import read_log
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.support.files import atomic_directory, cache_directory, file_digest, text_digest
from gcl_sampler.traces import write_trace
from tests.simulation.builtin import kernels
from tests.simulation.builtin.kernels import BARRIER, BASE, LINE, Kernel, Step, compute, kernel, load, store

REGION = 1 << 24
# The stock configs leave the sixth integer latency uninitialised, which only slows Accel-Sim down.
OVERRIDES = "-gpgpu_kernel_launch_latency 0 -ptx_opcode_latency_int 4,4,4,4,21,6"


def latencies() -> Iterator[tuple[str, Kernel]]:
    def one_warp(steps: list[Step]) -> Kernel:
        return kernel(lambda block, warp: steps)

    def chase(stride: int, lanes: int = 1, opcode: str = "LDG.E") -> Kernel:
        return one_warp([load(1, BASE + hop * stride, lanes=lanes, opcode=opcode) for hop in range(10)])

    yield "exit only", one_warp([])
    for opcode in ("IMAD", "FFMA", "MUFU.RCP", "DFMA"):
        yield f"chain of {opcode}", one_warp([compute(opcode, 1, 1)] * 20)
    yield "independent IMADs", one_warp([compute("IMAD", 2 + n % 8, 1) for n in range(64)])
    yield "chain of shared loads", chase(0, opcode="LDS")
    yield "chain of DRAM loads, one row", chase(32)
    yield "chain of L2 hits", chase(32)
    yield "chain of L1 hits", chase(0)
    yield "chain of DRAM loads, new rows", chase(1 << 20)
    yield "chain of whole-line L2 hits", chase(0, lanes=32, opcode="LDG.E.STRONG.GPU")
    yield "one store", one_warp([store(2, BASE)])
    yield "barriers", kernel(lambda block, warp: [BARRIER] * 20, warps=8)
    yield "waves of one block", kernel(lambda block, warp: [], blocks=460, shared_bytes=60_000)


def bandwidths() -> Iterator[tuple[str, Kernel]]:
    def grid(step, count: int = 8, blocks: int = 120) -> Kernel:
        """Warp w's nth step is `step(n, line)`, where the lines of a round are consecutive."""
        return kernel(lambda b, w: [step(n, (n * blocks + b) * 8 + w) for n in range(count)], blocks, warps=8)

    def gather(n: int, line: int) -> Step:
        draw = random.Random(line)
        addresses = [BASE + 3 * REGION + 32 * draw.randrange(1 << 21) for _ in range(16)]
        return load(2 + n, 0)._replace(addresses=addresses)

    yield "multiply-adds", kernels.compute_bound()
    yield "barrier-bound", kernels.barrier_bound()
    yield "bank conflicts", grid(lambda n, _: load(2 + n, 0, stride=32, opcode="LDS"), blocks=4)
    yield "L1 stream", grid(lambda n, _: load(2 + n % 8, BASE), count=64, blocks=2)
    yield "DRAM stream", grid(lambda n, line: load(2 + n, BASE + REGION + line * LINE))
    yield "L2 stream", grid(lambda n, line: load(2 + n, BASE + REGION + line * LINE))
    yield "L2 stream to one SM", grid(lambda n, line: load(2 + n % 8, BASE + REGION + line * LINE), 32, 1)
    yield (
        "L2, all SMs the same lines",
        grid(lambda n, line: load(2 + n, BASE + REGION + (n * 8 + line % 8) * LINE)),
    )
    yield (
        "DRAM, all SMs the same lines",
        grid(lambda n, line: load(2 + n, BASE + 9 * REGION + (n * 8 + line % 8) * LINE)),
    )
    yield "store stream", grid(lambda n, line: store(2, BASE + 2 * REGION + line * LINE))
    yield "DRAM gather", grid(gather, count=2)
    yield "atomics on one word", grid(lambda n, _: store(2, BASE, stride=0, opcode="RED.E.ADD"), 1, blocks=8)


def run_accel_sim(binary: Path, configs: list[Path], directory: Path) -> None:
    """Simulate the directory's kernelslist.g, and leave the output there as `log`."""
    options = [part for config in configs for part in ("-config", config.resolve())]
    command = [binary.resolve(), "-trace", "./kernelslist.g", *options, *OVERRIDES.split()]
    with (directory / "log").open("w") as log:
        subprocess.run(command, cwd=directory, stdout=log, check=True)


def accel_sim_cycles(binary: Path, configs: list[Path], launches: list[Kernel]) -> list[float]:
    """The launches in order in one process. The log is cached."""
    traces = [
        (k.header, k.records.instructions, k.records.instruction.tobytes(), k.records.addresses.tobytes())
        for k in launches
    ]
    run = cache_directory("timing-calibration") / text_digest(*map(file_digest, [binary, *configs]), *traces)
    if not run.exists():
        with atomic_directory(run) as directory:
            names = [f"kernel-{number}.traceg" for number in range(1, len(launches) + 1)]
            for name, launch in zip(names, launches, strict=True):
                write_trace(directory / name, launch.header, [launch.records])
            (directory / "kernelslist.g").write_text("".join(f"{name}\n" for name in names))
            run_accel_sim(binary, configs, directory)
    return [launch.outcome.counters["cycles"] for launch in read_log(run / "log").launches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("configs", type=Path, nargs="+")
    arguments = parser.parse_args()
    print(f"{'microbenchmark':32}{'Accel-Sim':>10}{'model':>8}{'error':>8}")
    errors = {}
    for suite in (latencies, bandwidths):
        names, launches = zip(*suite(), strict=True)
        truth = accel_sim_cycles(arguments.binary, arguments.configs, list(launches))
        model = TimingModel(machine_from_configs(arguments.configs, launch_latency=0))
        for name, launch, expected in zip(names, launches, truth, strict=True):
            cycles = model.run(launch.header, [launch.records]).counters["cycles"]
            print(f"{name:32}{expected:10.0f}{cycles:8.0f}{cycles / expected - 1:+8.1%}")
            errors[name] = cycles / expected - 1
    worst = max(errors, key=lambda name: abs(errors[name]))
    exact, close = (sum(abs(error) <= bound for error in errors.values()) for bound in (0, 0.04))
    publish_table(
        "timing_model_microbenchmarks",
        "Generated traces that each isolate one latency or bandwidth, on the built-in model and Accel-Sim.",
        ["Microbenchmarks", "With equal cycles", "Within 4%", "Worst"],
        [[len(errors), exact, close, f"{errors[worst]:+.0%} ({worst})"]],
        text_columns=0,
    )


if __name__ == "__main__":
    main()
