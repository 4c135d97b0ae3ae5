"""What an encoder predicts of launches: their cycles, how unsure those are, and their response to designs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.bounds import Bounds
from gcl_sampler.encoder.demands import demands_of
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.traces.counts import LaunchCounts

# A probe is a design that differs from a plan's GPU by these factors on its parameters.
Probes = Mapping[str, Mapping[str, float]]
# From launches' bounds and embeddings to the logarithm of their cycles, and its standard deviation.
Head = Callable[[Bounds, NDArray[np.float32]], tuple[NDArray[np.float64], NDArray[np.float32]]]


def _timing(factor: float, *units: str) -> dict[str, float]:
    return {f"{unit}_{kind}": factor for unit in units for kind in ("latency", "interval")}


# Export stores these with each new encoder.
PROBES: Probes = {
    "fewer SMs": {"sm_count": 0.35},
    "more SMs": {"sm_count": 2},
    "slower arithmetic": _timing(2, "integer", "float"),
    "faster special, double and tensor units": _timing(0.5, "special", "double", "tensor"),
    "slower L1 and shared memory": {"l1_latency": 2, "shared_latency": 1.5},
    "smaller L1": {"l1_bytes": 0.35},
    "slower L2": {"l2_latency": 1.5},
    "smaller L2": {"l2_bytes": 0.25},
    "slower DRAM": {"dram_latency": 2},
    "fewer memory channels": {"l2_slices": 0.5, "l2_sectors_per_cycle": 0.5, "dram_sectors_per_cycle": 0.5},
}
_LAUNCHES_PER_BATCH = 2048


class Prediction(NamedTuple):
    """Each array has a row for each launch. Cycles leave out a simulator's fixed launch latency."""

    cycles: NDArray[np.float64]
    deviation: NDArray[np.float32]  # the expected standard deviation of log(predicted / true cycles)
    response: NDArray[np.float32]  # [launches, probes]: log(cycles on a probe design / cycles)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> "Prediction":
        return Prediction(self.cycles[rows], self.deviation[rows], self.response[rows])


def probe_designs(gpu: Parameters, probes: Probes) -> list[Parameters]:
    designs = [
        gpu._replace(**{name: getattr(gpu, name) * factor for name, factor in factors.items()})
        for factors in probes.values()
    ]
    return [design._replace(sm_count=max(1, round(design.sm_count))) for design in designs]


def bounds_on_each(demands: NDArray[Any], designs: Sequence[Parameters] | NDArray[np.float64]) -> Bounds:
    """The bounds of every launch on every design. A launch's designs are in consecutive rows."""
    columns = np.tile(np.array(designs, float), (len(demands), 1)).T
    return Bounds(np.repeat(demands, len(designs)), Parameters(*columns))


def predict(
    head: Head,
    counts: LaunchCounts,
    embeddings: NDArray[np.float32],
    behaviour: NDArray[np.int64],
    gpu: Parameters,
    probes: Probes,
) -> Prediction:
    """Launch i has the embedding `embeddings[behaviour[i]]`. Zeros stand for an unknown one."""
    designs = [gpu, *probe_designs(gpu, probes)]
    count = len(behaviour)
    found = Prediction(
        np.zeros(count), np.zeros(count, np.float32), np.zeros((count, len(probes)), np.float32)
    )
    # Equal launches are predicted once. In this order they fall into one batch.
    order = np.argsort(behaviour, kind="stable")
    for start in range(0, count, _LAUNCHES_PER_BATCH):
        rows = order[start : start + _LAUNCHES_PER_BATCH]
        demands = demands_of(counts.take(rows))
        keys = np.column_stack(
            [demands.view(np.uint32).reshape(len(rows), -1), behaviour[rows].astype(np.uint32)]
        )
        whole_keys = keys.view(np.dtype((np.void, keys[0].nbytes))).ravel()
        _, firsts, place = np.unique(whole_keys, return_index=True, return_inverse=True)
        repeated = np.repeat(embeddings[behaviour[rows[firsts]]], len(designs), axis=0)
        outputs = head(bounds_on_each(demands[firsts], designs), repeated)
        log_cycles, deviation = (output.reshape(-1, len(designs))[place] for output in outputs)
        found.cycles[rows], found.deviation[rows] = np.exp(log_cycles[:, 0]), deviation[:, 0]
        found.response[rows] = log_cycles[:, 1:] - log_cycles[:, :1]
    return found


def spread(predicted: NDArray[np.float64], true: NDArray[np.float64]) -> float:
    """The standard deviation of log(predicted / true cycles) over a program, weighted by true cycles."""
    errors = np.log(predicted / true)
    return float(np.sqrt(np.average(np.square(errors - np.average(errors, weights=true)), weights=true)))
