"""Moved to `gcl_sampler.gpu.timings`."""

from gcl_sampler.gpu.timings import MODELLED_OPTIONS, STAND_INS, preset_options

__all__ = ["MODELLED_OPTIONS", "STAND_INS", "preset_options"]
