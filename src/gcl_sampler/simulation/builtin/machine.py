"""Moved to `gcl_sampler.gpu.machine`."""

from gcl_sampler.gpu.machine import Machine, machine_for_gpu, machine_from_configs

__all__ = ["Machine", "machine_for_gpu", "machine_from_configs"]
