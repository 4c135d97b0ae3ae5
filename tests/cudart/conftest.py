import subprocess
from pathlib import Path

import pytest

from gcl_sampler.emulator.toolchain import toolkit_headers
from tests.tracing.conftest import _no_rank, trace  # noqa: F401

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def nvcc(cuda_tools, tmp_path_factory):
    """Build files of programs/ as a user does, against NVIDIA's own runtime."""
    directory = tmp_path_factory.mktemp("programs")
    libraries = toolkit_headers().with_name("lib")
    # NVIDIA's wheels have the library under its versioned name alone.
    (directory / "libcudart.so").symlink_to(libraries / "libcudart.so.13")

    def build(name, *arguments, runtime="shared"):
        command = [cuda_tools["nvcc"], "-cudart", runtime, "-L", directory, "-L", libraries, *arguments]
        subprocess.run([*command, "-o", directory / name], cwd=PROGRAMS, check=True)
        return directory / name

    return build


@pytest.fixture(scope="session")
def api(nvcc):
    """It holds sm_75 code and PTX, and has an RPATH to NVIDIA's runtime, which ours must override."""
    rpath = f"--disable-new-dtags,-rpath,{toolkit_headers().with_name('lib')}"
    return nvcc("api", "-arch=sm_75", "-Xlinker", rpath, "api.cu")


@pytest.fixture
def emulate(trace, tmp_path):  # noqa: F811
    """Trace a command into tmp_path/out."""

    def run(*command, options=(), status=0):
        return trace("--emulate", *options, "-o", tmp_path / "out", "--", *command, status=status)

    return run
