"""Profiles that the first release misread or refused, through `compare`, each with its right value."""

import gzip
import shutil
from pathlib import Path

import pytest

from gcl_sampler.profiles import read_profile
from tests.cli.program import refusal, run
from tests.formats.release import unpack
from tests.profiles.examples import (
    NSYS_DATABASE,
    NSYS_TRACE,
    PYTORCH,
    ROCPROF_DATABASE,
    ROCPROF_TRACE,
    write_database,
)
from tests.report.pages import page_data

INPUTS = Path(__file__).with_name("inputs")
NAMES = INPUTS / "compare-names"
SUMMARIES = ["summary-exports/r_cuda_gpu_kern_sum.csv", "summary-exports/results.stats.csv"]


@pytest.fixture(autouse=True)
def _in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compared(*arguments):
    return run("compare", *arguments, "--json").json


def totals(path):
    (profile,) = compared(path)["profiles"]
    return profile["launches"], profile["total_ns"]


def by_kernel(document, part, metric="time_ns"):
    """The last variant's figure for each kernel, in the order given."""
    return {kernel["name"]: kernel[part][metric][-1] for kernel in document["kernels"]}


def said_everywhere(sentence, *arguments):
    """Whether the terminal, the JSON and the page all have a note with this text."""
    places = [
        [run("compare", *arguments).stdout],
        compared(*arguments)["notes"],
        page_data(Path("comparison.html"))["caveats"],
    ]
    return all(any(sentence in note for note in notes) for notes in places)


def saved(text, name="profile.csv"):
    Path(name).write_text(text)
    return Path(name)


@pytest.mark.parametrize(
    ("name", "launches", "total_ns"),
    [
        ("rocprof-fractional-time/pmc_perf.csv", 2, 12_000),
        ("rocprof-duration-column/k_kernel_trace.csv", 2, 10_000),
        ("rocprof-copies/rocprofv3_kernel_trace.csv", 1, 2_000),
        ("rocprof-sqlite/1_results.db", 2, 10_000),
        ("torch-chrome-trace/p.pt.trace.json", 2, 10_000),
        ("nvprof-gpu-trace/p.csv", 2, 10_000),
        *((summary, 5, 10_000) for summary in SUMMARIES),
    ],
)
def test_a_profile_gives_its_launches_and_their_time(name, launches, total_ns):
    assert totals(INPUTS / name) == (launches, total_ns)


def test_pytorchs_trace_is_read_gzipped():
    Path("p.json.gz").write_bytes(gzip.compress((INPUTS / "torch-chrome-trace/p.pt.trace.json").read_bytes()))
    assert totals("p.json.gz") == (2, 10_000)


def test_time_in_cuda_graphs_is_reported_with_the_option_that_shows_their_kernels():
    profile = INPUTS / "nsys-cuda-graph/p.sqlite"
    assert said_everywhere("1,960,000 of 1,964,000 ns ran in CUDA graphs", profile)
    assert said_everywhere("--cuda-graph-trace=node", profile)


def test_a_run_of_graphs_alone_is_refused_with_that_option():
    profile = shutil.copyfile(INPUTS / "nsys-cuda-graph/p.sqlite", "graphs.sqlite")
    write_database(profile, "DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL")
    assert "--cuda-graph-trace=node" in refusal("compare", profile)


def test_launches_with_zero_timestamps_are_reported_as_not_measured():
    profile = INPUTS / "nsys-zero-timestamps/p.sqlite"
    assert said_everywhere("2 of 4 launches were not measured", profile)
    document = compared(profile)
    assert document["profiles"][0]["unmeasured_launches"] == 2
    assert by_kernel(document, "values") == {"warm_up": None}
    assert "time_ns by kernel" in run("compare", profile).stdout


@pytest.mark.parametrize(
    "write",
    [
        lambda: saved(NSYS_TRACE.replace("30,2.5,", "0,0,")),
        lambda: saved(ROCPROF_TRACE.replace("1000,3500", "0,0")),
        lambda: saved(ROCPROF_TRACE.replace("1000,3500", "1000,0")),
        lambda: saved(PYTORCH.replace("2.5", "0")),
        lambda: write_database("p.sqlite", NSYS_DATABASE.replace("50, 2550", "50, 0")),
        lambda: write_database("p.db", ROCPROF_DATABASE.replace("50, 2550", "0, 0")),
    ],
    ids=["nsys", "rocprof", "rocprof's end", "pytorch", "nsys database's end", "rocprof's database"],
)
def test_no_format_lets_a_launch_take_no_time(write):
    (profile,) = compared(write())["profiles"]
    assert (profile["launches"], profile["unmeasured_launches"], profile["total_ns"]) == (2, 1, 1_250_000)


