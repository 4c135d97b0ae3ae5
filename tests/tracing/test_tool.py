"""The whole NVBit tool, compiled against NVBit's own headers, between a fake driver and a fake NVBit."""

import re
import subprocess
from pathlib import Path

import pytest

from gcl_sampler.traces import Launch, grouped_text, read_header
from gcl_sampler.traces.touched import open_second_pass
from gcl_sampler.traces.values import read_values
from gcl_sampler.workflows.sample import sample
from tests.tracing import toy


@pytest.fixture(scope="session")
def program(build, nvbit_core):
    # A deadlock must fail the test, not hang it.
    return "timeout", "120", build("cuda_program", f"NVBIT_CORE={nvbit_core}")


def names(path):
    return "".join(read_header(launch).name for launch in toy.launches_of(path))


@pytest.mark.parametrize("call", ["plain", "per-thread", "cooperative", "extended"])
def test_every_kind_of_launch_call_is_traced(trace, program, tmp_path, call):
    trace("-o", tmp_path, "--", *program, f"{call}:a:6", f"{call}:a:1")
    first, second = toy.launches_of(tmp_path)
    header = read_header(first)
    assert (header.grid, header.block, header.shared_bytes) == ((3, 2, 1), (10, 2, 2), 256 + 64)
    assert (header.name, header.registers, header.binary_version) == ("a", 24, 75)
    assert read_values(header)[0x00].maximum == 200
    assert toy.read_warps(first) == toy.expected_warps("a", [0, 4])
    assert toy.read_warps(second) == toy.expected_warps("a", [0])


def test_a_graph_is_traced_each_time_that_it_runs_and_not_when_it_is_built(trace, program, tmp_path):
    building = ("stream-1", "capture", "plain:a:5", "extended:a:2", "end-capture", "node:b:1")
    trace("--whole", "-o", tmp_path, "--", *program, *building, "plain:c:1", "graph", "graph")
    launches = toy.launches_of(tmp_path)
    expected = [("c", 1), *[("a", 5), ("a", 2), ("b", 1)] * 2]
    assert list(map(toy.read_warps, launches)) == [toy.expected_warps(name, range(n)) for name, n in expected]
    header = read_header(launches[1])
    assert (header.shared_bytes, header.registers, header.binary_version) == (320, 24, 75)


def test_a_graph_built_before_the_range_is_traced_within_it(trace, program, tmp_path):
    actions = ("stream-1", "plain:a:1", "capture", "plain:a:1", "plain:b:1", "end-capture", *["graph"] * 3)
    trace("--launches", "5-6", "-o", tmp_path, "--", *program, *actions, "plain:a:1")
    assert names(tmp_path) == "ba"


def test_a_node_that_runs_twice_in_one_launch_is_refused_not_misread(trace, program, tmp_path):
    script = '"$@" node:a:1 graph-loop'
    output = trace("--whole", "-o", tmp_path, "--", "sh", "-c", script, "sh", *program, status=1)
    assert "launch 1 has no trace" in output.err
    assert not (tmp_path / "kernel-1.traceg.xz").exists()


def test_a_launch_that_waits_for_the_host_does_not_deadlock_and_keeps_its_place(trace, program, tmp_path):
    actions = ("plain:a:1", "stream-1", "hold", "plain:b:4", "stream-2", "plain:c:4", "wait", "release")
    trace("--whole", "-o", tmp_path, "--", *program, *actions)
    expected = [toy.expected_warps(name, range(blocks)) for name, blocks in [("a", 1), ("b", 4), ("c", 4)]]
    assert list(map(toy.read_warps, toy.launches_of(tmp_path))) == expected


def test_concurrent_launches_of_one_kernel_are_kept_apart(trace, program, tmp_path):
    actions = [
        action
        for blocks in (7, 5, 3)
        for action in ("stream-1", f"plain:a:{blocks}", "stream-2", "plain:a:4")
    ]
    trace("--whole", "-o", tmp_path, "--", *program, *actions)
    expected = [toy.expected_warps("a", range(blocks)) for blocks in (7, 4, 5, 4, 3, 4)]
    assert list(map(toy.read_warps, toy.launches_of(tmp_path))) == expected


