import shutil

import pytest

from gcl_sampler.workflows.sample import sample
from tests.simulation.workloads import StandIn, kernels
from tests.traces import synthetic


@pytest.fixture(scope="session")
def _planned(tmp_path_factory):
    home = tmp_path_factory.mktemp("planned")
    sample(synthetic.write_workload(home / "traces", kernels()), home / "plan", method="exact", jobs=1)
    return home


@pytest.fixture
def traces(_planned):
    """24 launches of three kinds. Tests leave them as they are."""
    return _planned / "traces"


@pytest.fixture
def plan(_planned, tmp_path):
    """A directory with one sample of each kind, at weight 8."""
    return shutil.copytree(_planned / "plan", tmp_path / "plan", symlinks=True)


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def stand_in(tmp_path, fresh):
    return StandIn(tmp_path / "stand-in")