def test_a_profile_given_as_results_brings_its_warnings():
    plan = unpack(Path("release")) / "plan"
    rows = [
        ("scale", 32, 0 if launch == 3 else 500) if launch % 2 else ("add_up", 2, 900)
        for launch in range(1, 11)
    ]
    lines = [f"{time},{grid},1,1,32,1,1,{name}\n" for name, grid, time in rows]
    profile = saved("Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Name\n" + "".join(lines))
    output = run("estimate", plan, "--results", profile, "--json")
    assert output.json["time_ns"]["estimate"] == 5 * 500 + 5 * 900
    assert "1 of 10 launches were not measured" in output.stderr


def test_rocprofs_durations_ids_and_sizes_are_not_counters():
    assert set(compared(INPUTS / "rocprof-duration-column/k_kernel_trace.csv")["units"]) == {
        "time_ns",
        "launches",
    }
    joined = saved(
        "Dispatch_ID,Kernel_Name,Wave_Size_1,Correlation_ID_1,LDS_Per_Workgroup_2,Arch_VGPR_1,Grid_Size.1,"
        "End_Timestamp_1,SQ_WAVES_EQ_64,Duration_ns\n0,k,64,3,0,8,4096,9,5,700\n"
    )
    assert compared(joined)["common"] == {"time_ns": [700], "SQ_WAVES_EQ_64": [5], "launches": [1]}


@pytest.mark.parametrize("summary", SUMMARIES)
def test_a_summary_is_compared_by_kernel_and_refused_by_name_where_launches_are_needed(summary):
    document = compared(INPUTS / summary)
    assert by_kernel(document, "values") == {"blend": 8000, "fill": 2000}
    assert by_kernel(document, "values", "launches") == {"blend": 4, "fill": 1}
    files = unpack(Path("release"))
    for command in (
        ["estimate", files / "plan", "--results"],
        ["evaluate", files / "traces", "-j", 1, "--truth"],
        ["sample", files / "traces", "-j", 1, "-o", "plan", "--method", "stem-root", "--profile"],
    ):
        assert f"{Path(summary).name}: is a summary by kernel" in refusal(*command, INPUTS / summary)


def test_kernels_of_one_bare_name_stay_apart_by_namespace_and_parameters():
    assert by_kernel(compared(NAMES / "ns_n.csv", NAMES / "ns_b.csv"), "ratios") == {
        "fwd::kernel": 4,
        "bwd::kernel": pytest.approx(2 / 3),
        "solver::apply": 1.8,
        "precond::apply": 0.2,
        "scale(float*)": 1,
        "scale(double*)": 1,
    }


def test_a_map_tells_namespaces_apart():
    kernel_map = saved("kernel,as\nfwd::kernel,forward\nbwd::kernel,backward\nsolver::apply,forward\n")
    values = by_kernel(compared(NAMES / "ns_n.csv", NAMES / "ns_b.csv", "--map", kernel_map), "values")
    assert (values["forward"], values["backward"], values["apply"]) == (4000 + 9000, 6000, 1000)


@pytest.mark.parametrize("spill_is_first", [True, False])
def test_a_count_that_rises_from_zero_ranks_first(spill_is_first):
    variants = [NAMES / "z_a.csv", NAMES / "z_b.csv"]
    if not spill_is_first:
        variants = [saved(path.read_text().replace("\n0,", "\n2,"), path.name) for path in variants]
    differences = by_kernel(compared(*variants), "differences", "dram_write_bytes")
    assert list(differences.items()) == [("spill", 9_000_000), ("other", 10)]
    assert said_everywhere("Up from 0 in the baseline: dram_write_bytes of spill", *variants)


def test_float_and_double_kernels_get_distinct_labels_and_a_kernel_is_new_or_gone():
    document = compared(NAMES / "pt_a.csv", NAMES / "pt_b.csv")
    additions = {name: ratio for name, ratio in by_kernel(document, "ratios").items() if "_add" in name}
    assert [("float" in name, "double" in name, ratio) for name, ratio in additions.items()] == [
        (True, False, 3),
        (False, True, 1),
    ]
    assert [(kernel["name"], kernel["presence"][1]) for kernel in document["kernels"][:2]] == [
        ("ampere_sgemm_128x64_nn", "gone"),
        ("sm90_xmma_gemm_f32f32", "new"),
    ]


