"""Moved to `gcl_sampler.plans.results`."""

from gcl_sampler.plans.results import *  # noqa: F403
