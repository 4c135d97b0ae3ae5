"""From the user's config files, or a preset, to the one list of options that Accel-Sim runs with."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.presets import GENERATIONS, PRESETS
from gcl_sampler.gpu.timings import preset_options
from gcl_sampler.support.errors import InputError

STOCK_CONFIGS = {name: generation.accel_sim_config for name, generation in GENERATIONS.items()}
# For source trees from before Ada: the RTX 3070 at an RTX 4060's size.
_AMPERE_AS_ADA = {
    option: preset_options(PRESETS["ada"])[option] for option in ("gpgpu_n_clusters", "gpgpu_cache:dl2")
}
# Options that name a further file, which Accel-Sim looks for in its working directory, and their defaults.
_SIDE_FILES = {
    "inter_config_file": "",
    "accelwattch_xml_file": "accelwattch_sass_sim.xml",
    "hw_perf_file_name": "hw_perf.csv",
}


def stock_configs(binary: Path, gpu: Gpu) -> tuple[tuple[Path, ...], Mapping[str, str]]:
    """The GPU's configs in the source tree that the binary was built in, and any overrides they need."""
    if gpu.name not in STOCK_CONFIGS:
        return configs_of_described_gpu(gpu), {}
    if configs := _in_tree(binary, STOCK_CONFIGS[gpu.name]):
        return configs, {}
    if gpu.name == "ada" and (configs := _in_tree(binary, STOCK_CONFIGS["ampere"])):
        return configs, _AMPERE_AS_ADA
    raise InputError(
        f"has no {STOCK_CONFIGS[gpu.name]} configs in its source tree, for the GPU {gpu.name}.",
        binary,
        hint="Give the GPU's gpgpusim.config and trace.config with --config.",
    )


def configs_of_described_gpu(gpu: Gpu) -> tuple[Path, ...]:
    """The config that the GPU was read from, and the trace.config beside it or in its source tree."""
    hardware = Path(gpu.name)
    places = (hardware.with_name("trace.config"), *_in_tree(hardware, hardware.absolute().parent.name)[1:])
    return (hardware, *[path for path in places if path.is_file()][:1])


def _in_tree(member: Path, name: str) -> tuple[Path, ...]:
    for root in member.resolve().parents:
        configs = (
            root / "gpgpu-sim/configs/tested-cfgs" / name / "gpgpusim.config",
            root / "configs/tested-cfgs" / name / "trace.config",
        )
        if all(config.is_file() for config in configs):
            return configs
    return ()


def find_side_files(options: Mapping[str, str], configs: Sequence[Path]) -> dict[str, Path]:
    """Each option's file, looked for beside the configs and then in the working directory."""
    places = [*(config.parent for config in reversed(configs)), Path()]
    found = {}
    for option, default in _SIDE_FILES.items():
        candidates = (place / options.get(option, default) for place in places)
        if path := next(filter(Path.is_file, candidates), None):
            found[option] = path.absolute()
    return found


def start_up_fix(options: Mapping[str, str]) -> dict[str, str]:
    """An override that changes no result, and spares the stock Turing and Ampere configs gigabytes.

    They give five integer latencies where Accel-Sim reads six, and the sixth, left uninitialised, becomes
    the depth of the integer pipelines. Any depth that holds the traces' integer latency behaves the same.
    """
    latencies = options.get("ptx_opcode_latency_int", "")
    traced = re.match(r"\d{1,6}", options.get("trace_opcode_latency_initiation_int", "4"))
    if traced is None or not re.fullmatch(r"\d+(,\d+){4}", latencies):
        return {}
    return {"ptx_opcode_latency_int": f"{latencies},{int(traced[0]) + 4}"}
