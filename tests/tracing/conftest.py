import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gcl_sampler.cli.app import main

TRACER = Path(__file__).parents[2] / "tracer"
RANK_VARIABLES = (
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
)


@pytest.fixture(autouse=True)
def _no_rank(monkeypatch):
    for name in RANK_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Make one of the stand-ins in tracer/tests."""
    if not shutil.which("make") or not shutil.which("g++"):
        pytest.skip("the tracer's stand-in programs need make and g++")
    # The workers of one test run share a directory, so that each stand-in is compiled once.
    base = tmp_path_factory.getbasetemp()
    common = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "tracer"
    directory = Path(os.environ.get("TRACER_TEST_BUILD") or common)
    directory.mkdir(parents=True, exist_ok=True)
    flags = os.environ.get("TRACER_TEST_FLAGS", "-O0")

    def make(name, *variables):
        command = ["make", "-C", TRACER / "tests", f"BUILD={directory}", f"CXXFLAGS={flags}", *variables]
        with (directory / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            made = subprocess.run([*command, directory / name], capture_output=True, text=True)
        assert made.returncode == 0, made.stderr
        return directory / name

    return make


@pytest.fixture(scope="session")
def nvbit_core():
    root = os.environ.get("NVBIT_PATH")
    cores = (
        [core for core in (Path(root, "core"), Path(root)) if (core / "libnvbit.a").exists()] if root else []
    )
    if not cores:
        pytest.skip("NVBIT_PATH does not name an NVBit release")
    return cores[0].absolute()


@pytest.fixture(scope="session")
def ring_program(build):
    return build("ring_program")


@pytest.fixture(scope="session")
def fake_gpu(build, tmp_path_factory):
    """The environment of a machine with a driver, the tool and NVIDIA's disassemblers."""
    tools = tmp_path_factory.mktemp("tools")
    for name in ("nvdisasm", "cuobjdump", "gcl_tracer.so"):
        (tools / name).touch(0o755)
    return {
        "LD_LIBRARY_PATH": str(build("libcuda.so.1").parent),
        "GCL_SAMPLER_TRACER": str(tools / "gcl_tracer.so"),
        "PATH": f"{os.environ['PATH']}{os.pathsep}{tools}",
    }


@pytest.fixture
def trace(monkeypatch, capfd):
    """Run `gcl-sampler trace` in this process, on a GPU of 4 SMs that only the stand-in programs use."""
    from gcl_sampler.tracing import hardware

    monkeypatch.setattr(hardware, "find_hardware", lambda program: hardware.GpuTracer(Path("tool.so"), (), 4))

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["gcl-sampler", "trace", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        output = capfd.readouterr()
        assert exited.value.code == status, output.err
        assert "ThreadSanitizer" not in output.err and "broken rule" not in output.err, output.err
        return output

    return run
