"""Each rival on a case that can be worked out from its authors' description."""

import numpy as np
import pytest
from sklearn.metrics import pairwise_distances, silhouette_score

from gcl_sampler.sampling.paper import silhouette
from gcl_sampler.sampling.rivals.stem_root import sample_sizes
from tests.sampling.tables import cluster_sets, plan_of, table_of


def weights(plan):
    return {sample.launch: sample.weight for sample in plan.samples}


def test_published_method_takes_each_clusters_first_launch_and_ignores_size():
    table = table_of([0, 1, 0, 1, 2, 0, 2], [10, 10, 9000, 10, 10, 10, 10])
    assert weights(plan_of(table, "gcl-paper")) == {1: 3, 2: 2, 5: 2}


def test_weighted_silhouette_is_that_of_the_repeated_points():
    random = np.random.default_rng(0)
    points, counts, labels = random.normal(size=(9, 3)), random.integers(1, 5, 9), np.arange(9) % 3
    expected = silhouette_score(np.repeat(points, counts, axis=0), np.repeat(labels, counts))
    assert silhouette(pairwise_distances(points), labels, counts.astype(float)) == pytest.approx(expected)


def test_exact_matching_tells_apart_name_grid_and_instruction_count():
    table = table_of(0, [10, 10, 10, 5, 11], blocks=[1, 1, 1, 2, 1], names=["a", "a", "b", "a", "a"])
    assert cluster_sets(plan_of(table, "exact")) == set(map(frozenset, [{1, 2}, {3}, {4}, {5}]))


def test_random_takes_as_many_samples_as_our_method():
    table = table_of(np.arange(200) % 5, 100)
    assert len(plan_of(table, "random").samples) == len(plan_of(table).samples)


def test_sieve_weights_by_instructions_and_takes_the_commonest_count():
    assert weights(plan_of(table_of(0, [110, 100, 100, 90]), "sieve")) == {2: 4}


def test_sieve_splits_a_name_whose_counts_vary_widely():
    plan = plan_of(table_of(0, [100, 101, 102, 5000, 5001, 5002]), "sieve")
    assert weights(plan) == pytest.approx({2: 3, 5: 3})


def test_pka_stops_at_the_first_k_within_five_percent():
    table = table_of(0, [100] * 4 + [1000] * 4)
    assert weights(plan_of(table, "pka", measured=np.array([100.0] * 4 + [104.0] * 4))) == {1: 8}
    assert weights(plan_of(table, "pka", measured=np.array([100.0] * 4 + [120.0] * 4))) == {1: 4, 5: 4}


def test_stem_sizes_one_cluster_by_its_coefficient_of_variation():
    # (1.96 × 10 / (0.05 × 100))² = 15.4
    assert sample_sizes([np.tile([90.0, 110.0], 500)]).tolist() == [16]


def test_root_splits_two_peaks_of_one_name():
    plan = plan_of(table_of([0] * 100, 10), "stem-root", measured=np.tile([100.0, 900.0], 50))
    assert cluster_sets(plan) == {frozenset(range(1, 101, 2)), frozenset(range(2, 101, 2))}
    assert list(weights(plan).values()) == [50, 50]


def test_bbv_reuses_a_representative_within_five_percent():
    assert weights(plan_of(table_of([0, 0, 0, 1], [100, 104, 110, 100]), "bbv")) == {1: 2, 3: 1, 4: 1}
