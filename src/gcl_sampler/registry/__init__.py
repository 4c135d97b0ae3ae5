"""Runs and registered encoders in MLflow. Importing this package does not import MLflow."""

from gcl_sampler.registry.models import CHAMPION_URI, Registry, Version, resolve_encoder
from gcl_sampler.registry.score import Score
from gcl_sampler.registry.store import Run, Store, has_store, open_store

__all__ = [
    "CHAMPION_URI",
    "Registry",
    "Run",
    "Score",
    "Store",
    "Version",
    "has_store",
    "open_store",
    "resolve_encoder",
]
