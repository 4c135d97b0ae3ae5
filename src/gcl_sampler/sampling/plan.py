"""Moved to `gcl_sampler.plans.plan`."""

from gcl_sampler.plans.plan import *  # noqa: F403
