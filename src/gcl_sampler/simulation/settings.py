"""What a user can ask of a simulation, and the simulators that it comes to."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gcl_sampler.gpu import PRESETS, Gpu, read_config, resolve_gpu
from gcl_sampler.simulation.accel_sim import adapter as accel_sim
from gcl_sampler.simulation.accel_sim.configs import stock_configs
from gcl_sampler.simulation.hyfiss import adapter as hyfiss
from gcl_sampler.simulation.process import find_binary
from gcl_sampler.simulation.simulator import Simulator
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.hyfiss import application_directory

BUILTIN = "builtin"
BINARY_VARIABLES = {accel_sim.NAME: "GCL_SAMPLER_ACCEL_SIM", hyfiss.NAME: "GCL_SAMPLER_HYFISS"}
BASELINE = ""
"""The name of the GPU that is not a sweep."""

_SWEEP_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}")
# A config without all the options of one of these sets changes a GPU rather than describing one.
_WHOLE_GPU = (
    {"gpgpu_n_clusters", "gpgpu_n_mem", "gpgpu_cache:dl2", "gpgpu_shader_core_pipeline"},
    {"gpgpu_num_clusters", "gpgpu_num_memory_controllers", "gpgpu_max_threads_per_sm"},
)


@dataclass(frozen=True, kw_only=True)
class SimulationSettings:
    """The options of `simulate`. A sweep lists config files, or names one preset."""

    simulator: str | None = None
    binary: Path | None = None
    configs: Sequence[Path] = ()
    gpu: str | None = None
    sweeps: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    launch_latency: int | None = None
    prime: bool = True
    counters: Sequence[str] = ()
    milestones: bool = False
    timeout_s: float | None = None
    traces: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None

    def simulator_name(self) -> str:
        """The one asked for; else the one whose binary is given or configured; else the built-in model."""
        if self.simulator is not None:
            if self.simulator.lower() not in (names := (*BINARY_VARIABLES, BUILTIN)):
                raise InputError(f"--simulator {self.simulator} is not one of {', '.join(names)}.")
            return self.simulator.lower()
        if self.binary is not None:
            return hyfiss.NAME if self.binary.suffix == ".x" else accel_sim.NAME
        return next((name for name, variable in BINARY_VARIABLES.items() if os.environ.get(variable)), BUILTIN)


def parse_sweeps(arguments: Sequence[str]) -> dict[str, list[Path]]:
    sweeps: dict[str, list[Path]] = {}
    for argument in arguments:
        name, _, files = argument.partition("=")
        if not all(files.split(",")):
            raise InputError(f"--sweep {argument} is not NAME=FILE[,FILE].")
        if name.lower() in map(str.lower, sweeps):
            raise InputError(f"two sweeps are named {name}.")
        sweeps[name] = [Path(file).expanduser() for file in files.split(",")]
    return sweeps


def open_simulators(settings: SimulationSettings, default_gpu: Gpu, traces: Path) -> dict[str, Simulator]:
    """The baseline's simulator and each sweep's, by name. Every file is checked before any job starts."""
    name = settings.simulator_name()
    if settings.milestones and name != BUILTIN:
        raise InputError("only the built-in model records milestones.", hint="Add --simulator builtin.")
    if settings.timeout_s is not None and not 0 < settings.timeout_s < 1e9:
        raise InputError("--timeout must be a positive number of seconds.")
    opener = _Opener(name, _binary(name, settings.binary), settings, application_directory(traces.absolute()))
    gpu = resolve_gpu(settings.gpu) if settings.gpu else default_gpu
    baseline = _Hardware(gpu, ()).changed_by(settings.configs)
    simulators = {BASELINE: opener.open(baseline)}
    for sweep, configs in settings.sweeps.items():
        if not _SWEEP_NAME.fullmatch(sweep):
            raise InputError(f"the sweep name {sweep!r} must be up to 64 letters, digits and `_.+-`.")
        preset = PRESETS.get(str(configs[0]).lower()) if len(configs) == 1 else None
        simulators[sweep] = opener.open(_Hardware(preset, ()) if preset else baseline.changed_by(configs))
    return simulators


@dataclass(frozen=True)
class _Hardware:
    """Config files on top of a GPU's stock ones, or on their own."""

    gpu: Gpu | None
    configs: tuple[Path, ...]

    def changed_by(self, paths: Sequence[Path]) -> "_Hardware":
        configs = config_files(paths)
        return _Hardware(None, configs) if describes_gpu(configs) else _Hardware(self.gpu, self.configs + configs)


def config_files(paths: Sequence[Path]) -> tuple[Path, ...]:
    """A directory stands for the gpgpusim.config and trace.config in it."""
    files: list[Path] = []
    for path in paths:
        inside = [file for name in ("gpgpusim.config", "trace.config") if (file := path / name).is_file()]
        files += inside or [path]
    return tuple(files)


def describes_gpu(configs: Sequence[Path]) -> bool:
    options = read_config(configs).keys()
    return any(required <= options for required in _WHOLE_GPU)


@dataclass(frozen=True)
class _Opener:
    name: str
    binary: Path | None
    settings: SimulationSettings
    hyfiss_application: Path | None

    def open(self, hardware: _Hardware) -> Simulator:
        gpu, configs, latency = hardware.gpu, hardware.configs, self.settings.launch_latency
        if self.binary is None:
            from gcl_sampler.simulation.builtin import open_builtin

            if gpu is not None and gpu.name not in PRESETS:
                gpu, configs = None, (*stock_configs(Path(), gpu)[0], *configs)
            return open_builtin(gpu, configs, latency, self.settings.milestones)
        if self.name == hyfiss.NAME:
            stock = hyfiss.stock_configs(self.binary) if gpu else ()
            return hyfiss.open_hyfiss_simulator(self.binary, stock + configs, latency, self.hyfiss_application)
        stock, overrides = stock_configs(self.binary, gpu) if gpu else ((), {})
        return accel_sim.open_accel_sim(self.binary, stock + configs, latency, {**overrides, **read_config(configs)})


def _binary(name: str, given: Path | None) -> Path | None:
    if name == BUILTIN:
        if given is not None:
            raise InputError("the built-in model takes no --binary.")
        return None
    variable = BINARY_VARIABLES[name]
    if given is None and not os.environ.get(variable):
        raise InputError(f"--simulator {name} needs its binary.", hint=f"Give --binary PATH, or set {variable}.")
    return find_binary(given or Path(os.environ[variable]).expanduser())
