import numpy as np
import pytest

from gcl_sampler.plans import Results, estimate
from gcl_sampler.sampling import score
from gcl_sampler.support.errors import InputError
from tests.sampling.tables import plan_of, table_of, truth_of

# Three launches of one kernel and one of another.
TABLE = table_of([0, 0, 0, 1], [10, 10, 10, 500])


def results(**columns):
    counters = {name: np.array([first] * 3 + [second], float) for name, (first, second) in columns.items()}
    return Results(TABLE.launches, counters)


def test_rates_come_from_weighted_counts():
    found = estimate(
        plan_of(TABLE, "exact"),
        results(
            cycles=(100, 700),
            thread_instructions=(200, 4400),
            l1_accesses=(10, 70),
            l1_misses=(10, 10),
            l1_hit_rate=(0, 0.857),
            occupancy=(0.1, 0.6),
            flits=(2, 5),
        ),
    )
    expected = {"cycles": 1000, "ipc": 5, "l1_hit_rate": 0.6, "occupancy": 0.45, "flits": 11}
    assert {name: found[name].estimate for name in expected} == pytest.approx(expected)
    assert "l2_hit_rate" not in found
    assert all(one.low is None and one.high is None for one in found.values())


def test_every_metric_of_our_method_has_an_interval_within_its_range():
    found = estimate(
        plan_of(TABLE), results(cycles=(100, 700), l2_accesses=(10, 70), l2_misses=(0, 0), flits=(2, 5))
    )
    assert all(0 <= one.low <= one.estimate <= one.high for one in found.values())
    assert found["l2_hit_rate"].high == 1


def test_a_counter_that_a_sample_lacks_is_left_out():
    assert "flits" not in estimate(plan_of(TABLE), results(cycles=(100, 700), flits=(np.nan, 5)))


def test_a_sample_without_cycles_is_named():
    with pytest.raises(InputError, match="no cycles for launch 4"):
        estimate(plan_of(TABLE), results(cycles=(100, np.nan)))


def test_results_that_are_themselves_estimates_widen_the_interval_by_their_error():
    plan, truth = plan_of(TABLE), results(cycles=(100, 700))
    plain, doubted = estimate(plan, truth)["cycles"], estimate(plan, truth, {4: 0.1})["cycles"]
    assert doubted.high - plain.high == pytest.approx(70)


def test_error_and_speedup_follow_the_fields_convention():
    found = score(plan_of(TABLE, "sieve"), truth_of(TABLE, [130, 100, 100, 670]))
    assert (found.error_percent, found.speedup) == pytest.approx((6, 1.25))


def test_the_samples_own_margins_widen_cycles_ipc_and_hit_rates():
    plan = plan_of(TABLE)
    certain = [sample.model_copy(update={"spread": 0.0}) for sample in plan.samples]
    plan = plan.model_copy(update={"samples": tuple(certain), "count_errors": {}})
    counters = results(
        cycles=(100, 700), thread_instructions=(200, 4400), l2_accesses=(10, 70), l2_misses=(10, 10)
    )
    found = estimate(plan, counters, margins={4: {"cycles": 50, "l2_misses": 5}})
    half_widths = {name: one.high - one.estimate for name, one in found.items()}
    assert half_widths["cycles"] == pytest.approx(50)
    assert half_widths["ipc"] == pytest.approx(0.05 * found["ipc"].estimate)
    assert half_widths["l2_hit_rate"] == pytest.approx(0.05)
    assert half_widths["thread_instructions"] == 0
