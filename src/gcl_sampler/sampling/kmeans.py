"""K-Means over distinct points with multiplicities, which equals K-Means over all the launches."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from gcl_sampler.plans.table import Floats, Integers

_MAX_FITTED_POINTS = 20_000


def kmeans(points: NDArray[Any], counts: Floats, clusters: int, seed: int) -> Integers:
    step = 1 + len(points) // _MAX_FITTED_POINTS
    with warnings.catch_warnings():
        # Nearly equal points can leave fewer clusters than asked for, which is a fine answer.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = KMeans(clusters, n_init=1, random_state=seed).fit(
            points[::step], sample_weight=counts[::step]
        )
    return np.asarray(model.predict(points), np.int64)
