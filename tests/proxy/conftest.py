import itertools

import pytest

from gcl_sampler.workflows.proxy import proxy
from tests.traces.synthetic import write_workload


@pytest.fixture
def proxy_of(tmp_path):
    numbers = itertools.count()

    def make(kernel, **options):
        directory = tmp_path / str(next(numbers))
        return proxy(write_workload(directory / "traces", [kernel]), directory / "proxy", **options)

    return make
