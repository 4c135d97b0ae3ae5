import json
import lzma

import numpy as np
import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Launch, summarise
from gcl_sampler.traces.touched import is_second_pass, open_second_pass
from gcl_sampler.tracing.schedule import make_schedule
from tests.tracing import toy

PROGRAM = ("a:8", "b:4", "c:6", "d:2")


@pytest.fixture
def planned(trace, ring_program, tmp_path):
    """Make a first pass of PROGRAM and a plan for launch 3, and return a function that runs a second pass."""
    trace("-o", tmp_path / "first", "--", ring_program, *PROGRAM)
    toy.save_plan(tmp_path / "first", [3], tmp_path / "plan")

    def second_pass(*program, status=0):
        return trace(
            "--plan",
            tmp_path / "plan",
            "-o",
            tmp_path / "second",
            "--",
            ring_program,
            *program,
            status=status,
        )

    return second_pass


def test_only_the_samples_are_traced_and_they_are_whole(planned, tmp_path):
    planned(*PROGRAM)
    (launch,) = toy.launches_of(tmp_path / "second")
    assert launch.path == open_second_pass(tmp_path / "second", "toy").trace(3)
    assert toy.read_warps(launch) == toy.expected_warps("c", range(6))
    assert summarise(launch).simulable


def test_the_history_holds_what_every_sm_touched_before_the_sample(planned, tmp_path):
    planned(*PROGRAM)
    read, written, filled = toy.sectors(open_second_pass(tmp_path / "second", "toy").history(3))
    threads = {"a": 8 * 40, "b": 4 * 40}
    assert read == set().union(
        *(toy.span(name, 0, 4 * n) | toy.span(name, 0x10000, 16 * n) for name, n in threads.items())
    )
    assert written == filled == set().union(*(toy.span(name, 0x20000, 4 * n) for name, n in threads.items()))


def test_the_history_keeps_only_the_latest_lines(planned, tmp_path):
    toy.save_plan(tmp_path / "first", [3], tmp_path / "plan", l2_bytes=20 * 128)
    planned(*PROGRAM)
    lines = open_second_pass(tmp_path / "second", "toy").history(3).lines()[0]
    # Launch 2 touches 5 + 20 + 5 lines, which is the L2 and half as much again.
    assert len(lines) == 30
    assert set(lines * 128 >> 20) == {toy.base("b") >> 20}


def test_launches_too_far_back_to_matter_are_only_checked(trace, ring_program, tmp_path):
    # One block touches 2 + 5 + 2 lines, and repeats add none.
    trace("-o", tmp_path / "first", "--", ring_program, *(f"{name}:1" for name in "abcdddefg"))
    plan = toy.save_plan(tmp_path / "first", [7], tmp_path / "plan")
    assert "".join(step.action for step in make_schedule(plan, 18 * 128)[None].steps) == "cchhhhscc"


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (("a:8", "x:4", "c:6", "d:2"), "launch 2 is x on (2,2,1) blocks of (10,2,2), but was b on (2,2,1)"),
        (("a:8", "b:4", "c:5", "d:2"), "launch 3 is c on (5,1,1) blocks"),
        (("a:8", "b:4", "c:6", "x:2"), "launch 4 is x"),
        (("a:8", "b:4"), "it made 2 launches, and the first made 4"),
        ((), "it made 0 launches, and the first made 4"),
    ],
)
def test_a_run_with_other_launches_is_refused_and_cannot_be_simulated(planned, tmp_path, program, message):
    assert message in planned(*program, status=2).err
    assert not is_second_pass(tmp_path / "second")


def test_extra_launches_after_the_samples_are_reported_but_the_traces_are_kept(planned, tmp_path):
    assert "it made 5 launches, and the first made 4" in planned(*PROGRAM, "d:2", status=2).err
    assert is_second_pass(tmp_path / "second")


