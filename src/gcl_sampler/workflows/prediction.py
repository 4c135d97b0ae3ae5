"""How far predicted cycles lie from measured ones."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.measurements import load_measurements
from gcl_sampler.workflows.truth import check_truth


@dataclass(frozen=True)
class MeasuredLaunches:
    """The launches of a table that have a truth, with that truth."""

    table: LaunchTable
    truth: Results
    from_hardware: bool

    @classmethod
    def load(cls, path: Path, table: LaunchTable) -> "MeasuredLaunches":
        measurements = load_measurements(path, table.launch_count, lambda: table)
        unmeasured = check_truth(measurements, table)
        measured = cls(table.without(unmeasured), measurements.results, measurements.from_hardware)
        if not measured.cycles.sum() > 0:
            raise InputError("gives the launches no cycles at all.", path)
        return measured

    @cached_property
    def cycles(self) -> Floats:
        return self.truth.take(self.table.launches)[CYCLES]

    def prediction_error_percent(self, predicted: Floats | None = None) -> float:
        """The root mean square of log(predicted / true), weighted by the true cycles, times 100.

        A profile may count in any unit, so against one the mean logarithm is taken out first.
        """
        predicted = self.table.prediction.cycles if predicted is None else predicted
        errors = self._log_ratios(predicted) - (self.bias(predicted) if self.from_hardware else 0)
        return 100 * math.sqrt(np.average(np.square(errors), weights=self.cycles))

    def bias(self, predicted: Floats) -> float:
        """The mean of log(predicted / true), weighted by the true cycles."""
        return float(np.average(self._log_ratios(predicted), weights=self.cycles))

    def _log_ratios(self, predicted: Floats) -> Floats:
        # A launch of no cycles has no weight, but must not make the logarithm infinite.
        return np.asarray(np.log(predicted / np.where(self.cycles > 0, self.cycles, 1)))
