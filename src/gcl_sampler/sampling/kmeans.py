"""K-Means over distinct points with multiplicities, which equals K-Means over all the launches."""

import math
import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning

from gcl_sampler.plans.table import Floats, Integers

_MAX_FITTED_POINTS = 20_000


def kmeans_for_each_k(
    points: NDArray[Any], counts: Floats, ks: Iterable[int], seed: int
) -> Iterator[Integers]:
    """For each K, in ascending order, the labels of scikit-learn's `KMeans(K, random_state=seed)`.

    Most of its time goes into k-means++, which picks the starting centres one after another. Two runs with
    the same seed and the same number of candidates for each centre pick the same ones, as far as both go.
    So one run, for the largest K with that number of candidates, serves the smaller ones too.
    """
    step = 1 + len(points) // _MAX_FITTED_POINTS
    fitted, weights = points[::step], counts[::step]
    centred = fitted - fitted.mean(axis=0)
    for candidates, group in groupby(ks, key=lambda k: 2 + int(math.log(k))):
        alike = list(group)
        _, starts = kmeans_plusplus(
            centred, alike[-1], sample_weight=weights, random_state=seed, n_local_trials=candidates
        )
        for k in alike:
            with (
                warnings.catch_warnings(),
                config_context(assume_finite=True, skip_parameter_validation=True),
            ):
                # Nearly equal points can leave fewer clusters than asked for, which is a fine answer.
                warnings.simplefilter("ignore", ConvergenceWarning)
                model = KMeans(k, init=fitted[starts[:k]], n_init=1).fit(fitted, sample_weight=weights)
                labels = model.labels_ if step == 1 else model.predict(points)
            yield np.asarray(labels, np.int64)