def test_a_first_pass_that_changed_since_the_plan_is_refused(planned, tmp_path):
    (tmp_path / "first/kernel-3.traceg.xz").write_bytes((tmp_path / "first/kernel-2.traceg.xz").read_bytes())
    assert "kernel-3.traceg.xz: has changed since the plan was made" in planned(*PROGRAM, status=2).err


def test_a_second_pass_follows_a_first_that_had_a_range(trace, ring_program, tmp_path):
    trace("--launches", "3-", "-o", tmp_path / "first", "--", ring_program, *PROGRAM)
    toy.save_plan(tmp_path / "first", [2], tmp_path / "plan")
    trace("--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", ring_program, *PROGRAM)
    whole = Launch.from_file(open_second_pass(tmp_path / "second", "toy").trace(2))
    assert toy.read_warps(whole) == toy.expected_warps("d", range(2))


def test_each_rank_traces_its_own_samples_with_its_own_history(trace, ring_program, tmp_path):
    launcher = ("sh", "-c", 'RANK=0 "$0" a:2 b:2 & RANK=1 "$0" c:2 d:2; wait', ring_program)
    trace("-o", tmp_path / "first", "--", *launcher)
    toy.save_plan(tmp_path / "first", [1, 4], tmp_path / "plan")
    trace("--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", *launcher)
    second = open_second_pass(tmp_path / "second", "toy")
    assert second.history(1).line_count == 0
    assert set(second.history(4).lines()[0] * 128 >> 20) == {toy.base("c") >> 20}
    assert toy.read_warps(Launch.from_file(second.trace(4))) == toy.expected_warps("d", range(2))

    alone = ("sh", "-c", 'RANK=0 "$0" a:2 b:2', ring_program)
    output = trace("--plan", tmp_path / "plan", "-o", tmp_path / "third", "--", *alone, status=2)
    assert "rank 1 launched no kernel" in output.err


def test_a_second_pass_of_another_plan_is_refused(planned, tmp_path):
    planned(*PROGRAM)
    with pytest.raises(InputError, match="plan of other traces"):
        open_second_pass(tmp_path / "second", "another")
    with pytest.raises(InputError, match="no trace of launch 2"):
        open_second_pass(tmp_path / "second", "toy").trace(2)


def stored_second_pass(directory, touched, **changes):
    manifest = {"format_version": 1, "traces_digest": "d", "history_bytes": 1024, "launches": [7]} | changes
    (directory / "second-pass.json").write_text(json.dumps(manifest))
    (directory / "kernel-7.touched.xz").write_bytes(touched)
    return open_second_pass(directory, "d").history(7)


RUN = np.array([100, 2, 0x113], "<u8").tobytes()


def test_version_1_of_the_stored_formats_stays_readable(tmp_path):
    lines, read, written = stored_second_pass(tmp_path, lzma.compress(b"gcl-touched 1 1\n" + RUN)).lines()
    assert (lines.tolist(), read.tolist(), written.tolist()) == ([100, 101], [3, 3], [1, 1])


@pytest.mark.parametrize(
    ("touched", "changes", "message"),
    [
        (lzma.compress(b"gcl-touched 2 1\n" + RUN), {}, "format version 2"),
        (lzma.compress(b"gcl-touched 1 2\n" + RUN), {}, "does not hold the 2 runs"),
        (lzma.compress(b"gcl-touched 1 5\n" + RUN * 5), {}, "more than the 8 lines"),
        (lzma.compress(b"gcl-touched 1 1\n" + RUN)[:-9], {}, "cut short"),
        (lzma.compress(b"-kernel name = a\n"), {}, "not a record of touched memory"),
        (b"", {"format_version": 2}, "format version 2"),
        (b"", {"launches": ["7"]}, "a list of launches"),
    ],
    ids=range(7),
)
def test_damaged_or_newer_files_are_refused(tmp_path, touched, changes, message):
    with pytest.raises(InputError, match=message):
        stored_second_pass(tmp_path, touched, **changes)
