"""Traces and logs that release e192db9 misread or refused, each with its right value."""

import shutil
import tarfile
from pathlib import Path

import pytest

from gcl_sampler.plans import Results
from gcl_sampler.traces import Launch, open_workload, read_records, summarise, write_grouped
from tests.cli.program import counts, refusal, run
from tests.traces.decoded import warps_of

INPUTS = Path(__file__).parent / "inputs"
OTHER = INPUTS / "log-other-program"


def imported_cycles(log, tmp_path, *options):
    run("import-log", log, "-o", tmp_path / "truth.csv", *options)
    return Results.load(tmp_path / "truth.csv").counters["cycles"].tolist()


def warps(traces):
    return warps_of(read_records(open_workload(traces).launch(1)))


def packed(directory, tmp_path):
    with tarfile.open(tmp_path / "traces.tgz", "w:gz") as tar:
        tar.add(directory, "traces")
    return tmp_path / "traces.tgz"


@pytest.fixture(scope="module")
def commands_that_read(tmp_path_factory):
    directory = tmp_path_factory.mktemp("logs")
    run("sample", OTHER / "traces", "-o", directory / "plan", "--method", "exact")
    return {
        "import-log": ("import-log", "--traces", OTHER / "traces", "-o", directory / "truth.csv"),
        "estimate": ("estimate", directory / "plan", "--results"),
        "evaluate": ("evaluate", OTHER / "traces", "--method", "exact", "--truth"),
    }


@pytest.mark.parametrize("command", ["import-log", "estimate", "evaluate"])
def test_log_of_another_program_is_refused_and_the_programs_own_is_read(
    commands_that_read, command, tmp_path
):
    arguments, log = commands_that_read[command], tmp_path / "own.log"
    message = refusal(*arguments, OTHER / "other.log")
    assert "ran other kernels" in message
    assert "launch 1 is _Z4fillPf in the log, but _Z6rotatePd" in message

    own = (
        (OTHER / "other.log")
        .read_text()
        .replace("_Z4fillPf", "_Z6rotatePd")
        .replace("_Z5blendPf", "_Z6gatherPi")
    )
    log.write_text(own.replace("-kernel id = 1", "-grid dim = (2,1,1)\n-block dim = (64,1,1)"))
    run(*arguments, log)

    log.write_text(own.replace("-kernel id = 1", "-grid dim = (9,1,1)\n-block dim = (64,1,1)"))
    assert "on (9, 1, 1) blocks" in refusal(*arguments, log)


def test_log_of_another_plans_reduced_list_is_refused(commands_that_read, tmp_path):
    text = (OTHER / "other.log").read_text().replace("traces/kernel-", "kernels/kernel-sample-")
    (tmp_path / "reduced.log").write_text(text)
    assert "ran other kernels" in refusal(*commands_that_read["estimate"], tmp_path / "reduced.log")


def test_launches_whose_headers_were_read_ahead_ran_one_after_another(tmp_path):
    assert imported_cycles(INPUTS / "log-serial-window/run.log", tmp_path) == [700, 500, 800]


def test_log_of_ptx_mode_has_three_launches_of_2000_cycles(tmp_path):
    assert imported_cycles(INPUTS / "log-ptx-mode/run.log", tmp_path) == [700, 500, 800]


def test_log_of_ptx_mode_that_lost_its_start_or_its_end_is_refused(tmp_path):
    text = (INPUTS / "log-ptx-mode/run.log").read_text()
    for part in (
        text[text.index("GPGPU-Sim PTX: pushing kernel '_Z5") :],
        text[: text.index("GPGPU-Sim: ***")],
    ):
        (tmp_path / "run.log").write_text(part)
        assert "did not finish" in refusal("import-log", tmp_path / "run.log", "-o", tmp_path / "truth.csv")


def test_traces_without_a_list_are_read_with_a_note(tmp_path):
    directory = INPUTS / "traces-no-list/traces"
    for traces in (directory, directory.parent, packed(directory, tmp_path)):
        assert counts(traces) == [(1, 16)]
        assert "has no kernel list" in run("inspect", traces).stderr


