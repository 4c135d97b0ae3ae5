"""Moved to `gcl_sampler.plans.estimates`."""

from gcl_sampler.plans.estimates import *  # noqa: F403
