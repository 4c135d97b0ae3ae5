import pytest

from gcl_sampler.simulation.registry import BINARY_VARIABLES
from tests.faults.plan_sequences import Home


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for variable in BINARY_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)
    return Home(tmp_path)
