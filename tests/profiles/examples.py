"""One program of two launches, as each profiler exports it.

`scale` runs first, 16 blocks of 128 threads for 2,500 ns, and then `sum`, one block of 64 for 1.25 ms. Most
examples also hold a copy, and list the launches in another order than the host made them.
"""

import gzip
import json
import sqlite3
from contextlib import closing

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
NCU_SUMMARY = """\
==PROF== Connected to process 7
"Process ID","Kernel Name","Invocations","Metric Name","Metric Unit","Minimum","Maximum","Average"
"7","sum(float *)","1","Duration","ms","1.25","1.25","1.25"
"7","scale(float *, int)","1","Duration","us","2.50","2.50","2.50"
"7","scale(float *, int)","1","Achieved Occupancy","%","40.00","40.00","40.00"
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
NVPROF_TRACE = """\
==7== NVPROF is profiling process 7, command: ./demo
==7== Profiling result:
"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z","Size","Name","Correlation_ID"
s,ms,,,,,,,KB,,
0.100000,0.001500,,,,,,,4.000000,"[CUDA memcpy HtoD]",3
0.200000,1.250000,1,1,1,64,1,1,,"sum(float *)",11
0.300000,0.002500,8,2,1,32,4,1,,"scale(float *, int)",10
"""
NVPROF_OLD_TRACE = """\
"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z","Name"
us,us,,,,,,,
1.000000,2.500000,8,2,1,32,4,1,"scale(float *, int) [10]"
9.000000,1250.000000,1,1,1,64,1,1,"sum(float *) [11]"
"""
NSYS_SUMMARY = """\
Time (%),Total Time (ns),Num Calls,Avg (ns),Name
100.0,70000,2,35000.0,cudaLaunchKernel

Processing [run.sqlite] with [cuda_gpu_kern_sum.py]...
Time (%),Total Time (ns),Instances,Avg (ns),Name
99.8,1250000,1,1250000.0,sum(float *)
0.2,2500,1,2500.0,"scale(float *, int)"

Processing [run.sqlite] with [cuda_gpu_mem_time_sum.py]...
Time (%),Total Time (ns),Count,Avg (ns),Operation
100.0,1500,1,1500.0,[CUDA memcpy Host-to-Device]
"""
NSYS_GPU_SUMMARY = """\
Time (%),Total Time (us),Instances,Category,Operation
99.7,1250,1,CUDA_KERNEL,sum(float *)
0.2,2.5,1,CUDA_KERNEL,"scale(float *, int)"
0.1,1.5,1,MEMORY_OPER,[CUDA memcpy Host-to-Device]
"""
ROCPROF_SUMMARY = """\
"Name","Calls","TotalDurationNs","AverageNs","Percentage"
"sum(float *)",1,1250000,1250000.000000,99.7
"scale(float *, int)",1,2500,2500.000000,0.2
"__amd_rocclr_copyBuffer",3,1500,500.000000,0.1
"""
NVPROF_SUMMARY = """\
==7== Profiling result:
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,us,
"GPU activities",99.700000,1.250000,1,1250.0,1250.0,1250.0,"sum(float *)"
"GPU activities",0.200000,0.002500,1,2.5,2.5,2.5,"scale(float *, int)"
"GPU activities",0.100000,0.001500,1,1.5,1.5,1.5,"[CUDA memcpy HtoD]"
"API calls",100.000000,0.070000,2,35.0,35.0,35.0,"cudaLaunchKernel"

==7== NVTX result:
==7==   Thread "<unnamed>" (id = 1)
==7==       Range "step"
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,us,
"GPU activities",100.000000,1.250000,1,1250.0,1250.0,1250.0,"sum(float *)"
"""


def kernel_event(name, start_us, duration_us, correlation, grid, block):
    arguments = {"correlation": correlation, "grid": grid, "block": block}
    return {"ph": "X", "cat": "kernel", "name": name, "ts": start_us, "dur": duration_us, "args": arguments}


PYTORCH = json.dumps(
    {
        "schemaVersion": 1,
        "traceEvents": [
            {"ph": "M", "name": "process_name", "args": {"name": "python"}},
            {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 1, "dur": 35},
            {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "ts": 5, "dur": 1.5},
            {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "ts": 20, "dur": 1300},
            kernel_event("sum(float *)", 20, 1250, 11, [1, 1, 1], [64, 1, 1]),
            kernel_event("scale(float *, int)", 30, 2.5, 10, [8, 2, 1], [32, 4, 1]),
        ],
    },
    indent=1,
)
NSYS_STRINGS = """
CREATE TABLE StringIds (id, value);
INSERT INTO StringIds VALUES (5, 'scale(float *, int)'), (6, 'sum(float *)');
"""
NSYS_DATABASE = f"""{NSYS_STRINGS}
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
    start, end, correlationId, demangledName, registersPerThread,
    gridX, gridY, gridZ, blockX, blockY, blockZ);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
    (10, 1250010, 2, 6, 8, 1, 1, 1, 64, 1, 1), (50, 2550, 1, 5, 8, 8, 2, 1, 32, 4, 1);
"""
ROCPROF_DATABASE = """
CREATE TABLE rocpd_kernel_dispatch_0a1b (guid, pid, dispatch_id, name, start, end,
    grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z);
INSERT INTO rocpd_kernel_dispatch_0a1b VALUES
    ('0a1b', 7, 1, '__amd_rocclr_fillBufferAligned', 1, 9, 256, 1, 1, 256, 1, 1),
    ('0a1b', 7, 3, 'sum(float *)', 10, 1250010, 64, 1, 1, 64, 1, 1),
    ('0a1b', 7, 2, 'scale(float *, int)', 50, 2550, 256, 8, 1, 32, 4, 1);
CREATE VIEW kernels AS SELECT * FROM rocpd_kernel_dispatch_0a1b;
CREATE TABLE counters_collection (guid, pid, dispatch_id, counter_name, value);
INSERT INTO counters_collection VALUES
    ('0a1b', 7, 3, 'SQ_WAVES', 1), ('0a1b', 7, 2, 'SQ_WAVES', 32), ('0a1b', 7, 1, 'SQ_WAVES', 4);
"""

TEXTS = {
    "ncu-long": NCU_LONG,
    "ncu-wide": NCU_WIDE,
    "ncu-summary": NCU_SUMMARY,
    "nsys-trace": NSYS_TRACE,
    "nsys-exec": NSYS_EXECUTION,
    "nsys-summary": NSYS_SUMMARY,
    "nsys-gpu-summary": NSYS_GPU_SUMMARY,
    "nvprof": NVPROF_TRACE,
    "nvprof-old": NVPROF_OLD_TRACE,
    "nvprof-summary": NVPROF_SUMMARY,
    "rocprof-v1": ROCPROF_V1,
    "rocprofv3": ROCPROF_TRACE,
    "rocprofv3-counters": ROCPROF_COUNTERS,
    "rocprof-summary": ROCPROF_SUMMARY,
    "pytorch": PYTORCH,
    "pytorch-old": PYTORCH.replace('"kernel"', '"Kernel"'),
}
DATABASES = {"nsys-sqlite": NSYS_DATABASE, "rocprofv3-sqlite": ROCPROF_DATABASE}
EXAMPLES = [*TEXTS, *DATABASES, "pytorch-gzip"]


def write_database(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def write_example(name, path):
    if name in DATABASES:
        return write_database(path, DATABASES[name])
    path.write_bytes(gzip.compress(PYTORCH.encode()) if name == "pytorch-gzip" else TEXTS[name].encode())
    return path
