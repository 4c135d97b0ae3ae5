"""MLflow's web pages for the store."""

import os
import sys

from gcl_sampler.registry.store import open_store, tracking_uri
from gcl_sampler.support.console import notice

_LOOPBACK = "127.0.0.1"


def serve_ui(port: int) -> None:
    """Become MLflow's server, on loopback only."""
    if tracking_uri().startswith(("http:", "https:")):
        notice("MLFLOW_TRACKING_URI names a server, which shows the runs itself.")
        return
    with open_store(create=False) as store:
        uri = store.uri
    notice(f"The runs are at http://{_LOOPBACK}:{port}. Ctrl-C stops the server.")
    # With its default workers and job runners the server takes 3 GB.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", _LOOPBACK, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings)
