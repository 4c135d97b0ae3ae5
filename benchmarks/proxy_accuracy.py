"""Simulate looping kernels, their shortened traces and their compiled CUDA proxies on Accel-Sim.

    python -m benchmarks.proxy_accuracy ACCEL_SIM DIRECTORY [--length N] [--only KERNEL]... [--configs N]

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
CAPTION = """The two proxies of emulated development kernels against the originals, in Accel-Sim on an RTX
2060 with 4 SMs and 2 memory channels: how many times fewer instructions they run, and the errors of their IPC
and of their scaled-back cycles. "Rank" says whether the simulated configs rank as for the original."""


@dataclass(frozen=True)
class Result:
    """Of a list's last launch, except that `warp_instructions` includes any warm-up before it."""

    cycles: float
    ipc: float
    warp_instructions: float


@dataclass(frozen=True)
class Comparison:
    """Results on each config, by form."""

    kernel: str
    original: list[Result]
    proxies: dict[str, list[Result]]
    factors: dict[str, float]

    def reduction(self, form: str) -> float:
        return self.original[0].warp_instructions / self.proxies[form][0].warp_instructions

    def ipc_error(self, form: str, config: int = 0) -> float:
        return self.proxies[form][config].ipc / self.original[config].ipc - 1

    def cycles_error(self, form: str, config: int = 0) -> float:
        return self.proxies[form][config].cycles * self.factors[form] / self.original[config].cycles - 1


def ranking(results: list[Result]) -> str:
    """The configs' numbers, fastest first."""
    return "".join(str(n + 1) for n in sorted(range(len(results)), key=lambda n: results[n].cycles))


def write_configs(binary: Path, directory: Path) -> list[Path]:
    stock = read_config(stock_configs(binary, TURING)[0])
    stock |= start_up_fix(stock) | {"gpgpu_kernel_launch_latency": "0"}
    paths = [directory / f"{number}.config" for number in range(1, len(CONFIGS) + 1)]
    for path, changes in zip(paths, CONFIGS.values(), strict=True):
        path.write_text(config_text(stock | changes))
    return paths


def simulate(binary: Path, config: Path, traces: Path) -> Result:
    key = text_digest(*map(file_digest, [config, *sorted(traces.iterdir())]))
    log = config.with_name("logs") / f"{key}.log"
    if not log.exists():
        log.parent.mkdir(exist_ok=True)
        command = [binary, "-trace", traces / "kernelslist.g", "-config", config]
        log.write_bytes(subprocess.run(command, cwd=log.parent, capture_output=True, check=True).stdout)
    counters = [launch.outcome.counters for launch in read_log(log).launches]
    last = counters[-1]
    total = sum(each["warp_instructions"] for each in counters)
    return Result(last["cycles"], last["thread_instructions"] / last["cycles"], total)


def compare(kernel: str, length: int, binary: Path, configs: list[Path], directory: Path) -> Comparison:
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
    return Comparison(
        kernel,
        results[original],
        {"trace": results[made.trace.path], "CUDA": results[compiled]},
        {"trace": made.trace.cycles_factor, "CUDA": made.cuda.factor},
    )


def report(comparisons: list[Comparison]) -> None:
    def figures(one: Comparison, form: str) -> list[str]:
        errors = (f"{error(form):+.1%}" for error in (one.ipc_error, one.cycles_error))
        is_same = ranking(one.proxies[form]) == ranking(one.original)
        return [f"{one.reduction(form):.1f}×", *errors, "same" if is_same else "other"]

    def means(form: str) -> list[str]:
        errors = (Comparison.ipc_error, Comparison.cycles_error)
        return [
            "",
            *(f"{statistics.mean(abs(error(one, form)) for one in comparisons):.1%}" for error in errors),
            "",
        ]

    rows = [[one.kernel, *(cell for form in FORMS for cell in figures(one, form))] for one in comparisons]
    rows.append(["Mean", *(cell for form in FORMS for cell in means(form))])
    columns = [f"{form}: {what}" for form in FORMS for what in ("fewer", "IPC", "cycles", "rank")]
    publish_table("proxies", CAPTION, ["Kernel", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--length", type=int, default=1, help="multiplies the kernels' trip counts")
    parser.add_argument("--only", action="append", choices=[*launches.DEVELOPMENT, *launches.HELD_OUT])
    parser.add_argument("--configs", type=int, default=len(CONFIGS), help="use only the first N")
    arguments = parser.parse_args()
    binary, directory = arguments.binary.absolute(), arguments.directory.absolute()
    directory.mkdir(parents=True, exist_ok=True)
    configs = write_configs(binary, directory)[: arguments.configs]
    kernels = arguments.only or [*launches.DEVELOPMENT, *launches.HELD_OUT]
    report([compare(kernel, arguments.length, binary, configs, directory) for kernel in kernels])


if __name__ == "__main__":
    main()
