"""The 95% interval of a weighted total. It covers sampling error, not the simulator's.

Most clusters have one sample, which shows no variance. So each starts from the spread that the plan expects
of it, and that is widened wherever samples that should have agreed did not.
"""

from collections.abc import Sequence

import numpy as np

from gcl_sampler.plans.plan import Sample
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats

Z_95 = 1.96
_MAX_RELEVANCE = 0.5
_PRIOR_EVIDENCE = 0.1


def sample_variances(samples: Sequence[Sample], values: Floats, counter: str = CYCLES) -> Floats:
    """What each sample adds to the variance of the sum of weight × value."""
    places = {sample.launch: place for place, sample in enumerate(samples)}
    neighbours = np.array([places.get(sample.neighbour or 0, place) for place, sample in enumerate(samples)])
    # A counter that the traces do not predict is taken to grow with the cycles.
    predicted = np.array(
        [sample.predicted_counts.get(counter, sample.predicted_cycles) for sample in samples]
    )
    ours = (values + 1) / (predicted + 1)
    theirs = ours[neighbours]
    gaps = np.array([sample.neighbour_gap or np.inf for sample in samples])
    surprise = np.square(2 * (ours - theirs) / np.maximum(np.abs(ours) + np.abs(theirs), 1e-300) / gaps)

    spreads = np.array([sample.spread or 0 for sample in samples])
    expected = np.square(values * spreads * np.array([sample.weight for sample in samples]))
    # A neighbour says most about the variation within a cluster when it is as close as the cluster is wide.
    relevance = np.minimum(spreads / gaps, _MAX_RELEVANCE)
    evidence = relevance * expected / max(expected.sum(), 1e-300)
    overall = (_PRIOR_EVIDENCE + evidence @ surprise) / (_PRIOR_EVIDENCE + evidence.sum())
    variances: Floats = expected * np.maximum(max(1.0, overall), 1 + relevance * (surprise - 1))
    return variances


def half_width(samples: Sequence[Sample], values: Floats, counter: str) -> float:
    return Z_95 * float(np.sqrt(sample_variances(samples, values, counter).sum()))
