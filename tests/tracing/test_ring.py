"""The real probes, run on the CPU, through a ring of two slots into the real session."""

import json
import lzma
import os
import subprocess

import numpy as np
import pytest
from scipy import stats

from gcl_sampler.traces import read_header, summarise
from gcl_sampler.traces.values import read_values
from gcl_sampler.tracing.settings import TracerSettings, TraceScope
from tests.tracing import toy


def test_no_record_is_lost_or_reordered_when_sixty_warps_share_two_slots(trace, ring_program, tmp_path):
    trace("--whole", "-o", tmp_path, "--", ring_program, "a:30", "b:3")
    first, second = toy.launches_of(tmp_path)
    assert toy.read_warps(first) == toy.expected_warps("a", range(30))
    assert toy.read_warps(second) == toy.expected_warps("b", range(3))
    assert summarise(first).simulable


def test_a_first_pass_keeps_one_sms_blocks_and_counts_them_all(trace, ring_program, tmp_path):
    output = trace("--json", "-o", tmp_path, "--", ring_program, "a:10")
    (launch,) = toy.launches_of(tmp_path)
    summary = summarise(launch)
    assert toy.read_warps(launch) == toy.expected_warps("a", [0, 4, 8])
    assert summary.header.one_sm and summary.header.grid == (5, 2, 1)
    assert summary.warp_instructions == 10 * toy.WARP_INSTRUCTIONS_PER_BLOCK
    assert summary.thread_instructions == 10 * (5 * 40 + 20 + 4)
    assert json.loads(output.out)["launches"] == 1


def test_a_first_pass_lists_the_memory_that_every_sm_touched(trace, ring_program, tmp_path):
    trace("-o", tmp_path, "--", ring_program, "a:12")
    read, written, filled = toy.sectors(summarise(toy.launches_of(tmp_path)[0]).footprint)
    assert read == toy.span("a", 0, 4 * 480) | toy.span("a", 0x10000, 16 * 480)
    assert written == filled == toy.span("a", 0x20000, 4 * 480)


def test_a_launch_with_too_many_accesses_keeps_its_sm_and_lists_no_footprint(trace, ring_program, tmp_path):
    trace("-o", tmp_path, "--", ring_program, "large:12")
    (launch,) = toy.launches_of(tmp_path)
    assert summarise(launch).listed_footprint is None
    assert toy.read_warps(launch) == toy.expected_warps("l", [0, 4, 8])


def test_the_gpu_to_be_simulated_sets_the_share_of_blocks(trace, ring_program, tmp_path):
    trace("--gpu", "ada", "-o", tmp_path, "--", ring_program, "a:25")
    assert toy.read_warps(toy.launches_of(tmp_path)[0]) == toy.expected_warps("a", [0, 24])


def test_a_hardware_sm_gives_the_blocks_that_ran_there_even_if_none_did(trace, ring_program, tmp_path):
    trace("--sm", 0, "-o", tmp_path, "--", ring_program, "a:8", "b:3")
    busy, idle = toy.launches_of(tmp_path)
    assert toy.read_warps(busy) == toy.expected_warps("a", [3, 7])
    assert toy.read_warps(idle) == {}
    assert summarise(idle).warp_instructions == 3 * toy.WARP_INSTRUCTIONS_PER_BLOCK


def test_guarded_records_carry_their_predicate_and_the_lanes_that_reached_it(trace, ring_program, tmp_path):
    trace("-o", tmp_path, "--", ring_program, "a:1")
    lines = lzma.decompress((tmp_path / "kernel-1.traceg.xz").read_bytes()).decode().splitlines()
    tails = [line.split()[-2:] for line in lines if "@" in line]
    assert tails == [["@!P1", "ffffffff"], ["@!P1", "000000ff"]]


def statistics_of(values):
    return [
        values.mean(),
        values.std(),
        round(stats.skew(values), 2),
        *np.percentile(values, [0, 25, 50, 75, 100]),
    ]


def test_value_statistics_are_numpys_over_the_lanes_that_executed(trace, ring_program, tmp_path):
    trace("-o", tmp_path, "--", ring_program, "a:6")
    threads = np.r_[0:40, 160:200]
    values = read_values(read_header(toy.launches_of(tmp_path)[0]))
    assert sorted(values) == [0x00, 0x10, 0x30]
    for pc, written in {0x00: threads, 0x10: -(threads[::2] ** 2)}.items():
        assert list(values[pc]) == [float(f"{number:.2g}") for number in statistics_of(written)]


