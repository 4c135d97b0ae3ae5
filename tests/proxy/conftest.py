import itertools

import pytest

from gcl_sampler.emulator.toolchain import find_tool
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.proxy import proxy
from tests.traces.synthetic import write_workload


@pytest.fixture
def proxy_of(tmp_path):
    numbers = itertools.count()

    def make(kernel, **options):
        directory = tmp_path / str(next(numbers))
        return proxy(write_workload(directory / "traces", [kernel]), directory / "proxy", **options)

    return make


@pytest.fixture(scope="session")
def nvcc():
    try:
        return next(iter([find_tool(tool) for tool in ("nvcc", "cuobjdump", "nvdisasm")]))
    except InputError as error:
        pytest.skip(error.cause)
