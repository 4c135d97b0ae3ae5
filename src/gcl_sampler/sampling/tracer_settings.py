"""Moved to `gcl_sampler.plans.tracer_settings`."""

from gcl_sampler.plans.tracer_settings import *  # noqa: F403
