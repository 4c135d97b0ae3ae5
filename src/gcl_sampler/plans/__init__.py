"""A plan, its table of launches, its results and the estimates from them.

This package alone writes or removes anything in a plan's directory, and it touches only what it made.
"""

from gcl_sampler.plans.directory import PlanDirectory
from gcl_sampler.plans.estimates import Estimate, estimate
from gcl_sampler.plans.plan import Plan, Sample
from gcl_sampler.plans.results import Results
from gcl_sampler.plans.table import LaunchTable

__all__ = ["Estimate", "LaunchTable", "Plan", "PlanDirectory", "Results", "Sample", "estimate"]
