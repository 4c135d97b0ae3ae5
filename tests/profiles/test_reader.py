import numpy as np
import pytest

from gcl_sampler.profiles import is_profile, read_profile
from gcl_sampler.support.errors import InputError
from tests.profiles.examples import (
    NCU_LONG,
    NCU_SUMMARY,
    NCU_WIDE,
    NSYS_STRINGS,
    NSYS_TRACE,
    NVPROF_TRACE,
    PYTORCH,
    ROCPROF_DATABASE,
    ROCPROF_SUMMARY,
    ROCPROF_TRACE,
    ROCPROF_V1,
    write_database,
)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="profile.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def assert_is_the_two_launch_program(profile):
    assert profile.names == ["scale(float *, int)", "sum(float *)"]
    assert profile.values("time_ns").tolist() == [2500, 1_250_000]
    assert profile.grids.prod(axis=1).tolist() == [16, 1]
    assert profile.blocks.prod(axis=1).tolist() == [128, 64]


@pytest.mark.parametrize(
    "text",
    [
        NCU_LONG.replace("Duration", "DURATION", 1),
        NCU_WIDE.replace("launch__grid_size", "LAUNCH__GRID_SIZE"),
        NSYS_TRACE.replace("[CUDA memcpy Host-to-Device]", "copy to the device"),
        NSYS_TRACE.replace("Grd", "Grd ").replace("CorrId", "Corr Id"),
        ROCPROF_V1.replace("Ns", " Ns"),
        NVPROF_TRACE.replace(",8,2,1", ",8E+00,2,1"),
        PYTORCH.replace("64", "64.0"),
    ],
    ids=[
        "a metric's case",
        "a column's case",
        "a copy without brackets",
        "nsys in words",
        "rocprof in words",
        "an exponent",
        "a point",
    ],
)
def test_other_spellings_give_the_same_launches(saved, text):
    assert_is_the_two_launch_program(read_profile(saved(text)))


def test_a_database_of_a_run_without_kernels_says_so(tmp_path):
    with pytest.raises(InputError, match="no kernel launches"):
        read_profile(write_database(tmp_path / "idle.sqlite", NSYS_STRINGS))


def test_a_database_of_another_program_is_refused_with_the_formats_that_are_read(tmp_path):
    with pytest.raises(InputError, match=r"(?s)not a profile.*rocprofv3's SQLite"):
        read_profile(write_database(tmp_path / "other.db", "CREATE TABLE kernels (version)"))


def test_rocprofs_database_gives_each_launch_its_counters(tmp_path):
    profile = read_profile(write_database(tmp_path / "results.db", ROCPROF_DATABASE))
    assert profile.values("SQ_WAVES").tolist() == [32, 1]


def test_each_process_of_nvprof_has_its_own_units_and_order(saved):
    second = NVPROF_TRACE.replace("s,ms", "s,us").replace("==7==", "==8==")
    assert read_profile(saved(NVPROF_TRACE + second)).values("time_ns").tolist() == [
        2500,
        1_250_000,
        2.5,
        1250,
    ]


def test_records_that_nvprof_dropped_are_reported(saved):
    warning = "==7== Warning: 1200 records have invalid timestamps due to insufficient device buffer space.\n"
    assert (
        "1,200 launches or copies were not measured" in read_profile(saved(warning + NVPROF_TRACE)).notes[0]
    )


def test_nvprofs_counters_are_read_launch_by_launch(saved):
    text = (
        '"Device","Context","Stream","Kernel","Correlation_ID","inst_executed","gld_throughput","l2_utilization"\n'
        ",,,,,,MB/s,\n"
        '"GPU (0)","1","7","k(int*)",43,640,1.500000,"Low (1)"\n'
    )
    metrics = read_profile(saved(text)).metrics
    assert {name: (metric.values.tolist(), metric.additive) for name, metric in metrics.items()} == {
        "warp_instructions": ([640], True),
        "gld_throughput": ([1.5e6], False),
    }


def test_nsight_computes_means_become_totals_but_its_rates_stay_means(saved):
    profile = read_profile(saved(NCU_SUMMARY.replace('int)","1"', 'int)","4"')), allow_summary=True)
    assert (profile.launch_count, profile.values("time_ns").tolist()) == (5, [1_250_000, 10_000])
    assert profile.values("Achieved Occupancy (%)")[1] == 40


def test_a_summary_of_api_calls_is_not_taken_for_kernels(saved):
    text = "Name,Calls,TotalDurationNs\nhipMemcpy,2,500\n__hipPushCallConfiguration,1,60\n"
    with pytest.raises(InputError, match="API calls or copies, not kernels"):
        read_profile(saved(text), allow_summary=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PYTORCH.replace('"kernel"', '"cpu_op"'), "no kernel launches"),
        (PYTORCH.replace("2.5", '"fast"'), "'fast' as the duration"),
        (PYTORCH.replace("2.5", "-2.5"), "launch 1 ends before it starts"),
        (PYTORCH.replace("64", "null"), "as the block of the kernel 'sum"),
        ('{"format_version": 1}', "is JSON, but not a profile"),
    ],
    ids=["no kernels", "text", "negative", "block", "other JSON"],
)
def test_json_that_gives_no_sound_launches_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_profile(saved(text))


