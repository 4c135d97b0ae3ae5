"""From trained weights to one self-contained ONNX file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.encoder.calibration import Calibration, calibrate
from gcl_sampler.encoder.metadata import METADATA_KEY, Metadata, pack_anchors
from gcl_sampler.encoder.prediction import PROBES
from gcl_sampler.gpu.parameters import parameters_of
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.support.errors import GclError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.training.network import build_model
from gcl_sampler.training.weights import Weights

PARITY_TOLERANCE = 1e-4


def export(weights: Weights, training: Sequence[Dataset], path: Path) -> float:
    """Write the encoder, calibrated on its training data. Returns its greatest difference from torch."""
    settings = weights.model
    origin = np.zeros(settings.widths[-1], np.float32)
    metadata = Metadata(
        opcodes=tuple(weights.opcodes),
        canonical_opcodes=settings.canonical_opcodes,
        embedding_size=len(origin),
        anchors=pack_anchors(origin),
        far_distance=1,
        provenance=weights.provenance,
        probes={name: dict(factors) for name, factors in PROBES.items()} if settings.head else {},
    )
    uncalibrated = Encoder(build_model(weights.arrays, origin, 1.0, metadata), path)
    calibration = calibrate(uncalibrated.embed_graph, training)
    sketch = {
        "anchors": pack_anchors(calibration.anchors),
        "anchor_names": calibration.anchor_names,
        "far_distance": calibration.far_distance,
    }
    model = build_model(
        weights.arrays, calibration.centre, calibration.scale, metadata.model_copy(update=sketch)
    )
    difference = _difference_from_torch(Encoder(model, path), weights, calibration, training)
    if not difference <= PARITY_TOLERANCE:
        raise GclError(f"the exported encoder differs from the trained one by {difference:.2g}.", path)
    with atomic_write(path, "wb") as file:
        file.write(model)
    return difference


def _difference_from_torch(
    encoder: Encoder, weights: Weights, calibration: Calibration, training: Sequence[Dataset]
) -> float:
    """In the largest graph's embedding, and in the log cycles of its workload with that embedding."""
    from gcl_sampler.training.reference import TorchEncoder

    dataset, graph = max(
        ((data, graph) for data in training for graph in data.graphs.values()), key=lambda pair: len(pair[1])
    )
    reference = TorchEncoder(weights)
    found, expected = encoder.embed_graph(graph), reference.embed_graph(graph)
    differences = [found * calibration.scale + calibration.centre - expected]
    if encoder.predicts and (counts := dataset.counts):
        arguments = np.zeros(len(counts.facts), np.int64), parameters_of(counts.gpu)
        ours, theirs = (
            encoder.predict(counts, found[None], *arguments),
            reference.predict(counts, expected[None], *arguments),
        )
        differences += [np.log(ours.cycles / theirs.cycles), ours.deviation - theirs.deviation]
    return max(float(np.abs(difference).max()) for difference in differences)


def add_sampler_constants(source: Path, constants: Mapping[str, float], path: Path) -> None:
    """Write a copy of an encoder that carries the sampler's fitted constants."""
    metadata = load_encoder(source).metadata.model_copy(update={"sampler_constants": dict(constants)})
    model = onnx.load_model_from_string(source.read_bytes())
    onnx.helper.set_model_props(model, {METADATA_KEY: metadata.model_dump_json()})
    with atomic_write(path, "wb") as file:
        file.write(model.SerializeToString())
