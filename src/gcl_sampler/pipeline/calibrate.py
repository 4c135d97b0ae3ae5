"""Stage: fit the sampler's error model to the exported encoder's predictions, and store it with them."""

import numpy as np

from gcl_sampler.encoder import Embedder, load_encoder
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params, WorkloadEntry
from gcl_sampler.pipeline.scoring import AnalysedWorkload
from gcl_sampler.plans import Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling.calibration import KnownProgram, fit_error_model
from gcl_sampler.training.export import add_sampler_constants


def run(params: Params, outputs: Outputs) -> None:
    encoder = load_encoder(outputs.exported)
    entries = [entry for entry in params.workloads.values() if entry.split != "test" and entry.find_truth()]
    programs = [_known_program(entry, encoder, params) for entry in entries]
    constants = fit_error_model(programs, params.calibration).model_dump()
    add_sampler_constants(outputs.exported, constants, outputs.encoder)
    outputs.write_metrics("calibrate", constants)


def _known_program(entry: WorkloadEntry, encoder: Embedder, params: Params) -> KnownProgram:
    """The truths of other generations count too, where they have the same number of launches."""
    measured = AnalysedWorkload.of(entry, encoder).with_truth()
    table = measured.table
    paths = (other.find_truth() for other in entry.elsewhere(params.evaluation.generations).values())
    truths = (Results.load(path) for path in paths if path)
    elsewhere = [
        one.take(table.launches)[CYCLES] for one in truths if len(one.launches) == table.launch_count
    ]
    return KnownProgram(table, np.array([measured.cycles, *elsewhere]))
