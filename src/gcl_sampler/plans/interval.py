"""The 95% interval of a weighted total. It covers sampling error, not the simulator's.

Most clusters have one sample, which shows no variance. So each sample starts from the variance that the plan
expects of it, and that is widened wherever samples that should have agreed did not. With y_k the result of
sample k, r_k = y_k / prediction_k, and k' its neighbour:

    expected_k  = (weight_k y_k spread_k)²
    surprise_k  = ((r_k - r_k') / mean(r_k, r_k') / neighbour_gap_k)²      1 on average, if the plan is right
    relevance_k = min(spread_k / neighbour_gap_k, ½)
    overall     = the mean surprise, weighted by relevance × expected, and drawn towards 1
    variance_k  = expected_k × max(1, overall, 1 + relevance_k (surprise_k - 1))

The half-width is 1.96 √(Σ variance_k). The numbers here are part of the plan's format: a stored plan must
keep its interval.
"""

from collections.abc import Sequence

import numpy as np

from gcl_sampler.plans.plan import Sample
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats

Z_95 = 1.96
_MAX_RELEVANCE = 0.5
_PRIOR_EVIDENCE = 0.1
# The fixed costs of a launch that are tried, as parts of the shortest sample's cycles.
_FIXED_PARTS = np.linspace(0, 1, 100, endpoint=False)


def sample_variances(samples: Sequence[Sample], values: Floats, counter: str = CYCLES) -> Floats:
    """What each sample adds to the variance of the sum of weight × value."""
    places = {sample.launch: place for place, sample in enumerate(samples)}
    neighbours = np.array([places.get(sample.neighbour or 0, place) for place, sample in enumerate(samples)])
    # A counter that the traces do not predict is taken to grow with the cycles.
    predicted = np.array(
        [sample.predicted_counts.get(counter, sample.predicted_cycles) for sample in samples]
    )
    gaps = np.array([sample.neighbour_gap or np.inf for sample in samples])
    spreads = np.array([sample.spread or 0 for sample in samples])
    expected = np.square(values * spreads * np.array([sample.weight for sample in samples]))
    # A neighbour says most about the variation within a cluster when it is as close as the cluster is wide.
    relevance = np.minimum(spreads / gaps, _MAX_RELEVANCE)
    evidence = relevance * expected / max(expected.sum(), 1e-300)

    def variances(fixed: float) -> Floats:
        ours = (values - fixed + 1) / (predicted + 1)
        theirs = ours[neighbours]
        surprise = np.square(2 * (ours - theirs) / np.maximum(np.abs(ours) + np.abs(theirs), 1e-300) / gaps)
        overall = (_PRIOR_EVIDENCE + evidence @ surprise) / (_PRIOR_EVIDENCE + evidence.sum())
        widened: Floats = expected * np.maximum(max(1.0, overall), 1 + relevance * (surprise - 1))
        return widened

    if counter == CYCLES and samples[0].allows_fixed_cost:
        # A simulator's launch latency would look like a surprise between samples of different sizes. It
        # causes no error, since the weights add up to the number of launches.
        return min((variances(fixed) for fixed in values.min() * _FIXED_PARTS), key=np.sum)
    return variances(0)


def half_width(samples: Sequence[Sample], values: Floats, counter: str) -> float:
    return Z_95 * float(np.sqrt(sample_variances(samples, values, counter).sum()))
