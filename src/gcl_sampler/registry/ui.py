"""MLflow's web pages for the store."""

import os
import sys

from gcl_sampler.registry.models import MODEL, Registry
from gcl_sampler.registry.store import open_tracking_store
from gcl_sampler.support.console import notice

_LOOPBACK = "127.0.0.1"


def serve_ui(port: int) -> None:
    """Print the pages' addresses and, unless the store is on a server, become one on loopback."""
    with open_tracking_store() as store:
        Registry(store)
    on_server = store.uri.startswith(("http:", "https:"))
    address = store.public_uri.rstrip("/") if on_server else f"http://{_LOOPBACK}:{port}"
    # MLflow's front page shows no runs, and its menus are those for language models.
    print(f"Runs:     {address}/#/experiments/{store.experiment_id}/runs?workflowType=machine_learning")
    print(f"Encoders: {address}/#/models/{MODEL}", flush=True)
    if on_server:
        return
    notice("Ctrl-C stops the server.")
    # With its default workers and job runners the server takes 3 GB.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", _LOOPBACK, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings)
