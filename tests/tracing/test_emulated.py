"""Records from the emulator, through the tracer's own session."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcl_sampler.emulator import emulate
from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.l2 import L2Model
from gcl_sampler.traces import Header, Instruction, Launch, Records, read_header, read_records, summarise
from gcl_sampler.traces.touched import open_second_pass
from gcl_sampler.tracing.settings import TracerSettings, TraceScope
from gcl_sampler.tracing.sink import TracerSink
from gcl_sampler.workflows.sample import sample
from tests.traces.synthetic import streaming, write_kernel
from tests.tracing import toy

DRIVER = Path(__file__).with_name("smooth.py")


@pytest.fixture(scope="module")
def reference(cuda_tools, tmp_path_factory):
    """The same launches, written by the emulator's own writer."""
    path = tmp_path_factory.mktemp("reference")
    emulate(DRIVER, path, PRESETS["turing"])
    return toy.launches_of(path)


def test_whole_traces_read_back_exactly_as_the_emulator_made_them(trace, reference, tmp_path):
    trace("--emulate", "-o", tmp_path, "--", DRIVER)
    launches = toy.launches_of(tmp_path)
    assert list(map(read_header, launches)) == list(map(read_header, reference))
    assert toy.read_warps(launches[1]) == toy.read_warps(reference[1])


def test_a_first_pass_shows_the_sampler_the_same_sm_and_the_same_totals(trace, reference, tmp_path):
    trace("--emulate", "--one-sm", "-o", tmp_path, "--", DRIVER)
    for one, whole in zip(map(summarise, toy.launches_of(tmp_path)), map(summarise, reference), strict=True):
        assert one.header.one_sm and one.representative.warp_count == 2 * 3
        assert one.behaviour == whole.behaviour
        assert toy.sectors(one.footprint) == toy.sectors(whole.footprint)
        assert (one.warp_instructions, one.thread_instructions) == (
            whole.warp_instructions,
            whole.thread_instructions,
        )


def by_line(footprint):
    lines, read, written = footprint.lines()
    readable = read | footprint.filled()
    return dict(zip(lines.tolist(), zip(readable.tolist(), written.tolist(), strict=True), strict=True))


def test_a_second_pass_gives_the_whole_sample_and_the_l2_that_whole_traces_imply(trace, reference, tmp_path):
    trace("--emulate", "--one-sm", "-o", tmp_path / "first", "--", DRIVER)
    toy.save_plan(tmp_path / "first", [2], tmp_path / "plan")
    trace("--emulate", "--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", DRIVER)
    second = open_second_pass(tmp_path / "second", "toy")
    assert toy.read_warps(Launch.from_file(second.trace(2))) == toy.read_warps(reference[1])
    l2 = L2Model(1 << 20)
    l2.touch(summarise(reference[0]).footprint)
    assert by_line(second.history(2)) == by_line(l2.contents())

    output = trace(
        "--emulate", "--plan", tmp_path / "plan", "-o", tmp_path / "third", "--", DRIVER, 20, status=2
    )
    assert "differs from the first pass: sample 2 ran" in output.err


def test_a_driver_that_fails_before_launching_leaves_the_directory_free(trace, tmp_path):
    (tmp_path / "broken.py").write_text("def main(device):\n    1 / 0\n")
    output = trace("--emulate", "-o", tmp_path / "out", "--", tmp_path / "broken.py", status=2)
    assert "broken.py:2: the driver failed" in output.err
    assert list((tmp_path / "out").iterdir()) == []


def test_a_driver_that_fails_later_leaves_its_finished_launches_and_says_so(trace, cuda_tools, tmp_path):
    (tmp_path / "late.py").write_text(
        f"import runpy\ndef main(device):\n    runpy.run_path({str(DRIVER)!r})['main'](device)\n    1 / 0\n"
    )
    output = trace("--emulate", "-o", tmp_path / "out", "--", tmp_path / "late.py", status=2)
    assert "late.py:4: the driver failed" in output.err and "The 6 finished launches" in output.err
    assert len(toy.launches_of(tmp_path / "out")) == 6


def record(sink, header, batches, warps, threads):
    """Give the sink made-up records, with these counts of warp and thread instructions."""
    launch = SimpleNamespace(header=header, warp_instructions=warps, thread_instructions=threads)
    launch.header_with_values = header
    launch.pieces = lambda: ((batch, np.diff(batch.warp_offsets)) for batch in batches)
    sink.launched(launch)


