"""What every sampling method owes its caller."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcl_sampler.plans import Plan, estimate
from gcl_sampler.plans.plan import NO_CLUSTER
from gcl_sampler.sampling import METHODS
from gcl_sampler.support.errors import InputError
from tests.sampling.tables import plan_of, table_of, truth_of

pytestmark = pytest.mark.parametrize("method", METHODS)

launches = st.lists(
    st.tuples(
        st.integers(0, 3), st.sampled_from([1, 10, 11, 300, 10**6]), st.integers(1, 900), st.booleans()
    ),
    min_size=1,
    max_size=25,
)


def planned(table, method, **settings):
    return plan_of(table, method, measured=table.facts["warp_instructions"] + 100.0, **settings)


@given(launches)
def test_every_launch_is_in_one_cluster_and_every_cluster_has_a_sample(method, launches):
    codes, instructions, blocks, cold = map(np.array, zip(*launches, strict=True))
    plan = planned(table_of(codes, instructions, blocks, cold=cold), method)
    assert len(plan.clusters) == len(launches)
    assert {sample.cluster for sample in plan.samples} == set(plan.clusters) == set(range(plan.cluster_count))
    assert all(plan.clusters[sample.launch - 1] == sample.cluster for sample in plan.samples)
    assert all(0 < sample.weight < np.inf for sample in plan.samples)


def test_weights_of_identical_launches_add_up_to_their_number(method):
    table = table_of([0] * 70, 50)
    plan = planned(table, method)
    assert sum(sample.weight for sample in plan.samples) == pytest.approx(70)
    assert estimate(plan, truth_of(table, [1000] * 70))["cycles"].estimate == pytest.approx(70_000)


def test_one_launch_is_its_own_sample(method):
    plan = planned(table_of([0], 50), method)
    assert [(sample.launch, sample.weight) for sample in plan.samples] == [(1, 1)]
    assert plan.predicted_speedup == 1


def test_one_seed_gives_one_plan_which_survives_saving(method, tmp_path):
    table = table_of(np.arange(90) % 3, 20 + np.arange(90) % 7)
    plan = planned(table, method, seed=5)
    plan.save(tmp_path)
    assert Plan.load(tmp_path) == plan == planned(table, method, seed=5)


def test_skipped_launches_keep_their_numbers_and_are_never_sampled(method):
    plan = planned(table_of([0] * 6, 50).without({1: "cut", 4: "missing"}), method)
    assert [cluster == NO_CLUSTER for cluster in plan.clusters] == [True, False, False, True, False, False]
    assert sum(sample.weight for sample in plan.samples) == pytest.approx(4)


def test_only_the_methods_marked_so_need_measured_times(method):
    table = table_of([0, 0, 1], 50)
    if method in ("pka", "stem-root"):
        with pytest.raises(InputError, match="--profile"):
            plan_of(table, method)
    else:
        assert plan_of(table, method) == planned(table, method)