def test_a_value_that_was_not_measured_stays_missing(saved):
    np.testing.assert_array_equal(read_profile(saved(NCU_LONG)).values("cycles"), [5312, np.nan])


def test_one_label_with_two_units_is_two_metrics(saved):
    profile = read_profile(saved(NCU_LONG))
    assert profile.values("Memory Throughput (%)")[0] == 19.5
    assert profile.values("Memory Throughput (byte/s)")[0] == 3.25e9


def test_numbers_in_a_german_locale_are_not_misread_for_the_dot_in_a_version(saved):
    text = NCU_LONG.replace('"5,312"', '"5.312"')
    for number in ("2.50", "19.50", "3.25", "1.25"):
        text = text.replace(f'"{number}"', f'"{number.replace(".", ",")}"')
    profile = read_profile(saved(text))
    assert (profile.values("cycles")[0], profile.total_ns) == (5312, 1_252_500)


def test_rocprof_counters_are_kept_in_base_units_and_its_bookkeeping_is_not(saved):
    metrics = read_profile(saved(ROCPROF_V1)).metrics
    assert {name: (metric.values.tolist(), metric.additive) for name, metric in metrics.items()} == {
        "time_ns": ([2500, 1_250_000], True),
        "dram_read_bytes": ([4096, 2048], True),
        "VALUBusy": ([12.5, 50], False),
    }


def test_rocprof_without_timestamps_has_no_time(saved):
    assert read_profile(saved("Index,KernelName,grd,wgr,SQ_WAVES\n0,k,64,64,1\n")).total_ns is None


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (NCU_LONG.replace('"2.50"', '"fast"'), 4, "not a number"),
        (NCU_LONG.replace('"usecond"', '"furlong"'), 4, "not one of time"),
        (NCU_LONG.replace('"1","7"', '"0","7"'), 9, "another kernel"),
        (NCU_WIDE.replace('"usecond"', '""'), 3, "no unit"),
        (NSYS_TRACE + "40,3,12,8", 6, "no value in column Name"),
        (NSYS_TRACE.replace("1250", "-1250"), 4, "negative"),
        (ROCPROF_V1.replace("1700000000000002501", "1.7E+18"), 2, "lost digits"),
        (ROCPROF_TRACE.replace("3500", "500"), 3, "ends before it starts"),
        (ROCPROF_V1.replace(",128,", ",0,"), 2, "not a grid or block size"),
        (NVPROF_TRACE.replace("s,ms,,,,,,,KB,,\n", ""), 6, "Duration has no unit"),
        (ROCPROF_SUMMARY.replace(",1,2500", ",0,2500"), 3, "not a number of launches"),
        (
            PYTORCH[: PYTORCH.index('"sum(')],
            PYTORCH.count("\n", 0, PYTORCH.index('"sum(')) + 1,
            "not valid JSON",
        ),
        (NVPROF_TRACE.replace(",8,2,1", ",,2,1"), 7, "no value in column Grid X"),
        (ROCPROF_SUMMARY + '"cut(int, fl', 5, "ends inside a quoted cell"),
        ("launch,cycles\n1,5\n", 1, "no header row"),
    ],
    ids=lambda value: value if len(str(value)) < 30 else "",
)
def test_a_damaged_profile_is_refused_with_its_line_and_cause(saved, text, line, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_profile(saved(text))
    assert refusal.value.line == line


def test_a_profilers_own_report_is_answered_with_the_export_command(saved):
    with pytest.raises(InputError, match="nsys export"):
        read_profile(saved("\0", name="run.nsys-rep"))


def test_results_and_missing_files_are_not_profiles(saved, tmp_path):
    assert not is_profile(saved("launch,kernel_name,cycles\n1,k,5\n"))
    assert not is_profile(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("name", "launches", "total_ns"),
    [
        ("ncu-long.csv", 1, 6750),
        ("ncu-wide-with-banner.txt", 3, 8160),
        ("nsys-gpu-trace.csv", 1, 13_935_631),
        ("nsys-assignment-a.sqlite", 9359, 15_528_020),
        ("nsys-assignment-b.sqlite", 9054, 15_013_541),
    ],
)
def test_real_exports_load(shared, name, launches, total_ns):
    profile = read_profile(shared / "profiles" / name)
    assert (len(profile), profile.total_ns) == (launches, total_ns)


@pytest.mark.parametrize(
    "text",
    [
        "Process_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n1000,1,b,5,9\n999,1,a,5,9\n",
        "Process ID,ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n"
        "1000,1,b,Duration,ns,4\n999,0,a,Duration,ns,4\n",
    ],
    ids=["rocprof", "Nsight Compute"],
)
def test_processes_come_in_the_order_of_their_numbers(saved, text):
    assert read_profile(saved(text)).names == ["a", "b"]
