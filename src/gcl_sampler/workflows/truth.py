"""Read a workload's truth, and score one method against it."""

from pathlib import Path

import numpy as np

from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling import SamplingSettings, Score, make_plans, mean_score, score
from gcl_sampler.sampling.methods import find_method
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.measurements import Measurements, load_measurements


def load_truth(path: Path, table: LaunchTable) -> tuple[Results, dict[int, str]]:
    """The truth, and the launches to leave out because a hardware profile lacks them."""
    measurements = load_measurements(path, table.launch_count, lambda: table)
    return measurements.results, check_truth(measurements, table)


def check_truth(measurements: Measurements, table: LaunchTable) -> dict[int, str]:
    """Refuse truth that lacks launches. A hardware profile may lack some, and those are returned."""
    results = measurements.results
    if measurements.from_hardware and (known := np.isfinite(results.counters[CYCLES])).any():
        if not known.all():
            notice(f"note: scoring only the {known.sum():,} launches that the profile has.")
        return dict.fromkeys(results.launches[~known].tolist(), "not in the profile")
    if len(results.launches) and results.launches[-1] > table.launch_count:
        cause = f"has a launch {results.launches[-1]:,}, but the workload has only {table.launch_count:,}."
        raise InputError(cause, results.source, hint="Is it the truth of other traces?")
    results.take(table.launches)
    return {}


def score_method(
    table: LaunchTable,
    truth: Results,
    method: str,
    seeds: int = defaults.EVALUATION_SEEDS,
    target_error: float = defaults.TARGET_ERROR_PERCENT,
    times: np.ndarray | None = None,
) -> Score:
    """A method's mean score over the seeds 0 to `seeds` - 1.

    A method that needs each launch's time gets `times`, or else the truth's cycles.
    """
    check_seeds(seeds)
    measured = truth.take(table.launches)[CYCLES] if times is None else times
    chosen = find_method(method)
    settings = SamplingSettings(0, target_error, measured if chosen.needs_times else None)
    plans = make_plans(table, Path(), method, settings, range(seeds if chosen.seeded else 1))
    return mean_score([score(plan, truth) for plan in plans])


def check_seeds(seeds: int) -> None:
    if seeds < 1:
        raise InputError(f"the number of seeds is {seeds}, but must be at least 1.")
