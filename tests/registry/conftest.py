import pytest


@pytest.fixture(scope="module", autouse=True)
def _no_store_of_the_users():
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
            patch.delenv(variable, raising=False)
        yield
