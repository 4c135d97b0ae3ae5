"""The GPU that a plan is made for: presets, config files, occupancy and a cheap L2 model."""

from gcl_sampler.gpu.config import gpu_from_config, read_config, resolve_gpu
from gcl_sampler.gpu.presets import PRESETS, WARP_LANES, Gpu, gpu_for_binary_version

__all__ = [
    "PRESETS",
    "WARP_LANES",
    "Gpu",
    "gpu_for_binary_version",
    "gpu_from_config",
    "read_config",
    "resolve_gpu",
]
