from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.profiles import Metric, Profile
from gcl_sampler.profiles.comparison import compare_profiles, read_renames
from gcl_sampler.support.errors import InputError


def variant(launches, path="run.csv", **metrics):
    names, times = zip(*launches, strict=True)
    no_sizes = np.empty((len(names), 0), int)
    metrics = {"time_ns": Metric(np.array(times, float), "ns", additive=True), **metrics}
    return Profile(Path(path), "test", names, no_sizes, no_sizes, metrics)


def by_kernel(comparison, part, metric="time_ns"):
    return [(kernel["name"], kernel[part][metric]) for kernel in comparison.to_json()["kernels"]]


def test_kernels_pair_across_programming_models_with_the_largest_difference_first():
    cuda = variant([("_Z10add_kernelPf", 10), ("_Z10add_kernelPf", 10), ("_Z11copy_kernelPf", 40)])
    openmp = variant([("__omp_offloading_2a_ff__Z3addPf_l9", 30), ("__omp_offloading_2a_ff_copy_l3", 10)])
    ratios = by_kernel(compare_profiles([cuda, openmp]), "ratios")
    assert ratios == [("copy_kernel", [1, 0.25]), ("add_kernel", [1, 1.5])]


def test_template_instances_stay_apart_unless_a_variant_cannot_tell_them_apart():
    both = variant([("void k<float>()", 1), ("void k<double>()", 4)])
    one = variant([("_Z1kIfEvv", 2)])
    assert by_kernel(compare_profiles([both, one]), "values") == [
        ("k<float>", [1, 2]),
        ("k<double>", [4, None]),
    ]
    assert by_kernel(compare_profiles([both, variant([("k", 7)])]), "values") == [("k", [5, 7])]


def test_missing_values_stay_missing_and_rates_are_averaged_over_time():
    first = variant(
        [("k", 10), ("k", 30)],
        cycles=Metric(np.array([5, np.nan]), "cycle", additive=True),
        busy=Metric(np.array([20.0, 60.0]), "%", additive=False),
    )
    comparison = compare_profiles([first, variant([("k", 10)])])
    assert by_kernel(comparison, "values", "cycles") == [("k", [None, None])]
    assert by_kernel(comparison, "values", "busy") == [("k", [50, None])]


def test_the_whole_program_is_compared_on_the_kernels_that_all_variants_have():
    comparison = compare_profiles([variant([("a", 1), ("b", 2), ("c", 50)]), variant([("b", 4), ("a", 5)])])
    assert comparison.to_json()["common"] == {"time_ns": [3, 9], "launches": [2, 2]}
    assert "1 of 3" in comparison.notes[0]


def test_a_total_that_lacks_some_launches_says_so():
    (note,) = compare_profiles([variant([("a", 1), ("a", np.nan)])]).notes
    assert note == "The total of run leaves out the launches that have no time: 1."


def test_a_baseline_of_zero_gives_no_ratio():
    assert by_kernel(compare_profiles([variant([("k", 0)]), variant([("k", 3)])]), "ratios") == [
        ("k", [None, None])
    ]


def test_a_map_pairs_kernels_that_share_no_name(tmp_path):
    profiles = [variant([("_Z4gemmPf", 8)]), variant([("void pack<4>(int)", 1), ("multiply", 3)])]
    (tmp_path / "map.csv").write_text("Kernel;As\r\npack;gemm\r\nmultiply;gemm\r\n")
    comparison = compare_profiles(profiles, read_renames(tmp_path / "map.csv", profiles))
    assert by_kernel(comparison, "values") == [("gemm", [8, 4])]


def test_a_map_that_names_an_unknown_kernel_is_refused(tmp_path):
    (tmp_path / "map.csv").write_text("kernel,as\nk,x\ntypo,x\n")
    with pytest.raises(InputError, match=r"map\.csv:3: .*'typo'"):
        read_renames(tmp_path / "map.csv", [variant([("k", 1)])])


def test_files_of_one_name_are_labelled_by_their_directories():
    profiles = [variant([("k", 1)], f"{gpu}/run.csv") for gpu in ("a100", "mi250")]
    assert compare_profiles(profiles).labels == ["a100/run.csv", "mi250/run.csv"]