def test_a_crash_keeps_a_launch_that_overtook_an_unfinished_one(trace, program, tmp_path):
    actions = ("plain:a:1", "wait", "stream-1", "hold", "plain:b:1", "stream-2", "plain:c:1", "wait", "die")
    trace("-o", tmp_path, "--", *program, *actions, status=1)
    assert names(tmp_path) == "ac"


def test_each_context_counts_its_own_launches(trace, program, tmp_path):
    trace(
        "-o",
        tmp_path,
        "--",
        *program,
        "plain:a:1",
        "other-context",
        "plain:b:1",
        "other-context",
        "plain:c:1",
    )
    found = [(launch.context, read_header(launch).kernel_id) for launch in toy.launches_of(tmp_path)]
    assert found == [(None, 1), ("0x1", 1), (None, 2)]


def test_only_launches_between_profiler_start_and_stop_are_recorded(trace, program, tmp_path):
    actions = ("plain:a:1", "start", "plain:b:1", "stop", "plain:c:1", "start", "plain:d:1")
    trace("--profiler-range", "-o", tmp_path, "--", *program, *actions)
    assert names(tmp_path) == "bd"


def test_kernels_run_untouched_before_and_after_the_range(trace, program, tmp_path):
    output = trace("--launches", "2", "-o", tmp_path, "--", *program, *["plain:a:4"] * 3)
    assert output.out.splitlines() == ["a untouched", "a probed", "a untouched"]


def test_a_launch_that_the_driver_refuses_leaves_no_gap(trace, program, tmp_path):
    trace("-o", tmp_path, "--", *program, "refused:a:1", "plain:b:1")
    assert names(tmp_path) == "b"


def test_a_reloaded_module_is_instrumented_again(trace, program, tmp_path):
    trace("-o", tmp_path, "--", *program, "plain:a:1", "reload", "plain:a:1")
    assert toy.read_warps(toy.launches_of(tmp_path)[1]) == toy.expected_warps("a", [0])


def test_a_program_that_exits_without_waiting_loses_no_launch(trace, program, tmp_path):
    trace("-o", tmp_path, "--", *program, "plain:a:8", "plain:b:8", "keep-contexts")
    assert names(tmp_path) == "ab"


def test_a_deprecated_launch_call_is_reported(trace, program, tmp_path):
    assert "deprecated cuLaunch" in trace("-o", tmp_path, "--", *program, "deprecated", status=1).err


def test_a_second_process_without_a_rank_is_reported_and_overwrites_nothing(trace, program, tmp_path):
    output = trace("-o", tmp_path, "--", "sh", "-c", '"$@" plain:a:1; "$@" plain:b:1', "sh", *program)
    assert "give each process its own RANK" in output.err
    assert names(tmp_path) == "a"


def test_a_second_pass_finds_samples_in_graphs_and_other_contexts(trace, program, tmp_path):
    actions = ("node:a:2", "node:b:3", "graph", "other-context", "plain:c:2", "plain:d:2")
    trace("-o", tmp_path / "first", "--", *program, *actions)
    toy.save_plan(tmp_path / "first", [2, 4], tmp_path / "plan")
    trace("--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", *program, *actions)
    second = open_second_pass(tmp_path / "second", "toy")
    for number, name, blocks, before in [(2, "b", 3, "a"), (4, "d", 2, "c")]:
        assert toy.read_warps(Launch.from_file(second.trace(number))) == toy.expected_warps(
            name, range(blocks)
        )
        assert set(second.history(number).lines()[0] * 128 >> 20) == {toy.base(before) >> 20}


def further_records(launch):
    """What one warp of a kernel from `further_code` in fake_nvbit.hpp ran beyond the toy kernel."""
    warp = b"".join(grouped_text(launch)).decode().split("warp = ")[1]
    return [line.split(maxsplit=2)[2].strip() for line in warp.splitlines() if line.startswith("01")]


