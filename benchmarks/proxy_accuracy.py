"""Simulate long kernels, their shortened traces and their compiled CUDA proxies on Accel-Sim.

    python -m benchmarks proxy_accuracy ACCEL_SIM DIRECTORY [--length N] [--only KERNEL]... [--configs N]

The emulator traces the originals and the proxies into DIRECTORY. Simulations are cached there by content.
"""

import argparse
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.proxy_kernels import launches
from benchmarks.tables import publish_table
from gcl_sampler.emulator import emulate
from gcl_sampler.gpu import PRESETS, read_config
from gcl_sampler.simulation.accel_sim.configs import start_up_fix, stock_configs
from gcl_sampler.simulation.accel_sim.log import read_log
from gcl_sampler.simulation.config_files import config_text
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.workflows.proxy import proxy

TURING = PRESETS["turing"]
# The RTX 2060 with few SMs, which small launches can fill. The other two trade SMs against memory channels.
CONFIGS = {
    "4 SMs, 2 channels": {"gpgpu_n_clusters": "4", "gpgpu_n_mem": "2"},
    "8 SMs, 1 channel": {"gpgpu_n_clusters": "8", "gpgpu_n_mem": "1"},
    "2 SMs, 4 channels": {"gpgpu_n_clusters": "2", "gpgpu_n_mem": "4"},
}
FORMS = ("trace", "CUDA")
CAPTION = """The two proxies of emulated kernels against the originals, in Accel-Sim on an RTX 2060 cut to 4
SMs and 2 memory channels: how many times fewer instructions they run, warm-up included, and the errors of
their IPC and of their scaled-back cycles. `proxy` was developed on these kernels. The `wide_` ones are long
by their grids, and the others by their loops."""


@dataclass(frozen=True)
class Simulated:
    """The cycles and IPC of a list's last launch, and the instructions of all, warm-up included."""

    cycles: float
    ipc: float
    warp_instructions: float


@dataclass(frozen=True)
class ProxiedKernel:
    """One kernel's results on each config, for the original and for each form of proxy."""

    kernel: str
    original: list[Simulated]
    proxies: dict[str, list[Simulated]]
    factors: dict[str, float]

    def reduction(self, form: str) -> float:
        return self.original[0].warp_instructions / self.proxies[form][0].warp_instructions

    def ipc_error(self, form: str) -> float:
        return self.proxies[form][0].ipc / self.original[0].ipc - 1

    def cycles_error(self, form: str) -> float:
        return self.proxies[form][0].cycles * self.factors[form] / self.original[0].cycles - 1


def ranking(results: list[Simulated]) -> str:
    """The configs' numbers, fastest first."""
    return "".join(str(n + 1) for n in sorted(range(len(results)), key=lambda n: results[n].cycles))


def write_configs(binary: Path, directory: Path) -> list[Path]:
    stock = read_config(stock_configs(binary, TURING)[0])
    stock |= start_up_fix(stock) | {"gpgpu_kernel_launch_latency": "0"}
    paths = [directory / f"{number}.config" for number in range(1, len(CONFIGS) + 1)]
    for path, changes in zip(paths, CONFIGS.values(), strict=True):
        path.write_text(config_text(stock | changes))
    return paths


def simulate(binary: Path, config: Path, traces: Path) -> Simulated:
    key = text_digest(*map(file_digest, [config, *sorted(traces.iterdir())]))
    log = config.with_name("logs") / f"{key}.log"
    if not log.exists():
        log.parent.mkdir(exist_ok=True)
        command = [binary, "-trace", traces / "kernelslist.g", "-config", config]
        log.write_bytes(subprocess.run(command, cwd=log.parent, capture_output=True, check=True).stdout)
    counters = [launch.outcome.counters for launch in read_log(log).launches]
    last = counters[-1]
    total = sum(each["warp_instructions"] for each in counters)
    return Simulated(last["cycles"], last["thread_instructions"] / last["cycles"], total)


def compare(kernel: str, length: int, binary: Path, configs: list[Path], directory: Path) -> ProxiedKernel:
    original, output, compiled = (
        directory / f"{kernel}-{length}" / name for name in ("original", "proxy", "compiled")
    )
    if not original.exists():
        emulate(Path(launches.__file__), original, TURING, [kernel, str(length)])
    made = proxy(original, output, gpu=configs[0])
    shutil.rmtree(compiled, ignore_errors=True)
    emulate(made.driver, compiled, TURING)
    results = {
        traces: [simulate(binary, config, traces) for config in configs]
        for traces in (original, made.trace.path, compiled)
    }
    return ProxiedKernel(
        kernel,
        results[original],
        {"trace": results[made.trace.path], "CUDA": results[compiled]},
        {"trace": made.trace.cycles_factor, "CUDA": made.cuda.factor},
    )


def report(kernels: list[ProxiedKernel]) -> None:
    columns, rows, means = ["Kernel"], [[one.kernel] for one in kernels], ["Mean absolute error"]
    for form in FORMS:
        columns += [f"{form}: {what}" for what in ("fewer", "IPC", "cycles")]
        errors = [(one.ipc_error(form), one.cycles_error(form)) for one in kernels]
        for row, one, pair in zip(rows, kernels, errors, strict=True):
            row += [f"{one.reduction(form):.1f}×", *(f"{error:+.1%}" for error in pair)]
        means += ["", *(f"{statistics.mean(map(abs, column)):.1%}" for column in zip(*errors, strict=True))]
        if len(kernels[0].original) > 1:
            columns.append(f"{form}: ranking of configs")
            for row, one in zip(rows, kernels, strict=True):
                row.append("same" if ranking(one.proxies[form]) == ranking(one.original) else "other")
            means.append("")
    publish_table("proxies", CAPTION, columns, [*rows, means])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--length", type=int, default=1, help="multiplies the kernels' sizes")
    parser.add_argument("--only", action="append", choices=launches.SIZES)
    parser.add_argument("--configs", type=int, default=len(CONFIGS), help="use only the first N")
    arguments = parser.parse_args()
    binary, directory = arguments.binary.absolute(), arguments.directory.absolute()
    directory.mkdir(parents=True, exist_ok=True)
    configs = write_configs(binary, directory)[: arguments.configs]
    kernels = arguments.only or launches.SIZES
    report([compare(kernel, arguments.length, binary, configs, directory) for kernel in kernels])


if __name__ == "__main__":
    main()
