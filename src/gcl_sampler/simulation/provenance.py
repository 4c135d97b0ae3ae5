"""Moved to `gcl_sampler.plans`."""

from pathlib import Path

from gcl_sampler.plans import PlanDirectory


def results_path(plan_directory: Path) -> Path:
    return PlanDirectory(plan_directory).results_path()
