"""Training small enough for a test, on the settings in conf/."""

import functools
import tempfile
from pathlib import Path

import yaml

from gcl_sampler.training.export import export
from gcl_sampler.training.settings import ModelSettings, TrainSettings
from tests.graphs.programs import dataset

CONF = Path(__file__).parents[2] / "conf"
MODEL = ModelSettings(**yaml.safe_load((CONF / "model/rgcn.yaml").read_text()))
TRAINING = [dataset("floats", ["scale", "horner"]), dataset("integers", ["hash"])]
VALIDATION = [dataset("others", ["root", "count"])]


def settings(**changes):
    defaults = yaml.safe_load((CONF / "train/contrastive.yaml").read_text())
    small = {"epochs": 3, "steps_per_epoch": 10, "batch_size": 8, "window_nodes": 24, "accelerator": "cpu"}
    return TrainSettings(**{**defaults, **small, **changes})


@functools.cache
def trained(**changes):
    """Weights and curve, computed once for all tests."""
    from gcl_sampler.training.fit import fit

    with tempfile.TemporaryDirectory() as directory:
        return fit(TRAINING, VALIDATION, MODEL, settings(**changes), Path(directory) / "last.ckpt")


def exported(path, **changes):
    export(trained(**changes)[0], TRAINING, path)
    return path
