"""From trained weights to one self-contained ONNX file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.encoder.calibration import calibrate
from gcl_sampler.encoder.metadata import METADATA_KEY, Metadata, pack_anchors
from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.support.errors import GclError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.training.network import build_model
from gcl_sampler.training.weights import Weights, probe_graph

PARITY_TOLERANCE = 1e-4


def export(weights: Weights, training: Sequence[Dataset], path: Path) -> float:
    """Write the encoder, calibrated on its training data. Returns its greatest difference from torch."""
    origin = np.zeros(EMBEDDING_SIZE, np.float32)
    metadata = Metadata(
        opcodes=tuple(weights.opcodes),
        anchors=pack_anchors(origin),
        far_distance=1,
        provenance=weights.provenance,
    )
    uncalibrated = Encoder(build_model(weights.arrays, origin, 1.0, metadata), path)
    calibration = calibrate(uncalibrated.embed_graph, training)
    metadata = metadata.model_copy(
        update={"anchors": pack_anchors(calibration.anchors), "far_distance": calibration.far_distance}
    )
    model = build_model(weights.arrays, calibration.centre, calibration.scale, metadata)

    embedding = (
        Encoder(model, path).embed_graph(probe_graph(training)) * calibration.scale + calibration.centre
    )
    difference = float(np.abs(embedding - np.array(weights.probe_embedding)).max())
    if difference > PARITY_TOLERANCE:
        cause = f"the exported encoder differs from the trained one by {difference:.2g}."
        raise GclError(cause, path, hint="Train again if the graphs have changed since.")
    with atomic_write(path, "wb") as file:
        file.write(model)
    return difference


def add_sampler_constants(source: Path, constants: Mapping[str, float], path: Path) -> None:
    """Write a copy of an encoder that carries the sampler's fitted constants."""
    metadata = load_encoder(source).metadata.model_copy(update={"sampler_constants": dict(constants)})
    model = onnx.load_model_from_string(source.read_bytes())
    onnx.helper.set_model_props(model, {METADATA_KEY: metadata.model_dump_json()})
    with atomic_write(path, "wb") as file:
        file.write(model.SerializeToString())
