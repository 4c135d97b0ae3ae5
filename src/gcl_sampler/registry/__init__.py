"""Runs and registered encoders in MLflow. Importing this package does not import MLflow."""

from gcl_sampler.registry.models import CHAMPION_URI, Registry, Version, is_model_uri, resolve_encoder
from gcl_sampler.registry.score import Score
from gcl_sampler.registry.store import Run, Store, open_store

__all__ = [
    "CHAMPION_URI",
    "Registry",
    "Run",
    "Score",
    "Store",
    "Version",
    "is_model_uri",
    "open_store",
    "resolve_encoder",
]
