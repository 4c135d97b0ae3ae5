"""The runtime's calls, through programs/api.cu, whose parts exit with 1 if a call does the wrong thing."""

import pytest

from gcl_sampler.traces import read_header
from tests.cudart.conftest import PROGRAMS
from tests.tracing.toy import launches_of


def headers(tmp_path):
    return [read_header(launch) for launch in launches_of(tmp_path / "out")]


@pytest.mark.parametrize(
    ("part", "launches"),
    [
        ("pitched", 1),
        ("symbols", 2),
        ("managed_variable", 1),
        ("graph", 3),
        ("threads", 6),
        ("cooperative", 1),
        ("reset", 2),
    ],
)
def test_a_part_passes_its_own_checks(emulate, api, tmp_path, part, launches):
    emulate(api, part)
    assert len(headers(tmp_path)) == launches


def test_addresses_are_those_that_stored_truth_was_made_with(emulate, api):
    first, second, reused, pinned = emulate(api, "memory").out.split()
    assert (first, second, pinned) == ("0x400000000000", "0x400000001000", "0x200000000000")
    assert reused == first


def test_streams_are_numbered_in_the_order_of_their_creation(emulate, api, tmp_path):
    emulate(api, "streams")
    assert [header.stream for header in headers(tmp_path)] == [2, 1, 0]


def test_every_kind_of_launch_is_traced_with_its_shape(emulate, api, tmp_path):
    emulate(api, "launches")
    shapes = [(header.grid[0], header.block[0], header.shared_bytes) for header in headers(tmp_path)]
    assert shapes == [(1, 1, 0), (2, 2, 0), (1, 2, 60000)]


# Blocks of 128 threads: as many as an SM has threads for, and as many as get 30,000 shared bytes each.
@pytest.mark.parametrize(("gpu", "expected"), [("turing", "sm_75 30 8 2"), ("ampere", "sm_86 46 12 3")])
def test_the_device_is_the_chosen_gpu_and_runs_older_ptx(emulate, api, tmp_path, gpu, expected):
    assert emulate(api, "device", options=["--gpu", gpu]).out.strip() == expected
    assert f"sm_{headers(tmp_path)[0].binary_version} " in expected


def test_a_refused_launch_returns_its_error_gets_a_warning_and_has_no_trace(emulate, api, tmp_path):
    warning = "blocks of (1025, 1, 1) with 0 dynamic shared bytes: invalid configuration argument"
    assert warning in emulate(api, "errors").err
    assert len(headers(tmp_path)) == 1


def test_kernels_print_between_the_lines_of_the_host(emulate, api):
    lines = ["host 0", "device 0.0", "device 0.1", "host 1", "device 1.0", "device 1.1"]
    assert emulate(api, "printing").out.splitlines() == lines


def test_the_profilers_range_selects_launches(emulate, api, tmp_path):
    emulate(api, "profiled", options=["--profiler-range"])
    assert [header.grid[0] for header in headers(tmp_path)] == [2]


@pytest.mark.parametrize(("own_status", "status"), [(0, 2), (5, 5)])
def test_a_fault_sticks_in_the_program_and_is_explained_afterwards(emulate, api, own_status, status):
    output = emulate(api, "fault", own_status, status=status)
    assert output.out == "an illegal memory access was encountered\n"
    assert "launch 2 ((anonymous namespace)::add(int*, int)), block 0" in output.err


def test_cub_and_thrust_run_from_source(emulate, cuda_tools):
    total = 5999 * 6000 // 2
    assert emulate(PROGRAMS / "libraries.cu").out == f"{total} {total}\n"
