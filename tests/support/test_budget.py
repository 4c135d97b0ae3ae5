import pytest

from gcl_sampler.support.budget import Budget, parse_budget
from gcl_sampler.support.errors import InputError

SECONDS = {
    "90s": 90,
    "30 min": 1800,
    "1h30m": 5400,
    "1.5 CPU-hours": 5400,
    "2:00:05": 7205,
    "1-00:00:00": 86400,
}


@pytest.mark.parametrize(("text", "seconds"), SECONDS.items())
def test_cpu_time_is_read_as_people_and_slurm_write_it(text, seconds):
    assert parse_budget(text) == Budget(seconds, is_share=False)


def test_a_percentage_is_a_share_of_the_full_run():
    assert parse_budget(" 2.5 %") == Budget(0.025, is_share=True)


@pytest.mark.parametrize("text", ["0.5", "60", "", "0s", "0%", "101%", "-5m", "1,5h", "1:30", "5 ms", "nan%"])
def test_what_is_ambiguous_or_impossible_is_refused(text):
    with pytest.raises(InputError, match="the budget"):
        parse_budget(text)
