"""The emulator's rate, writing whole traces, as a multiple of Accel-Sim's.

    python -m benchmarks emulator_speed ACCEL_SIM [KERNEL...]

The emulator's CPU time is that of the whole `trace` command: Python's start, nvcc, disassembly, execution and
compression. Accel-Sim runs a shorter launch of the same kernel on its Turing config, with no launch latency,
and the time of its start is taken off. This file is also the driver that is traced.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import measure
from benchmarks.tables import publish_table
from gcl_sampler.corpus.suite.simulating import children_cpu_s
from gcl_sampler.corpus.truth import TruthSimulator
from gcl_sampler.emulator import EmulatedDevice
from gcl_sampler.emulator.driver import TraceDirectory
from gcl_sampler.gpu import PRESETS

WORDS = 1 << 22
THREADS = 256
GPU = PRESETS["turing"]
# The length that Accel-Sim runs, and the emulator's longer one: a number of blocks, or of a loop's passes.
LENGTHS = {"stream": (1200, 400_000), "tiles": (120, 24_000), "loops": (48, 12_000), "gather": (480, 160_000)}
CAPTION = """Warp instructions per CPU-second, for the whole `trace --emulate` command and for Accel-Sim on a
shorter launch of the same kernel. Whole programs gain less, since they also compile and run host code, and
divergent records are slow to write."""


def main(device: EmulatedDevice, kernel: str, length: str, report: str) -> None:
    device.load(Path(__file__).with_name("emulator_kernels.cu"))
    launch(device, kernel, int(length))
    Path(report).write_text(str(device.warp_instructions))


def launch(device: EmulatedDevice, kernel: str, length: int, blocks: int | None = None) -> None:
    random = np.random.default_rng(0)
    data = device.to_device(random.random(WORDS, np.float32))
    places = device.to_device(random.integers(WORDS, size=WORDS, dtype=np.uint32))
    blocks = blocks or (GPU.sm_count if kernel == "loops" else length)
    device.launch(kernel, blocks, THREADS, data, places, device.allocate(WORDS, np.float32), length)


def trace(kernel: str, length: int) -> tuple[int, float]:
    """The launch's warp instructions, and the CPU seconds of tracing it."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report")
        command = [sys.executable, "-m", "gcl_sampler", "trace", "--emulate", "-o", Path(scratch, "traces")]
        usage = measure(
            [*command, "--", __file__, kernel, length, report], PYTHONPATH=Path(__file__).parents[1]
        )
        return int(report.read_text()), usage.cpu_s


class KernelsOnly(TraceDirectory):
    def copied(self, address: int, size: int) -> None:
        """Accel-Sim would spend time on listed copies."""


def simulate(binary: Path, kernel: str, length: int, blocks: int | None = None) -> tuple[int, float]:
    """The launch's warp instructions, and Accel-Sim's CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        sink = KernelsOnly(scratch)
        device = EmulatedDevice(GPU, sink)
        device.load(Path(__file__).with_name("emulator_kernels.cu"))
        launch(device, kernel, length, blocks)
        sink.finish()
        (scratch / "changes.config").write_text("-gpgpu_kernel_launch_latency 0\n")
        simulator = TruthSimulator.open(binary, GPU.name, scratch / "changes.config")
        before = children_cpu_s()
        simulator.simulate(scratch, scratch / "truth.csv")
        return device.warp_instructions, children_cpu_s() - before


def compare(binary: Path, kernels: list[str]) -> None:
    _, start_s = simulate(binary, "stream", 1, blocks=1)
    rows = []
    for kernel in kernels:
        simulated_length, length = LENGTHS[kernel]
        simulated, simulator_s = simulate(binary, kernel, simulated_length)
        count, emulator_s = trace(kernel, length)
        rate, simulator_rate = count / emulator_s, simulated / (simulator_s - start_s)
        rates = f"{rate / 1e6:.2f} M", f"{simulator_rate / 1e3:.1f} K", f"{rate / simulator_rate:.0f}×"
        rows.append([kernel, f"{count / 1e6:.1f} M", *rates])
    publish_table("emulator_speed", CAPTION, ["Kernel", "Length", "Emulator", "Accel-Sim", "Ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("accel_sim", type=Path)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"of {', '.join(LENGTHS)}")
    options = parser.parse_args()
    compare(options.accel_sim, options.kernels or list(LENGTHS))
