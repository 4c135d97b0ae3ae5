"""Counters that the user names."""

from gcl_sampler.simulation.counters import margins_with
from gcl_sampler.simulation.simulator import Outcome


def test_a_named_counter_of_a_shortened_launch_is_as_uncertain_as_the_worst_usual_one():
    fields = ({"cycles": 1000, "l2_misses": 40}, {"stalls": 500}, (), {"cycles": 20, "l2_misses": 4})
    assert margins_with(Outcome(*fields, shrunk_cycles=100), ["stalls"])["stalls"] == 50
    assert "stalls" not in margins_with(Outcome(*fields), ["stalls"])
