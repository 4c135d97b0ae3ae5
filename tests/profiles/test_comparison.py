from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.profiles import Metric, Profile
from gcl_sampler.profiles.comparison import compare_profiles
from gcl_sampler.profiles.kernel_map import read_renames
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
        ("k<double>", [4, None]),
        ("k<float>", [1, 2]),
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
    assert note == "run: 1 of 2 launches were not measured. They have no time, and the total lacks them."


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


def test_a_large_difference_ranks_above_a_large_ratio_of_small_times():
    comparison = compare_profiles(
        [variant([("tiny", 1), ("big", 900)]), variant([("tiny", 9), ("big", 800)])]
    )
    assert by_kernel(comparison, "differences") == [("big", [0, -100]), ("tiny", [0, 8])]


def test_kernels_that_one_variant_prints_without_namespaces_are_added_up_with_a_note():
    comparison = compare_profiles(
        [variant([("a::k()", 1), ("b::k()", 2)]), variant([("k()", 3), ("k()", 4)])]
    )
    assert by_kernel(comparison, "values") == [("k", [3, 7])]
    assert comparison.notes[0].endswith("added up: k.")


def test_namespaces_pair_by_their_innermost_and_a_renamed_one_does_not_part_a_kernel():
    whole = variant([("at::native::k()", 1), ("mine::k()", 2), ("cub::v1::scan()", 3)])
    partial = variant([("native::k()", 10), ("mine::k()", 30), ("cub::v2::scan()", 4)])
    assert by_kernel(compare_profiles([whole, partial]), "values") == [
        ("mine::k", [2, 30]),
        ("native::k", [1, 10]),
        ("scan", [3, 4]),
    ]


def test_no_two_kernels_share_a_label_however_alike_their_names():
    long = "x" * 90
    names = [
        *(f"void k<{long}<{arguments}>>(int)" for arguments in ("int, float", "float, int", "int, int")),
        *(f"{scope}::same::k(int)" for scope in "ab"),
        *("k(const float*)", "k(float*)", f"{long}a", f"{long}b"),
    ]
    labels = [kernel.name for kernel in compare_profiles([variant([(name, 1) for name in names])]).kernels]
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) < 125


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("a::k,x", {"a::k(int)": "x", "a::k(float)": "x"}),
        ("a::k(float),x\nk,y", {"a::k(float)": "x", "a::k(int)": "y", "b::k(int)": "y", "k(int)": "y"}),
        ("_ZN1b1kEi,x", {"b::k(int)": "x"}),
    ],
)
def test_a_maps_row_covers_the_names_that_have_all_it_spells_out(tmp_path, rows, expected):
    (tmp_path / "map.csv").write_text(f"kernel,as\n{rows}\n")
    profile = variant([(name, 1) for name in ("a::k(int)", "a::k(float)", "b::k(int)", "k(int)")])
    assert read_renames(tmp_path / "map.csv", [profile]) == expected
