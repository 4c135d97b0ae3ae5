"""Moved to `gcl_sampler.gpu.config_values`."""

from gcl_sampler.gpu.config_values import LARGEST_VALUE, ConfigValues

__all__ = ["LARGEST_VALUE", "ConfigValues"]
