"""From presets and config files, as users give them, to the GPU that is to be simulated."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gcl_sampler.gpu import PRESETS, Gpu, gpu_from_config, read_config
from gcl_sampler.gpu.presets import nearest_preset
from gcl_sampler.plans.plan import Hardware, Plan
from gcl_sampler.simulation.accel_sim.configs import configs_of_described_gpu
from gcl_sampler.support.errors import InputError

_SIZES = {"gpgpu_n_clusters", "gpgpu_n_mem", "gpgpu_cache:dl2", "gpgpu_shader_core_pipeline"}
# Configs describe a whole GPU if they have all the options of one of these sets, which are Accel-Sim's and
# HyFiSS's. The sizes alone are not enough, because a design that scales a GPU up sets them all.
_WHOLE_GPU = (
    _SIZES | {"gpgpu_dram_timing_opt", "gpgpu_mem_addr_mapping"},
    {"gpgpu_num_clusters", "gpgpu_num_memory_controllers", "gpgpu_max_threads_per_sm"},
)


def hardware_of(gpu: Gpu) -> Hardware:
    """A preset, or the configs that the GPU was read from."""
    if gpu.name in PRESETS:
        return Hardware(preset=gpu)
    return Hardware(preset=None, configs=_absolute(configs_of_described_gpu(gpu)))


def planned_hardware(plan: Plan) -> Hardware:
    """The GPU that the plan was made for."""
    if plan.hardware is not None or plan.gpu.name in PRESETS:
        return plan.hardware or hardware_of(plan.gpu)
    # The first release kept only the files' names, joined, even where they merely changed a preset.
    files = [
        Path(name)
        for name in ([plan.gpu.name] if Path(plan.gpu.name).exists() else plan.gpu.name.split(", "))
    ]
    if not all(file.is_file() for file in files):
        return hardware_of(plan.gpu)
    with suppress(InputError):
        gpu_from_config(read_config(files), plan.gpu.name)
        return hardware_of(plan.gpu) if len(files) == 1 else Hardware(preset=None, configs=_absolute(files))

    return Hardware(preset=nearest_preset(plan.gpu), configs=_absolute(files))


def changed_by(hardware: Hardware, paths: Sequence[Path | str], *, is_default: bool = False) -> Hardware:
    """The GPU with these files on top, or in its place if they describe a whole one.

    A GPU that `is_default`, because nobody named it, also gives way to files that only set all the sizes.
    """
    files = config_files(paths)
    if describes_gpu(files) or (is_default and read_config(files).keys() >= _SIZES):
        return Hardware(preset=None, configs=_absolute(files))
    added = _absolute(files)
    kept = (config for config in hardware.configs if config not in added)
    return Hardware(preset=hardware.preset, configs=(*kept, *added))


def config_files(paths: Sequence[Path | str]) -> list[Path]:
    """A directory stands for the gpgpusim.config and trace.config in it."""
    files: list[Path] = []
    for path in map(Path, paths):
        inside = [file for name in ("gpgpusim.config", "trace.config") if (file := path / name).is_file()]
        files += inside or [path]
    return files


def describes_gpu(configs: Sequence[Path]) -> bool:
    """Whether the files are a whole GPU, and not only changes to one."""
    options = read_config(configs).keys()
    return any(required <= options for required in _WHOLE_GPU)


def split_whole_gpu(files: Sequence[Path]) -> tuple[Sequence[Path], Sequence[Path]]:
    """The first files, if they describe a whole GPU, and the others, which change it."""
    whole = next((count for count in range(1, len(files) + 1) if describes_gpu(files[:count])), 0)
    if 0 < whole < len(files) and files[whole].name == "trace.config":
        whole += 1
    return files[:whole], files[whole:]


def _absolute(files: Sequence[Path]) -> tuple[str, ...]:
    return tuple(str(file.absolute()) for file in files)
