import sys
from textwrap import dedent

import pytest

from tests.simulation.workloads import StandIn, kernels
from tests.traces import synthetic


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    """Two workloads. `three` has 24 launches of three kinds, and `two` has 16 of the first two."""
    home = tmp_path_factory.mktemp("suite")
    synthetic.write_workload(home / "three", kernels())
    synthetic.write_workload(home / "two", kernels()[:2] * 8)
    return home


@pytest.fixture
def home(tmp_path, suite, monkeypatch):
    """A directory for a study file, with the suite in it, an empty cache and no configured simulator."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("ACCELSIM_ROOT", raising=False)
    monkeypatch.setitem(sys.modules, "mlflow", None)  # as without the registry extra
    (tmp_path / "traces").symlink_to(suite)
    (tmp_path / "half.config").write_text("-gpgpu_n_clusters 15\n")
    return tmp_path


@pytest.fixture
def write(home):
    def write_study(text):
        (home / "study.yaml").write_text(dedent(text).lstrip("\n"))
        return home / "study.yaml"

    return write_study


@pytest.fixture
def stand_in(home):
    """It takes twice the cycles on half the SMs."""
    simulator = StandIn(home / "sim")
    with simulator.config.open("a") as config:
        config.write("-gpgpu_clock_domains 1000:1000:1000:3000\n")
    return simulator
