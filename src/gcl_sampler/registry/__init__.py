"""Runs and registered encoders in MLflow. Importing this package does not import MLflow."""

from gcl_sampler.registry.models import CHAMPION_URI, EncoderVersion, Registry, resolve_encoder
from gcl_sampler.registry.runs import TrackedRun
from gcl_sampler.registry.store import TrackingStore, has_store, open_tracking_store
from gcl_sampler.registry.studies import log_study

__all__ = [
    "CHAMPION_URI",
    "EncoderVersion",
    "Registry",
    "TrackedRun",
    "TrackingStore",
    "has_store",
    "log_study",
    "open_tracking_store",
    "resolve_encoder",
]
