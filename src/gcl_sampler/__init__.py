"""Sampled GPU simulation: cluster kernel launches, simulate a few, estimate the whole program.

The names here are the public API. Each is imported on first use, so that importing the package costs nothing.
"""

import importlib
import os
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# These libraries read their switches when first imported, so the switches are set before anything else.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")

if TYPE_CHECKING:
    from gcl_sampler.plans import Plan as Plan
    from gcl_sampler.support.errors import GclError as GclError
    from gcl_sampler.support.errors import InputError as InputError
    from gcl_sampler.support.errors import SimulationError as SimulationError
    from gcl_sampler.workflows.compare import compare as compare
    from gcl_sampler.workflows.deploy import deploy as deploy
    from gcl_sampler.workflows.embed import embed as embed
    from gcl_sampler.workflows.estimate import estimate as estimate
    from gcl_sampler.workflows.evaluate import evaluate as evaluate
    from gcl_sampler.workflows.inspect import inspect as inspect
    from gcl_sampler.workflows.report import write_report as write_report
    from gcl_sampler.workflows.run import run as run
    from gcl_sampler.workflows.sample import sample as sample
    from gcl_sampler.workflows.simulate import simulate as simulate
    from gcl_sampler.workflows.study import study as study

_MODULES = {
    "Plan": "plans",
    "GclError": "support.errors",
    "InputError": "support.errors",
    "SimulationError": "support.errors",
    "compare": "workflows.compare",
    "deploy": "workflows.deploy",
    "embed": "workflows.embed",
    "estimate": "workflows.estimate",
    "evaluate": "workflows.evaluate",
    "inspect": "workflows.inspect",
    "write_report": "workflows.report",
    "run": "workflows.run",
    "sample": "workflows.sample",
    "simulate": "workflows.simulate",
    "study": "workflows.study",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gcl_sampler.support.threads import one_library_thread

    # NumPy starts a thread for every core when it is loaded, unless it is told otherwise.
    with one_library_thread():
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]
