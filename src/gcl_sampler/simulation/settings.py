"""What a user can ask of a simulation, and the simulators that it comes to."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.gpu import PRESETS, Gpu, read_config, resolve_gpu
from gcl_sampler.simulation.accel_sim import adapter as accel_sim
from gcl_sampler.simulation.accel_sim.configs import configs_of_described_gpu, stock_configs
from gcl_sampler.simulation.hyfiss import adapter as hyfiss
from gcl_sampler.simulation.process import find_binary
from gcl_sampler.simulation.simulator import Simulator
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.hyfiss import application_directory

BUILTIN = "builtin"
BINARY_VARIABLES = {accel_sim.NAME: "GCL_SAMPLER_ACCEL_SIM", hyfiss.NAME: "GCL_SAMPLER_HYFISS"}
BASELINE = ""
"""The name of the GPU that is not a sweep."""

MAX_LAUNCH_LATENCY = 10_000_000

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
    binary: Path | str | None = None
    configs: Sequence[Path | str] = ()
    gpu: str | None = None
    sweeps: Mapping[str, Sequence[Path | str]] | None = None
    launch_latency: int | None = None
    prime: bool = True
    counters: Sequence[str] = ()
    milestones: bool | None = None
    shrink: bool = False
    timeout: float | None = None
    jobs: int | None = None
    scheduler: str | None = None

    def simulator_name(self) -> str:
        """The one asked for; else the one whose binary is given or configured; else the built-in model."""
        if self.simulator is not None:
            if self.simulator.lower() not in (names := (*BINARY_VARIABLES, BUILTIN)):
                raise InputError(f"--simulator {self.simulator} is not one of {', '.join(names)}.")
            return self.simulator.lower()
        if self.binary is not None:
            return hyfiss.NAME if Path(self.binary).suffix == ".x" else accel_sim.NAME
        return next(
            (name for name, variable in BINARY_VARIABLES.items() if os.environ.get(variable)), BUILTIN
        )


def open_simulators(settings: SimulationSettings, default_gpu: Gpu, traces: Path) -> dict[str, Simulator]:
    """The baseline's simulator and each sweep's, by name. Every file is checked before any job starts."""
    name = settings.simulator_name()
    if settings.milestones and name != BUILTIN:
        raise InputError("only the built-in model records milestones.", hint="Add --simulator builtin.")
    if settings.timeout is not None and not 0 < settings.timeout < 1e9:
        raise InputError("--timeout must be a positive number of seconds.")
    if settings.launch_latency is not None and not 0 <= settings.launch_latency <= MAX_LAUNCH_LATENCY:
        raise InputError(f"--launch-latency must be from 0 to {MAX_LAUNCH_LATENCY:,} cycles.")
    binary = _binary(name, settings.binary)

    def open_one(hardware: _Hardware) -> Simulator:
        if binary is None:
            return _open_builtin(hardware, settings)
        if name == hyfiss.NAME:
            return _open_hyfiss(hardware, settings, binary, traces)
        return _open_accel_sim(hardware, settings, binary)

    usual_gpu = PRESETS[hyfiss.GPU] if name == hyfiss.NAME else default_gpu
    gpu = resolve_gpu(settings.gpu) if settings.gpu else usual_gpu
    baseline = _Hardware(gpu, ()).changed_by(settings.configs)
    simulators = {BASELINE: open_one(baseline)}
    for sweep, configs in (settings.sweeps or {}).items():
        if not _SWEEP_NAME.fullmatch(sweep):
            raise InputError(f"the sweep name {sweep!r} must be up to 64 letters, digits and `_.+-`.")
        if not configs:
            raise InputError(f"the sweep {sweep} has no config files.")
        preset = PRESETS.get(str(configs[0]).lower()) if len(configs) == 1 else None
        simulators[sweep] = open_one(_Hardware(preset, ()) if preset else baseline.changed_by(configs))
    return simulators


@dataclass(frozen=True)
class _Hardware:
    """Config files on top of a GPU's stock ones, or on their own."""

    gpu: Gpu | None
    configs: tuple[Path, ...]

    def changed_by(self, paths: Sequence[Path | str]) -> "_Hardware":
        configs = config_files(paths)
        return (
            _Hardware(None, configs)
            if describes_gpu(configs)
            else _Hardware(self.gpu, self.configs + configs)
        )


def config_files(paths: Sequence[Path | str]) -> tuple[Path, ...]:
    """A directory stands for the gpgpusim.config and trace.config in it."""
    files: list[Path] = []
    for path in map(Path, paths):
        inside = [file for name in ("gpgpusim.config", "trace.config") if (file := path / name).is_file()]
        files += inside or [path]
    return tuple(files)


def describes_gpu(configs: Sequence[Path]) -> bool:
    options = read_config(configs).keys()
    return any(required <= options for required in _WHOLE_GPU)


def _open_builtin(hardware: _Hardware, settings: SimulationSettings) -> Simulator:
    from gcl_sampler.simulation.builtin import open_builtin

    gpu, configs = hardware.gpu, hardware.configs
    if gpu is not None and gpu.name not in PRESETS:
        configs = configs_of_described_gpu(gpu) + configs
        gpu = None
    return open_builtin(gpu, configs, settings.launch_latency, settings.milestones is not False)


def _open_accel_sim(hardware: _Hardware, settings: SimulationSettings, binary: Path) -> Simulator:
    stock, stand_ins = stock_configs(binary, hardware.gpu) if hardware.gpu else ((), {})
    options = {**read_config(stock), **stand_ins, **read_config(hardware.configs)}
    return accel_sim.open_accel_sim(binary, options, stock + hardware.configs, settings.launch_latency)


def _open_hyfiss(hardware: _Hardware, settings: SimulationSettings, binary: Path, traces: Path) -> Simulator:
    stock = hyfiss.stock_configs(binary, hardware.gpu) if hardware.gpu else ()
    # Its own files are of whole launches, so shortened ones have to be converted for it.
    application = None if settings.shrink else application_directory(traces.absolute())
    return hyfiss.open_hyfiss_simulator(
        binary, stock + hardware.configs, settings.launch_latency, application
    )


def _binary(name: str, given: Path | str | None) -> Path | None:
    if name == BUILTIN:
        if given is not None:
            raise InputError("the built-in model takes no --binary.")
        return None
    variable = BINARY_VARIABLES[name]
    if given is None and not os.environ.get(variable):
        raise InputError(
            f"--simulator {name} needs its binary.", hint=f"Give --binary PATH, or set {variable}."
        )
    return find_binary(Path(given or os.environ[variable]).expanduser())