def test_barriers_keep_their_id_and_thread_count_in_a_version_that_accel_sim_reads_both_from(
    trace, program, tmp_path
):
    trace("--whole", "-o", tmp_path, "--", *program, "plain:barriers:1", "plain:barrier_in_register:1")
    named, unknown = toy.launches_of(tmp_path)
    assert further_records(named) == [
        "0 BAR.SYNC 0 0 1 32 NoVal",
        "0 BAR.ARV 0 0 2 64 NoVal",
        "0 BAR.SYNC 0 0 3",
        "0 DEPBAR.LE 0 0 1",
        "1 R1 LOP3.LUT 2 R2 R3 0 192",
    ]
    assert further_records(unknown) == ["0 BAR.SYNC 0 0 0", "1 R2 BAR.SYNC 0 0 0"]
    assert [read_header(launch).tracer_version for launch in (named, unknown)] == [6, 5]


def test_what_nvbit_mishandles_is_instrumented_only_on_request(trace, program, tmp_path):
    def opcodes(name, *options):
        trace(*options, "--whole", "-o", tmp_path / name, "--", *program, "plain:collective:1")
        (launch,) = toy.launches_of(tmp_path / name)
        return [re.search(r"[A-Z]{3}\S*", record)[0] for record in further_records(launch)]

    assert opcodes("default") == ["CALL.ABS.NOINC", "WARPSYNC", "EXIT"]
    everything = opcodes("all", "--instrument-all")
    assert len(everything) == 10 and {"CALL.REL.NOINC", "SHFL.IDX"} <= set(everything)


def test_hopper_code_gets_its_group_flags_and_one_pointer_to_the_stock_tracer(trace, program, tmp_path):
    output = trace("--whole", "-o", tmp_path, "--", *program, "plain:hopper:1", "plain:hopper:1")
    assert further_records(toy.launches_of(tmp_path)[0])[:2] == [
        f"1 R24 HGMMA.64x8x16.F32 1 R24 {ends_group} 0 0 0" for ends_group in (0, 1)
    ]
    assert output.err.count("tracer.env") == 1


def test_a_skipped_kernel_runs_untouched_in_both_passes_and_keeps_its_place(trace, program, tmp_path):
    actions = ("plain:a:1", "plain:b:2", "node:b:1", "graph", "plain:c:1")
    output = trace("--skip-kernel", "^b$", "-o", tmp_path / "first", "--", *program, *actions)
    assert output.out.splitlines() == ["a probed", "b untouched", "b untouched", "c probed"]
    assert "left out 2 of 4 launches" in output.err
    plan = sample(tmp_path / "first", tmp_path / "plan", method="exact", jobs=1)
    assert (plan.launch_count, [one.launch for one in plan.skipped]) == (4, [2, 3])
    output = trace("--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", *program, *actions)
    assert output.out.splitlines() == ["a probed", "b untouched", "b untouched", "c probed"]


def make_tracer(*variables):
    return subprocess.run(
        ["make", "-C", Path(__file__).parents[2] / "tracer", *variables], capture_output=True, text=True
    )


def test_make_says_where_to_get_nvbit(build, tmp_path):
    made = make_tracer(f"NVBIT_PATH={tmp_path}")
    assert made.returncode == 2
    assert f"NVBit is missing: there is no libnvbit.a in {tmp_path}" in made.stderr


def test_the_tool_links_against_the_real_nvbit(build, nvbit_core, cuda_tools, tmp_path):
    # Where there is no driver, the link may leave its functions undefined, but nothing else.
    made = make_tracer(
        *(f"NVBIT_PATH={nvbit_core}", f"BUILD={tmp_path}", f"NVCC={cuda_tools['nvcc']}", "ARCH=sm_86"),
        *("CXXFLAGS=-O0 -Werror", "CUDA_LIBS=-Xlinker --unresolved-symbols=ignore-all"),
    )
    assert made.returncode == 0, made.stderr
    tool = tmp_path / "gcl_tracer.so"
    symbols = [
        line.split()[-2:] for line in subprocess.check_output(["nm", "-D", tool], text=True).splitlines()
    ]
    assert {"nvbit_at_cuda_event", "nvbit_at_graph_node_launch"} <= {
        name for kind, name in symbols if kind == "T"
    }
    header = (nvbit_core / "cuda.h").read_text()
    unresolved = [name for kind, name in symbols if kind == "U" and "@" not in name]
    assert unresolved and [name for name in unresolved if name not in header] == []
    device_code = subprocess.check_output([cuda_tools["cuobjdump"], "-symbols", tool], text=True)
    assert {"gcl_before", "gcl_after", "gen_mref_addr"} <= set(device_code.split())