ADDRESS = st.integers(0, 2**64 - 1)
MASK = st.sampled_from([0, 1, 1 << 31, 0xFF00, 0xFFFF_FFFF]) | st.integers(0, 2**32 - 1)
STRIDE = st.sampled_from([0, 4, -4, 2**31 - 1, 2**31, -(2**31) - 1, 2**63]) | st.none()


@given(st.lists(st.tuples(MASK, ADDRESS, STRIDE), min_size=1, max_size=12))
def test_any_mask_and_addresses_read_back_exactly(tmp_path_factory, accesses):
    lanes = [
        [
            (first + (lane * stride if stride is not None else first * lane**3)) % 2**64
            for lane in range(mask.bit_count())
        ]
        for mask, first, stride in accesses
    ]
    records = Records(
        (Instruction(0x12340, "LDG.E.64", (2,), (4, 256 + 5), 8, -(2**31)), Instruction(0x12350, "EXIT")),
        warp_block=np.zeros(1, np.int64),
        warp_index=np.zeros(1, np.int32),
        warp_offsets=np.array([0, len(lanes) + 1]),
        instruction=np.array([0] * len(lanes) + [1], np.uint32),
        mask=np.array([mask for mask, _, _ in accesses] + [0xFFFF_FFFF], np.uint32),
        address_offsets=np.cumsum([0, *map(len, lanes), 0]),
        addresses=np.array([address for row in lanes for address in row], np.uint64),
    )
    header = Header("k", 1, (1, 1, 1), (32, 1, 1), binary_version=86, stream=2**64 - 1)
    output = tmp_path_factory.mktemp("round-trip")
    record(TracerSink(TracerSettings(output, 1, TraceScope(whole=True))), header, [records], len(records), 0)
    (launch,) = toy.launches_of(output)
    assert read_header(launch) == header
    assert toy.read_warps(launch) == toy.warps_of([records])


@pytest.mark.parametrize(
    ("grid", "counted", "message"),
    [(1, 2, "the GPU counted 2 instructions, but 1 arrived"), (2, 1, "1 of 2 blocks arrived whole")],
)
def test_a_launch_with_records_missing_gets_no_trace(tmp_path, grid, counted, message):
    zero = np.zeros(1, np.int64)
    columns = zero, zero.astype(np.int32), np.array([0, 1]), zero.astype(np.uint32), np.ones(1, np.uint32)
    records = Records((Instruction(0, "EXIT"),), *columns, np.zeros(2, np.int64), np.zeros(0, np.uint64))
    header = Header("k", 1, (grid, 1, 1), (1, 1, 1))
    record(TracerSink(TracerSettings(tmp_path, 1, TraceScope(whole=True))), header, [records], counted, 1)
    assert message in (tmp_path / "status.txt").read_text()
    assert not list(tmp_path.glob("*kernel-1*"))


def test_launches_left_out_by_name_stay_in_the_count_of_every_total(tmp_path, capsys):
    scope = TraceScope(whole=True, skipped_kernels=(r"^attention::forward\(", "misspelt"))
    sink = TracerSink(TracerSettings(tmp_path / "traces", 4, scope))
    stored = Launch.from_file(write_kernel(tmp_path, streaming(blocks=1, trips=1)))
    whole = summarise(stored)
    for name in ("first", "_ZN9attention7forwardEPf", "last"):
        header = replace(whole.header, name=name, extra={})
        record(sink, header, read_records(stored), whole.warp_instructions, whole.thread_instructions)
    sink.close()

    plan = sample(tmp_path / "traces", method="exact", jobs=1)
    assert (plan.launch_count, [one.launch for one in plan.skipped]) == (3, [2])
    assert sum(one.weight for one in plan.samples) == 2
    assert "1 of 3 launches were not traced (--skip-kernel), and are left out." in plan.notes
    said = " ".join(capsys.readouterr().err.split())
    assert "left out 1 of 3 launches (33.3%), by `trace --skip-kernel`" in said
    assert "'misspelt' left out 0 of 3 launches" in said


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("smoo", "none was left to record"), ("(", "not a regular expression"), ("", "needs one line")],
)
def test_a_pattern_that_is_bad_or_leaves_nothing_is_refused(trace, cuda_tools, tmp_path, pattern, message):
    output = trace("--emulate", "--skip-kernel", pattern, "-o", tmp_path, "--", DRIVER, status=2)
    assert message in output.err and not any(tmp_path.iterdir())