def test_the_terminal_has_a_column_for_the_difference_and_unmatched_kernels_are_named():
    variants = NAMES / "pt_a.csv", NAMES / "pt_b.csv"
    lines = run("compare", *variants).stdout.splitlines()
    assert [line.split()[-2:] for line in lines[4:7]] == [
        ["ratio", "difference"],
        ["gone", "-7,000"],
        ["new", "+3,000"],
    ]
    assert said_everywhere("Unmatched in pt_a, with 64.8% of its time: ampere_sgemm_128x64_nn", *variants)


@pytest.mark.parametrize(("chiplets", "cycles"), [(1, 21_000), (2, None), (8, None)])
def test_busy_cycles_summed_over_chiplets_are_not_called_cycles(chiplets, cycles):
    header = "Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,GRBM_GUI_ACTIVE\n"
    document = compared(saved(f"{header}1,k,5000,15000,{21_000 * chiplets}\n"))
    assert document["common"].get("cycles", [None]) == [cycles]
    assert any("chiplets" in note for note in document["notes"]) == (cycles is None)


def test_busy_cycles_without_times_to_check_them_keep_their_own_name():
    assert list(read_profile(saved("Index,KernelName,grd,GRBM_GUI_ACTIVE\n0,k,64,9\n")).metrics) == [
        "GRBM_GUI_ACTIVE"
    ]


def test_compare_replaces_its_own_page_but_no_other_file():
    profile = shutil.copyfile(NAMES / "z_a.csv", "z_a.csv")
    mine = saved("<!doctype html><title>My notes</title>", "comparison.html")
    kernel_map = saved("kernel,as\nspill,s\n", "map.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "not an earlier output" in refusal("compare", profile)
    assert "is also an input" in refusal("compare", profile, "-o", profile)
    assert "is also an input" in refusal("compare", profile, "--map", kernel_map, "-o", kernel_map)
    assert "empty" in refusal("compare", profile, "-o", "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    mine.unlink()
    for _ in range(2):
        run("compare", profile)


@pytest.fixture
def swept():
    """A plan with a sweep that changes nothing, so that its true ratio is 1."""
    files = unpack(Path("release"))
    run("sample", files / "traces", "-o", "p", "-j", 1)
    run("simulate", "p", "--simulator", "builtin", "--sweep", "same=turing", "-j", 1)
    return Path("p")


def test_a_sweep_is_compared_with_its_own_baseline_without_a_warning(swept):
    document = compared(swept, swept / "results.same.csv")
    assert set(by_kernel(document, "ratios").values()) == {1}
    assert [note for note in document["notes"] if "Warning" in note] == []
    assert [one["question"]["simulator"] for one in document["profiles"]] == ["builtin", "builtin"]


@pytest.mark.parametrize("change", [("--launch-latency", 5000), ("--gpu", "ampere")])
def test_an_old_sweep_is_never_divided_by_a_new_baseline(swept, change):
    old_files = {path: path.read_bytes() for path in swept.glob("results.same.*")}
    run("simulate", swept, "--simulator", "builtin", *change, "-j", 1)
    refusal("compare", swept, swept / "results.same.csv")
    for path, content in old_files.items():
        path.write_bytes(content)
    assert "against a baseline with another" in refusal("compare", swept, swept / "results.same.csv")


def test_a_difference_in_how_two_plans_were_simulated_is_flagged_everywhere(swept):
    other = shutil.copytree(swept, "q")
    run("simulate", other, "--simulator", "builtin", "--gpu", "ampere", "--launch-latency", 5000, "-j", 1)
    assert said_everywhere("q differs from p in its GPU (ampere against turing)", swept, other)
    assert said_everywhere(
        "Warning: q differs from p in its launch latency (5,000 cycles against 0", swept, other
    )
    assert "builtin on ampere, launch latency 5,000" in page_data(Path("comparison.html"))["cards"][1]["note"]


def test_results_of_other_traces_are_refused_as_truth(swept):
    message = refusal("evaluate", "release/first-pass", "--truth", swept / "results.csv", "-j", 1)
    assert "other traces" in message
