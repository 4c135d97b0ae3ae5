import sqlite3
from contextlib import closing

import numpy as np
import pytest

from gcl_sampler.profiles import is_profile, read_profile
from gcl_sampler.support.errors import InputError

NCU_LONG = """\
grid: (8,1,1), "quoted
==PROF== Connected to process 7
"ID","Process ID","Kernel Name","Block Size","Grid Size","CC","Metric Name","Metric Unit","Metric Value"
"0","7","scale(float *, int)","(32, 4, 1)","(8, 2, 1)","8.6","Duration","usecond","2.50"
"0","7","scale(float *, int)","(32, 4, 1)","(8, 2, 1)","8.6","Elapsed Cycles","cycle","5,312"
"0","7","scale(float *, int)","(32, 4, 1)","(8, 2, 1)","8.6","Memory Throughput","%","19.50"
"0","7","scale(float *, int)","(32, 4, 1)","(8, 2, 1)","8.6","Memory Throughput","Gbyte/s","3.25"
"0","7","scale(float *, int)","(32, 4, 1)","(8, 2, 1)","8.6","","",""
"1","7","sum(float *)","(64, 1, 1)","(1, 1, 1)","8.6","Duration","ms","1.25"
"1","7","sum(float *)","(64, 1, 1)","(1, 1, 1)","8.6","Elapsed Cycles","cycle","n/a"
==PROF== Disconnected from process 7
"""
NCU_WIDE = """\
"ID","Kernel Name","gpu__time_duration.sum","launch__grid_size","launch__block_size","inst__list"
"","","usecond","","","inst"
"0","scale(float *, int)","2.50","16","128","1; 2"
"1","sum(float *)","1,250.00","1","64","3; 4"
"""
NSYS_TRACE = """\
Processing [run.sqlite] with [cuda_gpu_trace.py]...
Start (us),Duration (us),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Strm,Name
1,9,3,,,,,,,7,[CUDA memcpy Host-to-Device]
20,1250,11,1,1,1,64,1,1,8,sum(float *)
30,2.5,10,8,2,1,32,4,1,7,"scale(float *, int)"
"""
NSYS_EXECUTION = """\
API Start (ns),API Dur (ns),Kernel Start (ns),Kernel Dur (ns),PID,GridXYZ,BlockXYZ,Kernel Name
10,5,900,2500,7,   8    2    1,  32    4    1,"scale(float *, int)"
20,5,100,1250000,7,   1    1    1,  64    1    1,sum(float *)
"""
ROCPROF_V1 = """\
Index,KernelName,gpu-id,grd,wgr,sig,FETCH_SIZE,VALUBusy,BeginNs,EndNs
0,"scale(float *, int)",0,2048,128,0x0,4,12.5,1700000000000000001,1700000000000002501
1,sum(float *),0,64,64,0x0,2,50,1700000000000003001,1700000000001253001
"""
ROCPROF_TRACE = """\
Kind,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Workgroup_Size_X,Workgroup_Size_Y,\
Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z
KERNEL_DISPATCH,2,sum(float *),5000,1255000,64,1,1,64,1,1
KERNEL_DISPATCH,1,"scale(float *, int)",1000,3500,32,4,1,256,8,1
"""
ROCPROF_COUNTERS = """\
Dispatch_Id,Grid_Size,Kernel_Name,Workgroup_Size,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp
1,2048,"scale(float *, int)",128,SQ_WAVES,32,1000,3500
1,2048,"scale(float *, int)",128,GRBM_GUI_ACTIVE,5312,1000,3500
2,64,sum(float *),64,SQ_WAVES,1,5000,1255000
"""
EVERY_FORMAT = pytest.mark.parametrize(
    "text",
    [NCU_LONG, NCU_WIDE, NSYS_TRACE, NSYS_EXECUTION, ROCPROF_V1, ROCPROF_TRACE, ROCPROF_COUNTERS],
    ids=["ncu-long", "ncu-wide", "nsys-trace", "nsys-exec", "rocprof-v1", "rocprofv3", "rocprofv3-counters"],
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


@EVERY_FORMAT
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n\r\n", "utf-16")])
def test_every_format_gives_the_same_launches_in_launch_order_and_base_units(saved, text, newline, encoding):
    path = saved(text.replace("\n", newline), encoding)
    assert is_profile(path)
    assert_is_the_two_launch_program(read_profile(path))


@pytest.mark.parametrize(
    "text",
    [
        NCU_LONG.replace("Duration", "DURATION", 1),
        NCU_WIDE.replace("launch__grid_size", "LAUNCH__GRID_SIZE"),
        NSYS_TRACE.replace("[CUDA memcpy Host-to-Device]", "copy to the device"),
    ],
    ids=["a metric's case", "a column's case", "a copy without brackets"],
)
def test_other_spellings_give_the_same_launches(saved, text):
    assert_is_the_two_launch_program(read_profile(saved(text)))


def write_database(path, kernels):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE StringIds (id, value)")
        database.execute("INSERT INTO StringIds VALUES (5, 'scale(float *, int)'), (6, 'sum(float *)')")
        if kernels:
            database.execute(
                "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, correlationId, demangledName, "
                "registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ)"
            )
            database.execute(f"INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES {kernels}")
    return path


def test_a_database_is_read_in_the_hosts_order_and_left_unchanged(tmp_path):
    kernels = "(10, 1250010, 2, 6, 8, 1, 1, 1, 64, 1, 1), (50, 2550, 1, 5, 8, 8, 2, 1, 32, 4, 1)"
    path = write_database(tmp_path / "odd #1?.sqlite", kernels)
    before = path.read_bytes()
    assert_is_the_two_launch_program(read_profile(path))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_database_of_a_run_without_kernels_says_so(tmp_path):
    with pytest.raises(InputError, match="no kernel launches"):
        read_profile(write_database(tmp_path / "idle.sqlite", None))


def test_a_database_cut_short_is_refused(tmp_path):
    path = write_database(tmp_path / "cut.sqlite", "(1, 2, 1, 5, 8, 1, 1, 1, 1, 1, 1)")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be read"):
        read_profile(path)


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
