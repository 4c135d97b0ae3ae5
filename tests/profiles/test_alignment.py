from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.profiles import Metric, Profile, align
from gcl_sampler.support.errors import InputError


def along_x(sizes):
    return np.array([[size, 1, 1] for size in sizes])


def profile_of(names, times=None, grids=None):
    times = np.arange(1.0, len(names) + 1) if times is None else np.array(times, float)
    grids = along_x([1] * len(names)) if grids is None else np.array(grids)
    metrics = {"time_ns": Metric(times, "ns", additive=True)}
    return Profile(Path("run.csv"), "test", list(names), grids, along_x([32] * len(names)), metrics)


def aligned(profile, names, grids=None):
    return align(profile, list(names), grids or along_x([1] * len(names)), along_x([32] * len(names)))


def test_launches_on_streams_that_overtook_each_other_find_their_own_times():
    assert aligned(profile_of("baab"), "abab").time_ns.tolist() == [2, 1, 3, 4]


def test_the_grid_tells_launches_of_one_kernel_apart():
    profile = profile_of("aa", grids=[[2, 4, 1], [4, 2, 1]])
    assert aligned(profile, "aa", [[4, 2, 1], [2, 4, 1]]).time_ns.tolist() == [2, 1]


def test_a_profile_that_only_counts_blocks_matches_on_their_number():
    assert aligned(profile_of("aa", grids=[[3], [8]]), "aa", [[4, 2, 1], [3, 1, 1]]).time_ns.tolist() == [
        2,
        1,
    ]


def test_mangled_names_match_with_template_arguments_where_the_profile_has_them():
    traced = ["_Z1kIfEvv", "_Z1kIdEvv"]
    assert aligned(profile_of(["void k<double>()", "void k<float>()"]), traced).time_ns.tolist() == [2, 1]
    assert aligned(profile_of(["k", "k"]), traced).time_ns.tolist() == [1, 2]


def test_traces_of_a_launch_range_find_their_place_in_the_whole_run():
    assert aligned(profile_of("abacabbc"), "abb").time_ns.tolist() == [5, 6, 7]


def test_a_launch_that_the_profiler_missed_does_not_shift_those_after_it():
    alignment = aligned(profile_of("abbab", [10, 1, 1, 30, 1]), "ababab")
    np.testing.assert_array_equal(alignment.time_ns, [10, 1, np.nan, 1, 30, 1])
    assert alignment.only_in_traces.tolist() == [2]
    assert alignment.only_in_traces_share == pytest.approx(20 / 63)


def test_launches_that_the_tracer_missed_are_reported_with_their_share_of_the_time():
    alignment = aligned(profile_of("axb", [10, 25, 65]), "ab")
    assert alignment.time_ns.tolist() == [10, 65]
    assert alignment.describe() == (
        "run.csv: 2 of 2 launches matched; 1 only in the profile (25.0% of its time)."
    )


def test_no_profiled_launch_is_used_twice_or_given_to_another_kernel():
    random = np.random.default_rng(0)
    for _ in range(100):
        traced, profiled = (random.choice(list("abc"), random.integers(8, 20)).tolist() for _ in range(2))
        rows = aligned(profile_of(profiled), traced).rows
        pairs = [(name, row) for name, row in zip(traced, rows.tolist(), strict=True) if row >= 0]
        assert all(profiled[row] == name for name, row in pairs)
        assert len(set(pairs)) == sum(min(traced.count(name), profiled.count(name)) for name in "abc")


def test_a_profile_of_another_program_is_refused():
    with pytest.raises(InputError, match="same program"):
        aligned(profile_of("xy"), "ab")


def test_kernels_of_one_name_in_two_namespaces_do_not_take_each_others_times():
    profile = profile_of(["bwd::k(float*)", "fwd::k(float*)"])
    assert aligned(profile, ["_ZN3fwd1kEPf", "_ZN3bwd1kEPf"]).time_ns.tolist() == [2, 1]
