"""Convert between simulated cycles and CPU time.

A job takes a fixed time to start, and then some for each cycle and for each warp instruction. The rates below
are only a start: each budgeted run measures how much slower or faster its jobs are, and the cache keeps that
factor for the next.
"""

from typing import NamedTuple

from gcl_sampler.plans import LaunchTable
from gcl_sampler.support.store import open_store

_STORE = ("pace", "simulators")


class _Rates(NamedTuple):
    job_s: float
    cycle_s: float
    warp_instruction_s: float


# From the corpus, on one core of an AMD EPYC. Any other simulator starts from Accel-Sim's.
_ACCEL_SIM = _Rates(0.35, 9e-5, 1.2e-5)
_RATES = {"builtin": _Rates(0.04, 0.0, 1.5e-6)}
HANDLING_S = 0.03
"""The part of a job's start that its own time leaves out: staging, handing out, and keeping logs."""


class Pace(NamedTuple):
    """What one workload costs on one simulator. Starting a job costs as much as `overhead_cycles` do."""

    seconds_per_cycle: float
    overhead_cycles: float

    def seconds(self, cycles: float, jobs: int) -> float:
        return self.seconds_per_cycle * (cycles + jobs * self.overhead_cycles)


def expected_pace(simulator: str, table: LaunchTable) -> Pace:
    """The CPU time for each of the workload's predicted cycles, and for starting a job."""
    rates = _RATES.get(simulator, _ACCEL_SIM)
    instructions_per_cycle = table.facts["warp_instructions"].sum() / table.prediction.cycles.sum()
    seconds_per_cycle = float(rates.cycle_s + rates.warp_instruction_s * instructions_per_cycle) or 1e-9
    return Pace(seconds_per_cycle * _slowness(simulator), rates.job_s / seconds_per_cycle)


def _slowness(simulator: str) -> float:
    with open_store(*_STORE) as store:
        return float(store.get(simulator) or 1)


def remember_pace(simulator: str, measured_over_expected: float) -> None:
    """Correct later expectations by the factor by which jobs took longer than `expected_pace` said."""
    slowness = _slowness(simulator) * measured_over_expected
    with open_store(*_STORE) as store:
        store.put(simulator, repr(slowness).encode())
