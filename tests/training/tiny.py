"""Training small enough for a test, on the settings in conf/ and a few generated kernels."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import yaml

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.parameters import parameters_of
from gcl_sampler.graphs.collect import GraphSettings, collect
from gcl_sampler.traces import open_workload
from gcl_sampler.training.export import export
from gcl_sampler.training.programs import DesignCycles, TrainingProgram
from gcl_sampler.training.settings import ModelSettings, TrainSettings
from tests.graphs.programs import write_workload

CONF = Path(__file__).parents[2] / "conf"
MODEL = ModelSettings(**yaml.safe_load((CONF / "model/rgcn.yaml").read_text()))
GRAPHS = GraphSettings(max_kernels=10, launches_per_kernel=10, max_nodes=1000)
TURING = parameters_of(PRESETS["turing"])
DESIGNS = [TURING, TURING._replace(l2_latency=400), TURING._replace(l2_latency=100)]
# No count tells these bodies apart from the others, so only an embedding can know that they are slow.
SLOW_BODIES = {"sum": 1.5}


def true_cycles(body, trips, design):
    return (trips + 1) * (design.l2_latency + 120) * SLOW_BODIES.get(body, 1)


@functools.cache
def program(name, bodies, trips=(2, 5, 9)):
    launches = [(body, count) for body in bodies for count in trips]
    on_cold_arrays = [(*launch, 4, 32, place << 20) for place, launch in enumerate(launches, 1)]
    with tempfile.TemporaryDirectory() as directory:
        dataset = collect(
            name, open_workload(write_workload(Path(directory), on_cold_arrays)), GRAPHS, PRESETS["turing"], 1
        )
    cycles = (np.array([true_cycles(*launch, design) for launch in launches], float) for design in DESIGNS)
    return TrainingProgram(dataset, [DesignCycles(*pair) for pair in zip(DESIGNS, cycles, strict=True)])


def training():
    return [program("floats", ("scale", "sum", "horner")), program("integers", ("hash",))]


def validation():
    return [program("longer", ("sum", "scale"), (3, 12))]


def settings(**changes):
    defaults = yaml.safe_load((CONF / "train/contrastive.yaml").read_text())
    small = {"epochs": 3, "steps_per_epoch": 20, "programs_per_batch": 2, "accelerator": "cpu"}
    return TrainSettings(**{**defaults, **small, **changes})


@functools.cache
def trained(**changes):
    """Weights and curve, computed once for all tests."""
    from gcl_sampler.training.fit import fit

    with tempfile.TemporaryDirectory() as directory:
        return fit(training(), validation(), MODEL, settings(**changes), Path(directory))


def exported(path, weights=None, **changes):
    export(weights or trained(**changes)[0], [one.dataset for one in training()], path)
    return path
