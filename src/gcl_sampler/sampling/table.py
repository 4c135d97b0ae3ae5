"""Moved to `gcl_sampler.plans.table`."""

from gcl_sampler.plans.table import *  # noqa: F403
