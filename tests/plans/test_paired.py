"""Ratios between designs that ran the same samples."""

import numpy as np
import pytest

from gcl_sampler.plans import estimate
from gcl_sampler.plans.paired import Ratio, SampleResults, geometric_mean, paired_ratio
from gcl_sampler.plans.ratios import parse_ratio
from gcl_sampler.plans.verdicts import describe, judge
from tests.sampling.tables import plan_of, table_of, truth_of


@pytest.fixture(scope="module")
def table():
    """Six codes, each at many sizes."""
    random = np.random.default_rng(0)
    return table_of(np.arange(600) % 6, random.integers(50, 400, 600))


def results_of(plan, table, cycles, margins=(), **counters):
    """Launches with margins count as shortened."""
    return SampleResults.of(plan, truth_of(table, cycles, **counters), dict(margins), margins)


def test_a_design_against_itself_is_exactly_1_whatever_its_results_margins(table):
    plan, cycles = plan_of(table), table.prediction.cycles * 1.37
    margins = {launch: {"cycles": 50.0} for launch in plan.launches}
    ours, theirs = (results_of(plan, table, cycles, margins, writes=0 * cycles) for _ in range(2))
    for metric in ("cycles", "writes", parse_ratio("writes/cycles")):
        assert paired_ratio(ours, theirs, metric) == Ratio(1, 1, 1)


def test_intervals_hold_a_small_change_and_are_far_narrower_than_either_designs_own(table):
    random = np.random.default_rng(1)
    before = table.prediction.cycles * random.normal(1, 0.01, len(table))
    after = before * (1 + 0.004 * table.name_index * random.normal(1, 0.1, len(table)))
    true, holding = after.sum() / before.sum(), 0
    for seed in range(10):
        plan = plan_of(table, seed=seed)
        found = paired_ratio(results_of(plan, table, after), results_of(plan, table, before))
        holding += found.low <= true <= found.high
        assert found.log_margin < estimate(plan, truth_of(table, before))["cycles"].relative_half_width / 2
        assert judge(found) == "slower"
    assert holding >= 9


def test_shortened_results_and_unlike_samples_widen_the_interval(table):
    plan, before = plan_of(table), table.prediction.cycles
    baseline, after = results_of(plan, table, before), before * 1.02
    whole = paired_ratio(results_of(plan, table, after), baseline)
    margins = {launch: {"cycles": 0.03 * after[launch - 1]} for launch in plan.launches}
    shortened = paired_ratio(results_of(plan, table, after, margins), baseline)
    unpaired = paired_ratio(results_of(plan_of(table, seed=1), table, after), baseline)
    assert min(shortened.log_margin, unpaired.log_margin) > 2 * whole.log_margin


def test_a_method_without_intervals_gives_a_ratio_alone(table):
    plan, before = plan_of(table, "random"), table.prediction.cycles
    found = paired_ratio(results_of(plan, table, 2 * before), results_of(plan, table, before))
    assert (found, judge(found)) == (Ratio(2), "undecided")


def test_the_geometric_mean_adds_errors_in_quadrature():
    mean = geometric_mean([Ratio.within(0.5, 0.03), Ratio.within(8, 0.04)])
    assert (mean.ratio, mean.log_margin) == pytest.approx((2, 0.025))


@pytest.mark.parametrize(
    ("ratio", "words"),
    [
        (Ratio(1.0104, 1.009, 1.012), "a real slowdown: time +1.04% (95% interval +0.90% to +1.20%)"),
        (Ratio(0.99997, 0.99997, 0.99997), "a real speedup: time -0.003%"),
        (Ratio(0.998, 0.99, 1.006), "undecided: time -0.20% (95% interval -1.00% to +0.60%)"),
        (
            Ratio(1.0002, 0.9997, 1.0007),
            "no change that matters: time +0.02% (95% interval -0.03% to +0.07%)",
        ),
    ],
)
def test_a_verdict_follows_the_interval(ratio, words):
    assert describe(ratio) == words


def test_one_sample_that_responds_unlike_all_others_is_doubted_unless_they_do_not_respond(table):
    plan, before = plan_of(table), table.prediction.cycles
    odd = plan.samples[0]
    jump = 0.3 * before * (table.launches == odd.launch)
    shift = odd.weight * jump.sum() / before.sum()
    baseline = results_of(plan, table, before)
    chaotic = paired_ratio(results_of(plan, table, 1.01 * before + jump), baseline)
    aimed = paired_ratio(results_of(plan, table, before + jump), baseline)
    assert chaotic.low < 1.01 and 1 < aimed.low < 1 + shift


def test_noise_grows_with_l2_accesses_and_primers_but_not_beyond_what_the_changes_show(table):
    plan, before = plan_of(table), table.prediction.cycles

    def margin(factor, accesses, after_primers=False):
        counts = np.full(len(table), accesses)
        sides = (truth_of(table, cycles, l2_accesses=counts) for cycles in (factor * before, before))
        results = (SampleResults.of(plan, side, {}, after_primers=after_primers) for side in sides)
        return paired_ratio(*results).log_margin

    assert margin(1.5, 0) < margin(1.5, 1e4) < margin(1.5, 1e4, after_primers=True)
    assert margin(1.001, 1e7) == pytest.approx(margin(1.001, 1e9))
    assert margin(1.001, 1e9) < 0.001


def test_a_full_run_has_no_noise(table):
    before = table.prediction.cycles
    after = before * np.random.default_rng(2).normal(1.2, 0.1, len(table))
    plan = plan_of(table, max_cycles=1e30)
    found = paired_ratio(results_of(plan, table, after), results_of(plan, table, before))
    assert found.low == found.high == pytest.approx(after.sum() / before.sum())
