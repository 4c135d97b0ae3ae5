"""How programs are built, started and ended."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gcl_sampler.cudart.build import build_library
from gcl_sampler.traces import Launch, read_header
from gcl_sampler.traces.status import read_status
from gcl_sampler.traces.touched import open_second_pass
from tests.cudart.conftest import PROGRAMS
from tests.tracing import toy


def is_finished(directory):
    return read_status(directory).unfinished([0]) is None


def test_input_output_and_exit_status_pass_through(cli, api, tmp_path):
    ran = cli("trace", "--emulate", "-o", tmp_path, "--", api, "echo", 7, input="typed\n", status=7)
    assert ran.stdout == "typed\n" and ran.stderr.startswith("to stderr\n")
    assert is_finished(tmp_path) and read_status(tmp_path).warnings == ["the program exited with status 7"]


def test_with_json_the_program_prints_to_stderr(emulate, api):
    output = emulate(api, "device", options=["--json"])
    assert json.loads(output.out)["launches"] == 1 and "sm_75" in output.err


def test_a_crash_has_the_status_that_a_shell_gives_and_leaves_unfinished_traces(emulate, api, tmp_path):
    assert "The 1 finished launches" in emulate(api, "crash", status=128 + signal.SIGSEGV).err
    assert not is_finished(tmp_path / "out")


def test_a_real_time_signal_leaves_unfinished_traces_too(emulate, api, tmp_path):
    emulate("sh", "-c", f'"$0" pitched; kill -{signal.SIGRTMIN:d} $$', api, status=128 + signal.SIGRTMIN)
    assert not is_finished(tmp_path / "out")


def test_the_processes_of_a_script_are_traced_in_turn_and_ranks_apart(emulate, api, tmp_path):
    emulate("sh", "-c", 'RANK=0 "$0" pitched && RANK=0 "$0" symbols && RANK=1 "$0" pitched', api)
    assert [len(list((tmp_path / "out" / f"rank-{rank}").glob("*.xz"))) for rank in (0, 1)] == [3, 1]


def test_both_passes_of_a_source_file_agree(trace, cuda_tools, tmp_path):
    source = tmp_path / "it's $here" / "my program.cu"
    source.parent.mkdir()
    source.write_text('#include "beside.cuh"\n')
    shutil.copy(PROGRAMS / "scale.cu", source.with_name("beside.cuh"))
    source.with_name("cstdio").write_text("a file that must not hide the header")
    assert trace("--emulate", "--one-sm", "-o", tmp_path / "first", "--", source, 3).out == "8\n"
    toy.save_plan(tmp_path / "first", [2], tmp_path / "plan")
    trace("--emulate", "--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", source, 3)
    sample = Launch.from_file(open_second_pass(tmp_path / "second", "toy").trace(2))
    assert len(toy.read_warps(sample)) == 64
    assert len(list(source.parent.iterdir())) == 3


def test_a_shared_library_keeps_its_own_kernels_and_default_stream(emulate, nvcc, tmp_path):
    library = nvcc("libsecond.so", "-shared", "-Xcompiler", "-fPIC", "second_unit.cu")
    program = nvcc("units", "--default-stream", "per-thread", "first_unit.cu", "-Xlinker", library)
    assert emulate(program).out == "1 200\n"
    assert [read_header(launch).stream for launch in toy.launches_of(tmp_path / "out")] == [1, 0]


def test_separately_compiled_device_code_calls_across_files(emulate, nvcc):
    # 1, and from the three lanes 1, 3 and 13, with a step of 10 each.
    assert emulate(nvcc("linked", "-rdc=true", "first_unit.cu", "second_unit.cu")).out == "48 200\n"


def test_the_library_is_built_without_a_cache(cuda_tools, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert build_library(tmp_path).read_bytes().startswith(b"\x7fELF")


def test_a_limit_on_the_address_space_moves_no_allocation(emulate, api):
    limited = emulate("sh", "-c", 'ulimit -v 2000000 && "$0" memory', api)
    assert limited.out.startswith("0x400000000000")


def processes_with(argument):
    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if argument in read_if_alive(path)]


def read_if_alive(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)],
    ids=["Ctrl-C", "kill", "kill -9"],
)
def test_a_stopped_trace_leaves_no_process_and_is_known_as_unfinished(api, tmp_path, send, number):
    output, mark = tmp_path / "out", str(tmp_path / "mark")
    command = [sys.executable, "-m", "gcl_sampler", "trace", "--emulate", "-o", output, "--"]
    command += ["sh", "-c", '"$0" endless "$1"; exit', api, mark]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, env=environment, start_new_session=True
    ) as tracing:
        wait_until(lambda: (output / "kernel-3.traceg.xz").exists() or tracing.poll() is not None)
        send(tracing.pid, number)
        assert b"Traceback" not in tracing.communicate(timeout=300)[1]
    assert tracing.returncode == (-number if number == signal.SIGKILL else 130)
    wait_until(lambda: not processes_with(mark))
    assert not is_finished(output) and "Traceback" not in (output / "status.txt").read_text()


def test_ctrl_c_in_a_driver_ends_quietly_and_leaves_unfinished_traces(emulate, cuda_tools, tmp_path):
    driver = tmp_path / "driver.py"
    driver.write_text(
        "import runpy, signal\n"
        "def main(device):\n"
        f"    runpy.run_path({str(PROGRAMS.parents[1] / 'tracing' / 'smooth.py')!r})['main'](device, 1, 2)\n"
        "    signal.raise_signal(signal.SIGINT)\n"
    )
    assert "The 2 finished launches" in emulate(driver, status=130).err
    assert not is_finished(tmp_path / "out")
