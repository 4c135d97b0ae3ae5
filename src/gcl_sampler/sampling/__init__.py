"""Choose samples. It takes arrays, and knows no simulator. The names that moved to `plans` stay here too."""

from gcl_sampler.plans.estimates import Estimate, estimate
from gcl_sampler.plans.plan import Plan, Sample
from gcl_sampler.plans.results import Results
from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.sampling.method import SamplingSettings
from gcl_sampler.sampling.methods import METHODS, make_plan, make_plans
from gcl_sampler.sampling.revision import refine, replace_sample
from gcl_sampler.sampling.scoring import Score, mean_score, score

__all__ = [
    "METHODS",
    "Estimate",
    "LaunchTable",
    "Plan",
    "Results",
    "Sample",
    "SamplingSettings",
    "Score",
    "estimate",
    "make_plan",
    "make_plans",
    "mean_score",
    "refine",
    "replace_sample",
    "score",
]
