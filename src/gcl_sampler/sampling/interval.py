"""The 95% interval of a weighted total. It covers sampling error, not the simulator's.

Most clusters have one sample, which shows no variance. So each starts from the spread that the plan expects
of it, and that is widened wherever samples that should have agreed did not.
"""

from collections.abc import Sequence

import numpy as np

from gcl_sampler.sampling.plan import Sample
from gcl_sampler.sampling.table import Floats

Z_95 = 1.96


def sample_variances(samples: Sequence[Sample], values: Floats) -> Floats:
    """What each sample adds to the variance of the sum of weight × value."""
    places = {sample.launch: place for place, sample in enumerate(samples)}
    neighbours = np.array([places.get(sample.neighbour or 0, place) for place, sample in enumerate(samples)])
    ours = values / np.array([sample.predicted_cycles for sample in samples])
    theirs = ours[neighbours]
    gaps = np.array([sample.neighbour_gap or np.inf for sample in samples])
    surprise = np.square(2 * (ours - theirs) / np.maximum(np.abs(ours) + np.abs(theirs), 1e-300) / gaps)

    expected = np.square(values * np.array([sample.weight * (sample.spread or 0) for sample in samples]))
    # Close neighbours say most about the variation within clusters.
    evidence = expected / gaps**2
    overall = evidence @ surprise / evidence.sum() if evidence.sum() > 0 else 0.0
    variances: Floats = expected * np.maximum(max(1.0, overall), (1 + surprise) / 2)
    return variances


def half_width(samples: Sequence[Sample], values: Floats) -> float:
    return Z_95 * float(np.sqrt(sample_variances(samples, values).sum()))
