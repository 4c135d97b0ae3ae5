"""HyFiSS's own trace layout, written by hand from its description, and our conversion to it."""

import lzma

import pytest

from gcl_sampler.plans import Results
from gcl_sampler.simulation.hyfiss.convert import write_application
from gcl_sampler.simulation.hyfiss.report import read_report
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.traces import Launch, open_workload, read_launch, summarise
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.real_simulators import HYFISS, real_binary
from tests.simulation.workloads import RECORDED, contract_kernel
from tests.traces import synthetic

LAUNCHES = (1, 2)
BLOCKS = 11  # so that warp ids differ between hex and decimal
BASE = 0x7F2000000000
SETTINGS = {
    "kernel_name": "copy",
    "num_registers": 16,
    "shared_mem_bytes": 0,
    "grid_size": BLOCKS,
    "block_size": 32,
    "cuda_stream_id": 0,
    **{"grid_dim_x": BLOCKS, "grid_dim_y": 1, "grid_dim_z": 1, "tb_dim_x": 32, "tb_dim_y": 1, "tb_dim_z": 1},
    "shmem_base_addr": 0x7F1001000000,
    "local_base_addr": 0x7F1002000000,
}
PROGRAM = {
    0x00: ("S2R 1 R2 0", "!"),
    0x10: ("ISETP.GE.AND 1 P0 1 R2", "!"),
    0x20: ("@!P0 LDG.E.SYS 1 R4 1 R2", "ffff"),
    0x30: ("STG.E.SYS 1 [R2] 1 R4", "!"),
    0x40: ("EXIT 0 0", "!"),
}


def accesses(block):
    return [
        f"20 LDG.E.SYS ffff 1 1 {BASE + 128 * block:#x} 2 4:15 0:16 ",
        f"30 STG.E.SYS ffffffff 2 1 {BASE + 0x10000 + 128 * block:#x} 1 4:31 ",
    ]


def application_files(flat):
    placements = [
        f"2,{sm},{''.join(f'({launch},{sm},{launch}),' for launch in LAUNCHES)}" for sm in range(BLOCKS)
    ]
    files = {
        "configs/app.config": [
            "# written by hand",
            *(f"-kernel_{launch}_{key} {value}" for launch in LAUNCHES for key, value in SETTINGS.items()),
            "-app_kernels_id 1,2",
            "-device_concurrentKernels 0",
        ],
        "configs/instn.config": [f"{n} {pc:x} {text}" for n in LAUNCHES for pc, (text, _) in PROGRAM.items()],
        "configs/issue.config": [
            f"-trace_issued_sms_num {BLOCKS}",
            *(f"-trace_issued_sm_id_{sm} {placement}" for sm, placement in enumerate(placements)),
            f"-trace_issued_sms_vector {''.join(f'{sm},' for sm in range(BLOCKS))}",
        ],
    }
    for n in LAUNCHES:
        if flat:
            words = (f"{pc:x} {mask} {b:x}" for pc, (_, mask) in PROGRAM.items() for b in range(BLOCKS))
            files[f"sass_traces/kernel_{n}.sass"] = [" ".join(words)]
            files[f"memory_traces/kernel_{n}.mem"] = [
                f"{b:x} {one}" for b in range(BLOCKS) for one in accesses(b)
            ]
            continue
        for b in range(BLOCKS):
            sass = [f"{pc:x} {mask} {b}" for pc, (_, mask) in PROGRAM.items()]
            files[f"sass_traces/kernel-{n}/kernel_{n}_block_{b}.sass"] = sass
            files[f"memory_traces/kernel-{n}/kernel_{n}_block_{b}.mem"] = accesses(b)
    return files


def write_files(root, flat=False, newline="\n", encoding="utf-8"):
    for name, lines in application_files(flat).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes("".join(line + newline for line in lines).encode(encoding))
    return root


@pytest.mark.parametrize("flat", [False, True], ids=["split", "flat"])
@pytest.mark.parametrize(
    "saved", [{}, {"newline": "\r\n\r\n", "encoding": "utf-8-sig"}], ids=["unix", "windows"]
)
def test_its_own_layout_is_a_workload(tmp_path, flat, saved):
    workload = open_workload(write_files(tmp_path, flat, **saved))
    summary = summarise(workload.launch(2))
    assert (len(workload), summary.header.name, summary.header.grid) == (2, "copy", (BLOCKS, 1, 1))
    assert (summary.warp_instructions, summary.thread_instructions) == (5 * BLOCKS, (4 * 32 + 16) * BLOCKS)
    touched = sorted(zip(*(column.tolist() for column in summary.footprint.lines()), strict=True))
    loads = [((BASE >> 7) + block, 0b0011, 0) for block in range(BLOCKS)]
    assert touched == loads + [((BASE + 0x10000 >> 7) + block, 0, 0b1111) for block in range(BLOCKS)]


