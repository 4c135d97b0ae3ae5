"""Our own method: what it merges, what it keeps apart, and what it says of its error."""

from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.plans import estimate
from gcl_sampler.sampling import SamplingSettings, make_plans, refine, replace_sample, score
from gcl_sampler.sampling.revision import add_samples
from tests.sampling.tables import cluster_sets, plan_of, table_of, truth_of

SHRINKING = np.arange(1000, 400, -1)


def test_names_never_enter():
    codes = np.arange(60) % 2
    named_by_code, misnamed = table_of(codes, 100), table_of(codes, 100, names=np.arange(60) // 7)
    assert plan_of(named_by_code) == plan_of(misnamed)


def test_other_code_of_the_same_size_is_kept_apart():
    clusters = cluster_sets(plan_of(table_of(np.arange(60) % 2, 100)))
    assert clusters == {frozenset(range(1, 61, 2)), frozenset(range(2, 61, 2))}


def test_cold_launches_that_weigh_enough_are_kept_apart():
    plan = plan_of(table_of([0] * 40, 10, cold=np.arange(40) < 10))
    assert cluster_sets(plan) == {frozenset(range(1, 11)), frozenset(range(11, 41))}


def test_a_lone_cold_launch_never_stands_for_the_warm_ones():
    table = table_of([0] * 3000, 10, cold=np.arange(3000) == 0)
    plans = [plan_of(table, seed=seed) for seed in range(10)]
    assert all(sample.weight <= 1.5 for plan in plans for sample in plan.samples if sample.launch == 1)
    assert len({tuple(plan.launches) for plan in plans}) == 10


def test_shrinking_work_needs_few_samples_although_no_two_launches_match():
    table = table_of(0, SHRINKING)
    result = score(plan_of(table), truth_of(table, 900 + 7 * SHRINKING))
    assert result.error_percent < 0.2
    assert result.speedup > 50


def test_a_simulators_fixed_launch_latency_does_not_spoil_size_scaling():
    table = table_of(0, SHRINKING)
    assert score(plan_of(table), truth_of(table, 50_000 + 7 * SHRINKING)).error_percent < 0.2


def test_one_weight_also_serves_instruction_counts():
    blocks = 1 + np.arange(300) % 30
    table = table_of(0, 100, blocks)
    truth = truth_of(table, [1500] * 300, thread_instructions=3200.0 * blocks)
    assert score(plan_of(table), truth).metric_errors["ipc"] < 0.5


def test_launches_with_nothing_in_common_are_all_simulated_and_the_estimate_is_exact():
    table = table_of(np.arange(6), 100 * 2 ** np.arange(6))
    plan = plan_of(table)
    assert [sample.weight for sample in plan.samples] == [1] * 6
    assert plan.predicted_speedup == 1
    cycles = estimate(plan, truth_of(table, [1, 2, 3, 4, 5, 6]))["cycles"]
    assert (cycles.low, cycles.estimate, cycles.high) == (21, 21, 21)


def test_a_tighter_target_takes_more_samples():
    table = table_of(np.arange(600) % 3, SHRINKING // 20, blocks=1 + np.arange(600) % 11)
    counts = [len(plan_of(table, target_error=target).samples) for target in (10, 1, 0.1, 1e-6)]
    assert counts == sorted(set(counts))
    assert counts[-1] == 600


def test_unfamiliar_launches_get_an_extra_sample():
    codes = np.arange(60) % 2
    table = table_of(codes, 100)
    usual, wary = plan_of(table), plan_of(table, unfamiliar=codes == 1)
    assert [np.bincount([one.cluster for one in plan.samples]).tolist() for plan in (wary, usual)] == [
        [1, 2],
        [1, 1],
    ]


def test_hidden_spread_widens_the_interval_and_refining_narrows_it():
    table = table_of(0, SHRINKING)
    smooth = truth_of(table, 900 + 7 * SHRINKING)
    rough = truth_of(table, (900 + 7 * SHRINKING) * np.random.default_rng(0).normal(1, 0.05, 600))
    plan = plan_of(table, target_error=0.2)
    widths = [estimate(plan, truth)["cycles"].relative_half_width for truth in (smooth, rough)]
    assert widths[1] > 2 * widths[0]

    first = plan.launches
    while (refined := refine(plan, table, rough)) is not None:
        plan = refined
    assert set(first) < set(plan.launches)
    assert estimate(plan, rough)["cycles"].relative_half_width <= 0.002
    assert score(plan, rough).error_percent < 0.5


@pytest.mark.parametrize("method", ["gcl", "exact"])
def test_a_failed_sample_is_replaced_from_its_cluster_until_none_is_left(method):
    table = table_of([0, 0, 0], 100)
    plan, failed = plan_of(table, method, target_error=5), []
    for _ in range(2):
        failed += plan.launches
        plan = replace_sample(plan, table, failed[-1], failed)
        assert [sample.weight for sample in plan.samples] == [3]
    assert sorted(failed + plan.launches) == [1, 2, 3]
    assert replace_sample(plan, table, plan.launches[0], failed) is None


def test_every_launch_is_drawn_by_some_seed():
    table = table_of(0, np.arange(1000, 1005))
    plans = list(make_plans(table, Path(), "gcl", SamplingSettings(target_error=5), range(2000)))
    assert {len(plan.samples) for plan in plans} == {1}
    assert {plan.launches[0] for plan in plans} == set(range(1, 6))


def test_plans_for_many_seeds_are_those_of_each_seed():
    table = table_of(np.arange(600) % 3, SHRINKING)
    together = make_plans(table, Path("traces"), "gcl", SamplingSettings(), [3, 4])
    assert list(together) == [plan_of(table, seed=3), plan_of(table, seed=4)]


def test_samples_go_where_they_are_cheap():
    codes = np.arange(600) % 2
    table = table_of(codes, SHRINKING)
    counts = [
        np.bincount(codes[np.array(plan.launches) - 1])
        for plan in (plan_of(table, target_error=0.3, primer_costs=1e5 * (codes == dear)) for dear in (0, 1))
    ]
    assert counts[0][0] < counts[0][1]
    assert counts[1][1] < counts[1][0]


def test_every_launch_is_taken_where_samples_and_their_primers_would_cost_more():
    table = table_of(np.arange(12) % 4, 100)
    plain, primed = plan_of(table), plan_of(table, primer_costs=3 * table.prediction.cycles)
    assert len(plain.samples) == 4
    assert [sample.weight for sample in primed.samples] == [1] * 12
    assert (primed.outlook.cycles, primed.expected_error) == (primed.outlook.full_cycles, 0)


def test_a_larger_budget_is_spent_on_a_narrower_interval():
    table = table_of(np.arange(600) % 3, SHRINKING)
    budgets = table.prediction.cycles.sum() * np.array([0.02, 0.1, 0.5, 1])
    plans = [plan_of(table, max_cycles=budget) for budget in budgets]
    for plan, budget in zip(plans, budgets, strict=True):
        assert 0.85 * budget < table.prediction.cycles[np.array(plan.launches) - 1].sum() <= budget
    errors = [plan.expected_error for plan in plans]
    assert errors[0] > errors[1] > errors[2] > errors[3] == 0
    rough = truth_of(table, np.random.default_rng(0).uniform(1000, 9000, 600))
    assert refine(plans[0], table, rough) is None


def test_a_budget_below_one_sample_gets_one_sample_and_a_note():
    plan = plan_of(table_of([0] * 10, 100), max_cycles=1)
    assert len(plan.samples) == 1
    assert plan.notes == ["The samples cost more than the budget: 10% of the full run."]


def test_samples_are_added_only_in_the_clusters_that_vary():
    codes = np.arange(600) % 2
    table = table_of(codes, SHRINKING)
    plan = plan_of(table)
    grown = add_samples(plan, table, 1.0 * codes[np.array(plan.launches) - 1], max_cycles=50_000)
    added = np.array(sorted(set(grown.launches) - set(plan.launches))) - 1
    assert set(plan.launches) < set(grown.launches)
    assert set(codes[added]) == {1}
    assert 35_000 < table.prediction.cycles[added].sum() <= 50_000


def test_a_fixed_launch_latency_does_not_widen_the_interval():
    table = table_of(0, SHRINKING)
    plan = plan_of(table, target_error=0.3)
    widths = [
        estimate(plan, truth_of(table, latency + table.prediction.cycles))["cycles"].relative_half_width
        for latency in (0, 5000)
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)
