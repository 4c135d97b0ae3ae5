import shutil

import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.plans import Results
from gcl_sampler.simulation.builtin import run_workload
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.report.pages import Tab, find_chromium, open_chromium
from tests.report.workloads import program, write_workload


@pytest.fixture(scope="session")
def traces(tmp_path_factory):
    return write_workload(tmp_path_factory.mktemp("report") / "mixed" / "traces", program())


@pytest.fixture(scope="session")
def truth(traces):
    rows = run_workload(open_workload(traces), machine_for_gpu(PRESETS["turing"], launch_latency=0))
    Results.from_rows(dict(rows)).save(path := traces.with_name("truth.csv"))
    return path


def _by_code(plan):
    """A cluster for each piece of code, with intervals, whatever the sampler of the day would choose."""
    merged = {plan.clusters[-1]: plan.clusters[-2]}
    clusters = tuple(merged.get(cluster, cluster) for cluster in plan.clusters)
    samples = (
        one.model_copy(update={"cluster": clusters[one.launch - 1], "spread": 0.01}) for one in plan.samples
    )
    return plan.model_copy(update={"clusters": clusters, "samples": tuple(samples)})


@pytest.fixture(scope="session")
def simulated(traces):
    """A plan with results, milestones and a sweep. Tests that change it take `plan`, a copy."""
    directory, slow = traces.with_name("plan"), traces.with_name("slow.config")
    slow.write_text("-gpgpu_l2_rop_latency 600\n")
    _by_code(sample(traces, directory, method="exact", jobs=1)).save(directory)
    simulate(directory, simulator="builtin", launch_latency=0, sweeps={"slow-l2": [slow]}, jobs=1)
    return directory


@pytest.fixture
def plan(simulated, tmp_path):
    return shutil.copytree(simulated, tmp_path / "plan")


@pytest.fixture(scope="package")
def shared_tab():
    """A tab that has compiled plotly.js once loads further pages several times faster than a new one."""
    pytest.importorskip("playwright")
    if not find_chromium():
        pytest.skip("Chromium is not on PATH")
    with open_chromium() as browser:
        yield Tab(browser)


@pytest.fixture
def open_tab(shared_tab):
    """Whatever a test does, its pages must make no complaint and no request."""
    shared_tab.complaints.clear()
    yield shared_tab.open
    assert shared_tab.complaints == []