SASS, MEMORY = "sass_traces/kernel-1/kernel_1_block_3.sass", "memory_traces/kernel-1/kernel_1_block_3.mem"


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (SASS, "40 ! 3\n", "", r"block_3\.sass:4: warp 3 never exits"),
        (SASS, "40 ! 3\n", "40 !", r"block_3\.sass:5: '40 !' is not"),
        (SASS, "30 ! 3", "30 ! 4", "warp 4 is not in block 3"),
        (SASS, "10 !", "50 !", "no instruction at 50"),
        (MEMORY, "4:31", "4:30", r"block_3\.mem:2: .* is not a memory access"),
        (
            MEMORY,
            "20 LDG.E.SYS ffff ",
            "20 LDG.E.SYS ff ",
            r"sass:3: the memory trace lacks an access of the LDG",
        ),
        ("configs/app.config", "-kernel_1_tb_dim_x 32\n", "", "does not set -kernel_1_tb_dim_x"),
        ("configs/instn.config", "S2R 1 R2 0", "S2R 1 R2", r"instn\.config:1: "),
    ],
    ids=range(8),
)
def test_damage_is_named(tmp_path, name, old, new, message):
    path = write_files(tmp_path) / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        summarise(open_workload(tmp_path).launch(1))


def test_a_converted_trace_reads_back_as_the_same_launch(tmp_path):
    original = Launch.from_file(synthetic.write_kernel(tmp_path, contract_kernel()))
    write_application(tmp_path / "app", *read_launch(original), sm_count=80)
    before, after = summarise(original), summarise(open_workload(tmp_path / "app").launch(1))
    assert after.opcode_counts == before.opcode_counts
    assert after.thread_instructions == contract_kernel().thread_instructions
    assert after.footprint.runs.tolist() == before.footprint.runs.tolist()


def test_a_report_gives_cycles_occupancy_cache_counts_and_stalls(tmp_path):
    (tmp_path / "report").write_text(
        "GPU_active_cycles[]: 0 4100 \nAchieved_occupancy[]: 0 0.25 \nIdle_Stall[]: 0 7 \nNo_Stall[]: 0 9 \n"
        "Unified_L1_cache_requests[]: 10 30 0 \nUnified_L1_cache_hit_rate[]: 0.5 0.1 -nan \n"
        "L2_cache_requests = 32\nL2_cache_hit_rate = 0.25\n"
    )
    assert read_report(tmp_path / "report").counters == {
        **{"cycles": 4100, "occupancy": 0.25, "stall_idle": 7},
        **{"l1_accesses": 40, "l1_misses": 5 + 27, "l2_accesses": 32, "l2_misses": 24},
    }


def test_a_report_without_cycles_is_a_failure(tmp_path):
    recorded = lzma.decompress((RECORDED / "hyfiss-report.txt.xz").read_bytes()).decode()
    (tmp_path / "report").write_text(recorded[: recorded.index("GPU_active_cycles")])
    with pytest.raises(SimulationError, match="no cycles"):
        read_report(tmp_path / "report")


@pytest.mark.parametrize("flat", [False, True], ids=["split", "flat"])
def test_the_real_hyfiss_runs_its_own_layout_without_writing_there(tmp_path, flat):
    binary = real_binary(HYFISS)
    traces = write_files(tmp_path / "app", flat)
    before = sorted(traces.rglob("*"))
    assert sample(traces, tmp_path / "plan", method="exact", seed=int(flat)).samples[0].weight == 2
    simulate(tmp_path / "plan", simulator="hyfiss", binary=binary, jobs=1)
    counters = Results.load(tmp_path / "plan" / "results.csv").counters
    assert counters["cycles"][0] > 3500 and 0 < counters["occupancy"][0] < 1
    assert counters["l2_accesses"][0] >= 2 * BLOCKS
    assert sorted(traces.rglob("*")) == before
