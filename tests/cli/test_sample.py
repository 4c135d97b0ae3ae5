"""What `sample` reads and writes, and what it leaves behind when the machine gets in its way."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import tarfile
from pathlib import Path

import onnx
import pytest

from gcl_sampler import Plan
from gcl_sampler.encoder.onnx_encoder import released_encoder_path
from gcl_sampler.traces import storage
from tests.cli.program import refusal, run
from tests.traces.synthetic import RAW, streaming, write_kernel, write_workload

KERNELS = [streaming(trips=1), streaming(trips=5, work=("MUFU.EX2",))] * 10


@pytest.fixture
def traces(tmp_path):
    return write_workload(tmp_path / "my traces", KERNELS)


def contents(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file() and not path.name.startswith(".")
    }


def in_child(function, *arguments):
    """The exit code of a process that may be limited or killed."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def test_trace_directory_may_be_read_only_and_is_not_touched(traces, tmp_path):
    def state():
        return {path: path.stat().st_ctime_ns for path in [traces, *traces.iterdir()]}

    write_workload(traces, KERNELS, RAW, list_name="kernelslist.g")
    for path in state():
        path.chmod(0o555)
    before = state()
    run("sample", traces, "-o", tmp_path / "plan")
    assert state() == before
    traces.chmod(0o755)


@pytest.mark.parametrize("packed", [False, True], ids=["directory", "archive"])
def test_second_sample_reads_only_the_samples_that_it_stages(traces, tmp_path, monkeypatch, packed):
    if packed:
        with tarfile.open(tmp_path / "traces.tgz", "w:gz") as tar:
            tar.add(traces, "traces")
        traces = tmp_path / "traces.tgz"
    read, text_chunks = [], storage.text_chunks
    for module in ("storage", "archive"):
        monkeypatch.setattr(
            f"gcl_sampler.traces.{module}.text_chunks",
            lambda opener, name: read.append(Path(name)) or text_chunks(opener, name),
        )

    def launches_read(*options):
        read.clear()
        run("sample", traces, "-o", tmp_path / "plan", *options)
        return {int(path.stem.removeprefix("kernel-")) for path in read if path.is_relative_to(traces)}

    assert launches_read() == set(range(1, 21))
    for options in (("--seed", 1), ("--seed", 2, "--target-error", 20), ("--method", "exact")):
        assert launches_read(*options) <= set(Plan.load(tmp_path / "plan").launches) < set(range(1, 21))


def test_trace_that_changed_behind_the_same_size_and_date_is_read_again(traces, tmp_path):
    run("sample", traces, "-o", tmp_path / "first")
    before = (traces / "kernel-3.traceg").stat()
    path = write_kernel(traces, streaming(trips=1, work=("DFMA",)), kernel_id=3)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    run("sample", traces, "-o", tmp_path / "second")
    assert Plan.load(tmp_path / "first").traces_digest != Plan.load(tmp_path / "second").traces_digest


def test_damaged_launch_stops_sampling_or_is_left_out_under_its_own_number(traces, tmp_path):
    (traces / "kernel-1.traceg").write_text("")
    assert "kernel-1.traceg:1: is empty" in refusal("sample", traces, "-o", tmp_path / "plan")
    assert not (tmp_path / "plan").exists()
    assert "left out 1 of 20" in run("sample", traces, "-o", tmp_path / "plan", "--skip-damaged").stderr
    plan = Plan.load(tmp_path / "plan")
    assert (plan.launch_count, plan.clusters[0], [one.launch for one in plan.skipped]) == (20, -1, [1])
    assert all(sample.launch == sample.kernel_id for sample in plan.samples)


def test_plan_keeps_the_tracers_own_contexts_and_ids(tmp_path):
    write_workload(tmp_path / "traces", KERNELS[:2], RAW, ids=[6, 9], context="0xa0")
    write_workload(tmp_path / "traces", [streaming(7, stream=2**64 - 1)], RAW, ids=[6], context="0xb0")
    run("sample", tmp_path / "traces", "-o", tmp_path / "plan")
    found = [(one.launch, one.context, one.kernel_id) for one in Plan.load(tmp_path / "plan").samples]
    assert found == [(1, "0xa0", 6), (2, "0xa0", 9), (3, "0xb0", 6)]


@pytest.mark.parametrize("name", ['a b\'c "$(d)" [e]*', os.fsdecode(b"caf\xe9")], ids=["shell", "not UTF-8"])
def test_any_path_will_do(tmp_path, name):
    traces = write_workload(tmp_path / name / name, KERNELS[:2])
    run("sample", traces, "-o", tmp_path / name / "plan")
    assert Plan.load(tmp_path / name / "plan").traces == traces


def _another_model():
    value, result = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "other", [value], [result])
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (_another_model, "not a GCL-Sampler encoder"),
        (lambda: released_encoder_path().read_bytes()[:50_000], "not a whole"),
        (lambda: b"", "not a whole"),
    ],
    ids=["another model", "cut", "empty"],
)
def test_file_that_is_not_our_encoder_is_refused(traces, tmp_path, content, cause):
    (tmp_path / "model.onnx").write_bytes(content())
    message = refusal("sample", traces, "-o", tmp_path / "plan", "--encoder", tmp_path / "model.onnx")
    assert message.startswith(f"error: {tmp_path}/model.onnx: ")
    assert cause in message


@pytest.mark.parametrize(("cached", "cause"), [(True, "launches.npz: cannot write"), (False, "the cache")])
def test_full_disk_gets_a_message_and_leaves_no_half_plan(traces, tmp_path, cached, cause):
    def sample_without_room():
        # Past this limit a write fails as it does on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        assert cause in refusal("sample", traces, "-o", tmp_path / "plan")

    if cached:
        run("sample", traces, "-o", tmp_path / "whole")
    assert in_child(sample_without_room) == 0
    assert not list((tmp_path / "plan").rglob("*"))
    run("sample", traces, "-o", tmp_path / "plan")


def test_kill_at_any_write_leaves_no_plan_or_a_whole_one_and_the_next_run_mends_it(traces, tmp_path):
    plan, first, second = tmp_path / "plan", ("--method", "exact"), ("--seed", 1)
    run("sample", traces, "-o", plan, *second)
    new = contents(plan)

    def sample_until_killed(survived):
        changes = itertools.count()

        def kill_at_change(event, arguments):
            writes = event in ("os.rename", "os.remove", "os.symlink")
            if writes and any(str(plan) in str(one) for one in arguments) and next(changes) == survived:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill_at_change)
        run("sample", traces, "-o", plan, *second)

    for survived in itertools.count():
        run("sample", traces, "-o", plan, *first)
        old = contents(plan)
        ending = in_child(sample_until_killed, survived)
        assert not (plan / "plan.json").exists() or contents(plan) in (old, new)
        run("sample", traces, "-o", plan, *second)
        assert contents(plan) == new
        if ending == 0:
            break
        assert ending == -signal.SIGKILL
    assert survived > 5
