"""Finding the driver and the tool, and the Device for a real GPU, against a fake libcuda."""

import os
import subprocess
import sys

import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.tracing.hardware import find_hardware
from tests.tracing import toy


def test_everything_that_is_missing_is_named_at_once(cli, fake_gpu, tmp_path):
    environment = (
        os.environ | fake_gpu | {"FAKE_CUDA_INIT": "100", "GCL_SAMPLER_TRACER": str(tmp_path / "no.so")}
    )
    message = cli("trace", "-o", tmp_path / "out", "--", "true", status=2, env=environment).stderr
    assert "finds no GPU" in message and "make tracer NVBIT_PATH=" in message and "--emulate" in message
    assert not (tmp_path / "out").exists()


def test_a_driver_that_cannot_be_loaded_is_named(cli, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    message = cli("trace", "-o", tmp_path / "out", "--", "true", status=2, env=environment).stderr
    assert "the NVIDIA driver is not installed" in message


def test_the_program_gets_the_tool_its_own_arguments_and_the_gpus_sm_count(
    cli, fake_gpu, ring_program, tmp_path
):
    script = 'echo "$CUDA_INJECTION64_PATH" "$@"; "$0" a:5'
    command = ("--", "sh", "-c", script, ring_program, "--plan", "$(two words)")
    finished = cli("trace", "-o", tmp_path / "with space", *command, env=os.environ | fake_gpu)
    assert finished.stdout == f"{fake_gpu['GCL_SAMPLER_TRACER']} --plan $(two words)\n"
    assert toy.read_warps(toy.launches_of(tmp_path / "with space")[0]) == toy.expected_warps("a", [0, 4])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--launches", "0-3"), "not a range"),
        (("--launches", "5-3"), "not a range"),
        (("--launches", "1,2"), "not a range"),
        (("--launches", "-"), "not a range"),
        (("--sm", "4"), "SMs are 0 to 3"),
        (("--sm", "1", "--whole"), "give one of them"),
        (("--plan", "plan", "--one-sm"), "--plan decides"),
        ((), "true: launched no kernel"),
    ],
)
def test_options_that_cannot_work_are_refused(trace, tmp_path, arguments, message):
    assert message in trace(*arguments, "-o", tmp_path, "--", "true", status=2).err


def test_a_program_in_this_directory_is_told_to_be_named_with_a_dot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my-solver").touch(0o755)
    with pytest.raises(InputError, match=r"Name it as \./my-solver"):
        find_hardware("my-solver")


def test_a_program_that_ctrl_c_ended_gives_status_130(trace, tmp_path):
    assert "signal 2" in trace("-o", tmp_path, "--", "sh", "-c", "kill -INT $$", status=130).err


def test_the_cuda_device_asks_for_a_driver():
    finished = subprocess.run([sys.executable, "-m", "gcl_sampler.tracing.cuda_device"], capture_output=True)
    assert finished.returncode == 2 and finished.stderr.startswith(b"error: name a driver.")


def test_the_cuda_device_hands_the_driver_each_launchs_shape_and_arguments(fake_gpu, cuda_tools, tmp_path):
    (tmp_path / "echo.cu").write_text("__global__ void echo(unsigned* out, int number) { *out = number; }")
    (tmp_path / "echo.py").write_text(
        "def main(device, source):\n"
        "    device.load(source)\n"
        "    out = device.allocate(10, 'u4')\n"
        "    device.upload(out[9], out.dtype.type(42))\n"
        "    device.launch('echo', (2, 3), (4, 5, 6), out, 256, shared_bytes=7)\n"
        "    print(device.binary_version, *device.download(out))\n"
    )
    command = [
        sys.executable,
        "-m",
        "gcl_sampler.tracing.cuda_device",
        tmp_path / "echo.py",
        tmp_path / "echo.cu",
    ]
    finished = subprocess.run(command, env=os.environ | fake_gpu, capture_output=True, text=True)
    assert finished.stderr == "75 2 3 1 4 5 6 7 256 0 42\n"
