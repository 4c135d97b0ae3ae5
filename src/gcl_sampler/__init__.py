"""Sampled GPU simulation: cluster kernel launches, simulate a few, estimate the whole program."""

import os

__version__ = "0.1.0"

# These libraries read their switches when first imported, so the switches are set before anything else.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
