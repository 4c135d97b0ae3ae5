"""Each rival on a case that can be worked out from its authors' description."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

from gcl_sampler.sampling.kmeans import kmeans_for_each_k
from gcl_sampler.sampling.paper import silhouette
from gcl_sampler.sampling.rivals.stem_root import sample_sizes
from tests.sampling.tables import cluster_sets, plan_of, table_of


def weights(plan):
    return {sample.launch: sample.weight for sample in plan.samples}


def test_published_method_takes_each_clusters_first_launch_and_ignores_size():
    table = table_of([0, 1, 0, 1, 2, 0, 2], [10, 10, 9000, 10, 10, 10, 10])
    assert weights(plan_of(table, "gcl-paper")) == {1: 3, 2: 2, 5: 2}


def test_published_method_takes_the_k_with_the_best_silhouette():
    # On a line at 0, 1, 10 and 11, the mean silhouette is 0.90 for two clusters and 0.45 for three.
    table = table_of([0, 1, 2, 3], 10)
    embeddings = np.zeros((4, 256), np.float32)
    embeddings[:, 0] = 0, 10, 1, 11
    assert weights(plan_of(replace(table, embeddings=embeddings), "gcl-paper")) == {1: 2, 2: 2}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shared_starting_centres_give_the_labels_of_separate_runs_of_k_means(dtype):
    random = np.random.default_rng(0)
    points, counts = random.normal(5, 1, (120, 16)).astype(dtype), random.integers(1, 9, 120).astype(float)
    for k, labels in enumerate(kmeans_for_each_k(points, counts, range(1, 51), seed=7), 1):
        alone = KMeans(k, n_init=1, random_state=7).fit(points, sample_weight=counts)
        assert labels.tolist() == alone.predict(points).tolist()


def test_weighted_silhouette_is_that_of_the_repeated_points():
    random = np.random.default_rng(0)
    points, counts, labels = random.normal(size=(9, 3)), random.integers(1, 5, 9), np.arange(9) % 3
    expected = silhouette_score(np.repeat(points, counts, axis=0), np.repeat(labels, counts))
    assert silhouette(pairwise_distances(points), labels, counts.astype(float)) == pytest.approx(expected)


def test_exact_matching_tells_apart_name_grid_and_instruction_count():
    table = table_of(0, [10, 10, 10, 5, 11], blocks=[1, 1, 1, 2, 1], names=["a", "a", "b", "a", "a"])
    assert cluster_sets(plan_of(table, "exact")) == set(map(frozenset, [{1, 2}, {3}, {4}, {5}]))


def test_exact_matching_draws_any_launch_of_a_tuple_and_weights_it_by_their_number():
    drawn = [weights(plan_of(table_of([0, 0, 0], 10), "exact", seed=seed)) for seed in range(20)]
    assert {item for one in drawn for item in one.items()} == {(1, 3), (2, 3), (3, 3)}


def test_random_draws_any_launch_and_weights_its_samples_equally():
    table = table_of([0, 0, 0, 1, 1, 1], 100)
    drawn = [weights(plan_of(table, "random", seed=seed, target_error=20)) for seed in range(40)]
    assert {launch for one in drawn for launch in one} == {1, 2, 3, 4, 5, 6}
    assert all(set(one.values()) == {6 / len(one)} for one in drawn)


def test_random_takes_as_many_samples_as_our_method():
    table = table_of(np.arange(200) % 5, 100)
    assert len(plan_of(table, "random").samples) == len(plan_of(table).samples)


def test_sieve_weights_by_instructions_and_takes_the_commonest_count():
    assert weights(plan_of(table_of(0, [110, 100, 100, 90]), "sieve")) == {2: 4}


def test_sieve_splits_a_name_whose_counts_vary_widely():
    plan = plan_of(table_of(0, [100, 101, 102, 5000, 5001, 5002]), "sieve")
    assert weights(plan) == pytest.approx({2: 3, 5: 3})


def test_sieve_takes_the_first_launch_of_a_name_whose_counts_are_equal():
    table = table_of(0, [100, 50, 50, 7], blocks=[1, 2, 2, 1], names=["a", "a", "a", "b"])
    assert weights(plan_of(table, "sieve")) == {1: 3, 4: 1}


def test_sieve_takes_the_commonest_thread_count_before_the_commonest_instruction_count():
    # Instructions are 100, 100, 120, 140 and 160, and the last three launches have two blocks.
    table = table_of(0, [100, 100, 60, 70, 80], blocks=[1, 1, 2, 2, 2])
    assert weights(plan_of(table, "sieve")) == pytest.approx({3: 620 / 120})


def test_sieve_cuts_at_the_widest_gap_where_the_density_has_one_peak():
    # The CoV is 0.54. Without 400 it is 0.33, and the median of 100, 150 and 230 is the third launch.
    plan = plan_of(table_of(0, [400, 100, 150, 230]), "sieve")
    assert weights(plan) == pytest.approx({1: 1, 3: 480 / 150})


def test_sieve_halves_evenly_spaced_counts():
    # The CoV of 1 to 6 is 0.49, of 4 to 6 it is 0.16, and of 1 to 3 it is 0.41, so these split again.
    plan = plan_of(table_of(0, np.arange(1, 7) * 100), "sieve")
    assert cluster_sets(plan) == set(map(frozenset, [{1, 2}, {3}, {4, 5, 6}]))


@pytest.mark.parametrize("seed", range(3))
def test_sieve_leaves_no_stratum_that_varies_by_its_threshold(seed):
    counts = np.ceil(np.random.default_rng(seed).lognormal(6, 2, 300)).astype(int)
    plan = plan_of(table_of(0, counts), "sieve")
    strata = [counts[np.array(list(launches)) - 1] for launches in cluster_sets(plan)]
    assert max(stratum.std() / stratum.mean() for stratum in strata) < 0.4
    assert sum(one.weight * counts[one.launch - 1] for one in plan.samples) == pytest.approx(counts.sum())


def test_pka_counts_a_one_sm_trace_as_its_whole_launch():
    # Both launches read 480 sectors in all, but the traced SM saw 1/30 of one and 1/40 of the other.
    table = table_of([0, 0], 10, blocks=100)
    table.facts["counters"]["warp_instructions"] = 40, 30
    table.facts["counters"]["global_load_sectors"] = 16, 12
    table.facts["warp_instructions"] = 1200
    assert weights(plan_of(table, "pka", measured=np.array([100.0, 200.0]))) == {1: 2}


def test_pka_keeps_its_best_k_when_none_comes_within_five_percent():
    # The total is 500. One cluster gives 400, and two give 2 × 100 + 2 × 50 = 300.
    table = table_of(0, [100, 100, 1000, 1000])
    assert weights(plan_of(table, "pka", measured=np.array([100.0, 150, 50, 200]))) == {1: 4}


def test_pka_stops_at_the_first_k_within_five_percent():
    table = table_of(0, [100] * 4 + [1000] * 4)
    assert weights(plan_of(table, "pka", measured=np.array([100.0] * 4 + [104.0] * 4))) == {1: 8}
    assert weights(plan_of(table, "pka", measured=np.array([100.0] * 4 + [120.0] * 4))) == {1: 4, 5: 4}


def test_stem_sizes_one_cluster_by_its_coefficient_of_variation():
    # (1.96 × 10 / (0.05 × 100))² = 15.4
    assert sample_sizes([np.tile([90.0, 110.0], 500)]).tolist() == [16]


def test_stem_sizes_siblings_for_the_error_of_their_joint_total():
    # S = 1000 × (10 × 10 + 100 × 20) and (ε ΣNμ / z)² = 12,755², so the sizes are 12.9 and 64.5.
    siblings = [np.tile([90.0, 110.0], 500), np.tile([300.0, 500.0], 500)]
    assert sample_sizes(siblings).tolist() == [13, 65]


def test_stem_draws_no_more_launches_than_a_cluster_has():
    assert sample_sizes([np.array([10.0, 190.0])]).tolist() == [2]


def test_root_leaves_a_name_whole_when_splitting_would_simulate_more():
    # One sample is enough, (1.96 × 1 / 5)² = 0.15, and two halves would need one each.
    plan = plan_of(table_of([0] * 100, 10), "stem-root", measured=np.tile([99.0, 101.0], 50))
    assert list(weights(plan).values()) == [100]


def test_root_splits_two_peaks_of_one_name():
    plan = plan_of(table_of([0] * 100, 10), "stem-root", measured=np.tile([100.0, 900.0], 50))
    assert cluster_sets(plan) == {frozenset(range(1, 101, 2)), frozenset(range(2, 101, 2))}
    assert list(weights(plan).values()) == [50, 50]


def test_bbv_reuses_a_representative_within_five_percent():
    assert weights(plan_of(table_of([0, 0, 0, 1], [100, 104, 110, 100]), "bbv")) == {1: 2, 3: 1, 4: 1}


def test_bbv_reuses_the_earlier_representative_that_is_closest_in_warps():
    # Of 1,000, 1,040, 1,080 and 1,040 instructions, the second can reuse only the first, the last either.
    table = table_of(0, [1000, 260, 270, 260], blocks=[1, 4, 4, 4])
    assert cluster_sets(plan_of(table, "bbv")) == {frozenset({1, 2}), frozenset({3, 4})}
