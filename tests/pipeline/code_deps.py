"""Compare the code that dvc.yaml lists for a stage with the modules that the stage really imported."""

from pathlib import PurePosixPath

import yaml

from tests.pipeline.project import ROOT

PACKAGE = PurePosixPath("src/gcl_sampler")
# Python imports this file at start where it is on the path. Each stage then leaves a list of its modules.
RECORDER = """
import atexit, os, sys

def record():
    stage = os.environ["DVC_STAGE"].partition("@")[0]
    with open(os.path.join(os.path.dirname(__file__), stage), "a") as file:
        file.writelines(f"{name}\\n" for name in sys.modules if name.startswith("gcl_sampler."))

if "DVC_STAGE" in os.environ:
    atexit.register(record)
"""
# These start every stage, and decide none of its results.
_HARNESS = {"pipeline/__init__.py", "pipeline/failures.py", "workflows/__init__.py", "_native/__init__.py"}


def imported_files(modules):
    """Paths within the package. A compiled module stands for the directory of its C++ sources."""
    files = set()
    for module in modules:
        path = PurePosixPath(*module.split(".")[1:])
        if path.parent.name == "_native":
            files.add(f"_native/{path.name.removeprefix('_')}")
        else:
            files.add(f"{path}/__init__.py" if (ROOT / PACKAGE / path).is_dir() else f"{path}.py")
    return files - _HARNESS


def listed_code():
    """By stage, the dependencies that lie in the package, as paths within it."""
    document = yaml.safe_load((ROOT / "dvc.yaml").read_text())
    return {
        name: {
            dep.removeprefix(f"{PACKAGE}/") for dep in stage.get("do", stage)["deps"] if dep.startswith("src")
        }
        for name, stage in document["stages"].items()
    }


def covers(dependency, file):
    return file == dependency or file.startswith(f"{dependency}/")
