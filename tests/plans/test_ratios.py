import pytest

from gcl_sampler.plans import Estimate
from gcl_sampler.plans.ratios import counters_named, estimate_ratios
from gcl_sampler.support.errors import InputError

TOTALS = {"hits[r]": Estimate(30, 27, 33), "late": Estimate(10, 10, 10), "all": Estimate(100, 90, 110)}


def test_a_ratio_is_of_totals_and_their_relative_margins_add_in_quadrature():
    found = estimate_ratios(TOTALS, ["late", "rate = (Hits[R] + late) / all", "late/all", "late/absent"])
    assert list(found) == ["rate", "late/all"]
    assert vars(found["rate"]) == pytest.approx({"estimate": 0.4, "low": 0.35, "high": 0.45})


def test_the_counters_of_ratios_are_asked_for_once():
    entries = ["a", "x=(a+b)/c", "averagemflatency"]
    assert counters_named(entries) == ["a", "b", "c", "memory_latency", "memory_requests"]


@pytest.mark.parametrize("entry", ["a/", "a/b/c", "a+b/c", "=a/b", "2*a/b", "(a+)/b", "ipc/a"])
def test_what_is_not_one_sum_over_another_is_refused(entry):
    with pytest.raises(InputError, match="not a ratio"):
        counters_named([entry])


def test_a_ratio_cannot_take_the_name_of_a_metric():
    with pytest.raises(InputError, match="a metric already"):
        counters_named(["Cycles=a/b"])