def test_lists_that_repeat_each_other_get_a_warning_that_says_how_to_give_one(tmp_path):
    traces = INPUTS / "traces-two-runs/traces"
    message = run("inspect", traces).stderr
    assert message.startswith("warning: ")
    assert "repeat each other, as after tracing twice" in message
    assert "contexts or ranks" not in message
    assert counts(message.rpartition(": ")[2].strip()) == [(1, 16)]
    assert "repeat each other" in run("inspect", packed(traces, tmp_path)).stderr


@pytest.mark.parametrize("folder", ["v6-spin-tracez", "v6-spin-raw", "v6-spin-lineinfo"])
def test_replay_markers_say_nothing_about_lanes_and_have_no_line_number(folder, tmp_path):
    assert counts(INPUTS / folder) == [(1, 5)]
    run("sample", INPUTS / folder, "-o", tmp_path / "plan")
    staged = tmp_path / "plan/kernels/kernel-sample-1.traceg"
    assert "0010 fffffffe 0 EXIT" in staged.read_text()
    assert "\n0000 ffffffff 0 REPLAY_START" in staged.read_text()
    assert summarise(Launch.from_file(staged)).thread_instructions == 32 + 31 + 3


def test_marker_may_be_the_first_record_of_a_trace_with_line_numbers(tmp_path):
    write_grouped(open_workload(INPUTS / "v6-spin-lineinfo").launch(1), tmp_path / "kernel-1.traceg")
    text = (tmp_path / "kernel-1.traceg").read_text()
    marker = "0000 ffffffff 0 REPLAY_END 0 0 0 0\n"
    (tmp_path / "kernel-1.traceg").write_text(text.replace("insts = 7\n", f"insts = 8\n{marker}"))
    assert marker in (tmp_path / "kernel-1.traceg").read_text()
    assert counts(tmp_path / "kernel-1.traceg") == [(1, 5)]


def test_last_exit_in_an_unclosed_replay_region_ends_its_warp():
    raw, grouped = (INPUTS / "v6-raw-replay-exit" / form for form in ("raw", "grouped"))
    assert counts(raw) == counts(grouped) == [(1, 8)]
    assert warps(raw) == warps(grouped)


def test_raw_trace_that_is_cut_inside_a_replay_region_is_still_refused(tmp_path):
    lines = (INPUTS / "v6-spin-raw/kernel-1-ctx_0x1.trace").read_text().splitlines(keepends=True)
    for lost in (1, 2, 3, 4):
        (tmp_path / "kernel-1.trace").write_text("".join(lines[:-lost]))
        assert "ends before warp 0" in refusal("inspect", tmp_path / "kernel-1.trace")


@pytest.fixture(params=["as the splitter leaves it", "without the flat files"])
def split(request, tmp_path):
    def copy(folder):
        dropped = ("kernel_1.sass", "kernel_1.mem") if "without" in request.param else ()
        return shutil.copytree(INPUTS / folder, tmp_path / folder, ignore=shutil.ignore_patterns(*dropped))

    return copy


def test_warps_of_a_split_hyfiss_trace_keep_their_own_addresses(split):
    read = warps(split("hyfiss-loop-split"))
    assert read == warps(INPUTS / "hyfiss-loop-flat")
    for warp in range(4):
        starts = [addresses[0] for *_, addresses in read[0, warp] if addresses]
        assert starts == [0x7F1000000000 + (warp << 20) + 128 * trip for trip in range(4)]


def test_split_hyfiss_trace_with_partial_warps_is_whole(split):
    traces = split("hyfiss-odd-split")
    assert counts(traces) == counts(INPUTS / "hyfiss-odd-flat") == [(1, 32)]
    assert warps(traces) == warps(INPUTS / "hyfiss-odd-flat")


def test_guessed_order_of_a_split_hyfiss_trace_is_pointed_out(split):
    traces = split("hyfiss-loop-split")
    guessed = not (traces / "sass_traces/kernel_1.sass").exists()
    assert ("do not say which warp" in run("inspect", traces).stderr) == guessed
