"""Choose samples and estimate from their results. It takes arrays, and knows no simulator."""

from gcl_sampler.sampling.estimates import Estimate, estimate
from gcl_sampler.sampling.method import Settings
from gcl_sampler.sampling.methods import METHODS, make_plan
from gcl_sampler.sampling.plan import Plan, Sample
from gcl_sampler.sampling.results import Results
from gcl_sampler.sampling.revision import refine, replace_sample
from gcl_sampler.sampling.scoring import Score, mean_score, score
from gcl_sampler.sampling.table import LaunchTable

__all__ = [
    "METHODS",
    "Estimate",
    "LaunchTable",
    "Plan",
    "Results",
    "Sample",
    "Score",
    "Settings",
    "estimate",
    "make_plan",
    "mean_score",
    "refine",
    "replace_sample",
    "score",
]
