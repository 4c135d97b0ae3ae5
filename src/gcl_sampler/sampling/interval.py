"""Moved to `gcl_sampler.plans.interval`."""

from gcl_sampler.plans.interval import *  # noqa: F403
