"""Simulate every launch of a workload in order, in one Accel-Sim process."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gcl_sampler.corpus.archive import trace_names
from gcl_sampler.corpus.manifest import TruthOrigin, file_sha256
from gcl_sampler.emulator.machine import BINARY_VERSIONS
from gcl_sampler.gpu import PRESETS, read_config
from gcl_sampler.simulation.accel_sim.adapter import AccelSim, open_accel_sim
from gcl_sampler.simulation.accel_sim.configs import stock_configs
from gcl_sampler.simulation.accel_sim.files import STAND_IN_VERSIONS, relabel
from gcl_sampler.simulation.accel_sim.results import results_from_log
from gcl_sampler.simulation.config_files import config_text
from gcl_sampler.simulation.process import describe_exit, run_binary
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.traces.kernel_list import KERNEL_LIST

_BANNER = re.compile(r"Accel-Sim \[.*\]|GPGPU-Sim Simulator Version.*\]")
_BANNER_LINES = 10


@dataclass(frozen=True)
class TruthSimulator:
    accel_sim: AccelSim
    overrides: dict[str, str]
    binary_version: int  # the version that the simulator is told
    relabels: bool = False  # whether the traces must first be given that version

    @classmethod
    def open(cls, binary: Path, generation: str, changes: Path | None = None) -> "TruthSimulator":
        """Use the generation's stock config, or for Ada the resized Ampere one if Accel-Sim has none.

        `changes` is a config file whose options replace the stock ones.
        """
        configs, stand_in = stock_configs(binary, PRESETS[generation])
        overrides = {**stand_in, **(read_config([changes]) if changes else {})}
        traced = BINARY_VERSIONS[generation]
        accel_sim = open_accel_sim(binary, read_config(configs) | overrides, configs, 0)
        return cls(accel_sim, overrides, STAND_IN_VERSIONS[traced] if stand_in else traced, bool(stand_in))

    def simulate(self, traces: Path, output: Path) -> str:
        """Write the truth, and return the version that the simulator printed. `traces` is used as scratch."""
        accel_sim, names = self.accel_sim, trace_names(traces)
        if self.relabels:
            for name in names:
                relabel(traces / name, self.binary_version)
        for name, path in accel_sim.side_files.items():
            (traces / name).symlink_to(path)
        config, log, errors = (traces / f"truth.{suffix}" for suffix in ("config", "log", "err"))
        config.write_text(config_text(accel_sim.options))
        command: list[str | Path] = [accel_sim.binary, "-trace", f"./{KERNEL_LIST}", "-config", config.name]
        if status := run_binary(command, traces, log, errors, None, accel_sim.environment):
            raise SimulationError(f"Accel-Sim ended early ({describe_exit(status, errors)}).", output)
        try:
            results = results_from_log(log, launch_count=len(names))
        except InputError as error:
            raise SimulationError(error.cause, output) from error
        results.save(output)
        with log.open(errors="replace") as lines:
            return ", ".join(_BANNER.findall("".join(islice(lines, _BANNER_LINES))))

    def made(self, truth: Path, recorded: TruthOrigin) -> bool:
        """Whether the file is the recorded one, and came from this binary with these options."""
        return truth.is_file() and recorded == self.describe(truth, recorded.simulator)

    def describe(self, truth: Path, version: str) -> TruthOrigin:
        identity = self.accel_sim.identity
        return TruthOrigin(
            simulator=version,
            config=identity.configs[0].parent.name,
            options={"gpgpu_kernel_launch_latency": str(identity.launch_latency), **self.overrides},
            simulated_binary_version=self.binary_version,
            simulator_digest=identity.digest,
            sha256=file_sha256(truth),
        )
