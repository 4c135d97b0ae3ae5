"""Launches that are not the whole program: those of a killed tracer, and a plan's reduced list."""

import shutil
import tarfile

import pytest

from gcl_sampler.plans import Plan
from tests.cli.program import counts, refusal, run
from tests.traces.synthetic import streaming, write_workload

KERNELS = [streaming(1, 32, trips) for trips in (1, 1, 2)]
WHOLE = [(1, 7), (2, 7), (3, 11)]
STARTED = "gcl-tracer 1 0123abcd\n"


def traced(directory, status):
    write_workload(directory, KERNELS)
    (directory / "status.txt").write_text(status)
    return directory


def packed(directory):
    with tarfile.open(directory.with_suffix(".tgz"), "w:gz") as tar:
        tar.add(directory, directory.name)
    return directory.with_suffix(".tgz")


@pytest.mark.parametrize("command", ["inspect", "sample", "run", "evaluate"])
def test_killed_tracing_gives_no_silent_total(tmp_path, command):
    traces = traced(tmp_path / "traces", STARTED)
    (tmp_path / "truth.csv").write_text("launch,cycles\n1,10\n2,10\n3,20\n")
    options = {"inspect": (), "evaluate": ("--truth", tmp_path / "truth.csv", "--method", "exact")}
    arguments = (command, traces, *options.get(command, ("-o", tmp_path / "plan")))
    assert "status.txt: tracing did not finish" in refusal(*arguments)
    assert "Results cover only the 3 launches that were recorded" in run(*arguments, "--skip-damaged").stderr


def test_killed_tracing_shows_however_the_traces_are_given(tmp_path):
    traces = traced(tmp_path / "app/traces", STARTED)
    for given in (traces / "kernelslist.g", traces.parent, packed(traces)):
        assert "tracing did not finish" in refusal("inspect", given)
    (traces / "kernelslist.g").unlink()
    assert "tracing did not finish" in refusal("inspect", traces)


def test_one_unfinished_rank_or_context_is_enough(tmp_path):
    traced(tmp_path / "rank-0", f"{STARTED}launches 0 3\n")
    other = traced(tmp_path / "rank-1", STARTED)
    assert "rank-1/status.txt: tracing did not finish" in refusal("inspect", tmp_path)
    (other / "status.txt").write_text(f"{STARTED}launches 0 3\n")
    write_workload(other, KERNELS[2:], context="0x1", list_name="kernelslist_ctx_0x1.g")
    assert "rank-1/status.txt: tracing did not finish" in refusal("inspect", tmp_path)


def test_tracer_that_stopped_recording_gives_its_reason(tmp_path):
    traced(tmp_path, f"{STARTED}error the disk is full\nlaunches 0 12\n")
    assert "tracing did not finish: the disk is full." in refusal("inspect", tmp_path)


@pytest.mark.parametrize("status", [f"{STARTED}warning slow\nlaunches 0 12\n", "my own notes\0\n"])
def test_finished_tracing_of_a_range_and_a_users_own_status_file_pass(tmp_path, status):
    traces = traced(tmp_path / "traces", status)
    assert counts(traces) == counts(packed(traces)) == WHOLE


def test_program_that_failed_after_its_last_launch_is_pointed_out_once(tmp_path):
    traces = traced(tmp_path / "traces", f"{STARTED}launches 0 3\nwarning the program exited with status 3\n")
    assert run("run", traces, "-o", tmp_path / "plan", "--jobs", 1).stderr.count("exited with status 3") == 1


@pytest.fixture
def app(tmp_path):
    """A plan as release e192db9 wrote it into the directory above its traces."""
    traces = write_workload(tmp_path / "app/traces", KERNELS)
    (tmp_path / "app/kernels").mkdir()
    shutil.copy(traces / "kernel-3.traceg", tmp_path / "app/kernels/kernel-sample-3.traceg")
    (tmp_path / "app/kernelslist.g").write_text("kernels/kernel-sample-3.traceg\n")
    return tmp_path / "app"


def test_reduced_list_above_the_traces_is_passed_over(app):
    assert counts(app) == counts(packed(app)) == WHOLE
    (app / "traces/kernelslist.g").unlink()
    assert counts(app) == WHOLE


def test_sampling_into_the_directory_above_the_traces_leaves_the_program_whole(tmp_path):
    app = write_workload(tmp_path / "app/traces", KERNELS).parent
    run("sample", app, "-o", app, "--method", "exact")
    run("sample", app, "-o", tmp_path / "again")
    assert Plan.load(tmp_path / "again").launch_count == 3


def test_reduced_list_can_be_inspected_but_is_no_program(app, tmp_path):
    assert "reduced list" in run("inspect", app / "kernelslist.g").stderr
    assert "reduced kernel list" in refusal(
        "run", app / "kernelslist.g", "-o", tmp_path / "q", "--skip-damaged"
    )
    shutil.rmtree(app / "traces")
    assert "holds a plan" in refusal("sample", app, "-o", tmp_path / "q")
