import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from gcl_sampler.support.threads import limit_library_threads
from tests.real_simulators import hide_from_the_product

pytest_plugins = ["pytester", "tests.expected_skips"]

# Tests run side by side, one on each core.
limit_library_threads()
hide_from_the_product()
# Tests start the program hundreds of times, and each start would otherwise compile its sources anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _private_session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _interruptible():
    """A shell's background job ignores Ctrl-C, and so does a process in which Lightning was interrupted."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """Real traces, truth and profiles, which may not be redistributed with the project."""
    if not (SHARED / "traces").is_dir():
        pytest.skip("the real traces are not beside the checkout, in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def cli():
    """Run the real program; fail unless it exits with `status` and without a traceback."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "gcl_sampler", *map(str, arguments)]
        finished = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in finished.stderr, finished.stderr
        assert finished.returncode == status, finished.stderr
        return finished

    return run


@pytest.fixture(scope="session")
def cuda_tools():
    """NVIDIA's compiler and disassemblers, which need no GPU."""
    from gcl_sampler.emulator.toolchain import find_tool
    from gcl_sampler.support.errors import InputError

    try:
        return {name: find_tool(name) for name in ("nvcc", "cuobjdump", "nvdisasm")}
    except InputError as error:
        pytest.skip(error.cause)