def test_quartiles_of_many_values_come_from_a_fair_sample(ring_program, tmp_path):
    output = tmp_path / "out"
    run_directly(ring_program, TracerSettings(output, sm_count=1), "a:50")
    found = read_values(read_header(toy.launches_of(output)[0]))[0x00]
    assert (found.mean, found.minimum, found.maximum) == (1000, 0, 2000)
    assert found[4:7] == pytest.approx([500, 1000, 1500], abs=200)


def run_directly(program, settings, *arguments, **variables):
    settings.output.mkdir()
    environment = os.environ | settings.variables() | variables
    subprocess.run([program, *arguments], env=environment, check=True, timeout=120)


def test_records_that_overflow_the_buffer_come_back_from_disk_unchanged(ring_program, tmp_path):
    settings = TracerSettings(tmp_path / "out", toy.SM_COUNT, TraceScope(whole=True))
    run_directly(ring_program, settings, "a:10", GCL_TRACER_BUFFER_BYTES="700")
    assert toy.read_warps(toy.launches_of(settings.output)[0]) == toy.expected_warps("a", range(10))
    assert sorted(path.name for path in settings.output.iterdir()) == [
        "kernel-1.traceg.xz",
        "kernelslist.g",
        "status.txt",
    ]


def test_a_range_keeps_the_launches_own_ids(trace, ring_program, tmp_path):
    trace("--launches", "2-3", "-o", tmp_path, "--", ring_program, "a:1", "b:1", "c:1", "d:1")
    headers = map(read_header, toy.launches_of(tmp_path))
    assert [(header.kernel_id, header.name) for header in headers] == [(2, "b"), (3, "c")]


def test_a_range_beyond_the_program_is_refused(trace, ring_program, tmp_path):
    output = trace("--launches", "9-", "-o", tmp_path, "--", ring_program, "a:1", status=2)
    assert "made 1 launches, and none was in the range" in output.err


def test_a_crash_leaves_every_finished_launch_readable(trace, ring_program, tmp_path):
    output = trace("-o", tmp_path, "--", ring_program, "a:5", "b:1", "die", status=1)
    assert "killed by signal 9" in output.err and "The 2 finished launches" in output.err
    warps = [toy.read_warps(launch) for launch in toy.launches_of(tmp_path)]
    assert warps == [toy.expected_warps("a", [0, 4]), toy.expected_warps("b", [0])]


def test_a_write_that_fails_is_reported_and_the_kernels_still_finish(trace, ring_program, tmp_path):
    # The limit is 512 bytes, less than a trace and more than the status.
    script = 'trap "" XFSZ; ulimit -f 1; "$0" a:20 b:20 >/dev/null 2>&1'
    output = trace("--whole", "-o", tmp_path, "--", "sh", "-c", script, ring_program, status=1)
    assert "cannot write" in output.err and "File too large" in output.err
    assert "killed" not in output.err and "exited" not in output.err
    assert list(tmp_path.iterdir()) == []


def test_a_run_that_recorded_nothing_can_be_repeated_in_the_same_directory(trace, ring_program, tmp_path):
    trace("-o", tmp_path, "--", "env", "RANK=3", ring_program, "die", status=1)
    trace("-o", tmp_path, "--", "env", "RANK=3", ring_program, "a:1")
    assert len(toy.launches_of(tmp_path)) == 1


def test_ranks_fill_their_own_directories_and_open_as_one_workload(trace, ring_program, tmp_path):
    launcher = 'RANK=10 "$0" c:1 & OMPI_COMM_WORLD_RANK=2 "$0" a:1 b:1; wait'
    trace("-o", tmp_path, "--", "sh", "-c", launcher, ring_program)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rank-10", "rank-2"]
    assert [read_header(launch).name for launch in toy.launches_of(tmp_path)] == ["a", "b", "c"]


def test_each_rank_may_run_the_command_itself_but_not_twice(trace, ring_program, tmp_path, monkeypatch):
    for rank in "01":
        monkeypatch.setenv("PMI_RANK", rank)
        assert "Traced 1 launches" in trace("-o", tmp_path, "--", ring_program, "a:1").err
    assert "rank-1: already exists" in trace("-o", tmp_path, "--", ring_program, "a:1", status=2).err
