import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import torch

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.encoder.inputs import node_numbers
from gcl_sampler.encoder.onnx_encoder import input_names
from gcl_sampler.graphs import FoldedGraph, build_graph, fold
from gcl_sampler.support.errors import GclError
from gcl_sampler.traces.values import ValueStatistics
from gcl_sampler.training.export import export
from gcl_sampler.training.model import GraphEncoder
from gcl_sampler.training.network import build_model
from gcl_sampler.training.views import whole_view
from tests.graphs.programs import irregular, loop
from tests.training.tiny import MODEL, TRAINING, exported, trained

VALUES = {16 * place: ValueStatistics(*np.arange(8.0) * 3**place) for place in range(12)}
SHAPES = [(1, 1), (1, 2), (2, 17), (5, 100), (8, 400)]
GRAPHS = [
    build_graph(irregular(seed, *shape), VALUES if seed % 2 else None) for seed, shape in enumerate(SHAPES)
]
GRAPHS.append(build_graph(loop("horner", trips=300)))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return load_encoder(exported(tmp_path_factory.mktemp("export") / "encoder.onnx"))


@pytest.fixture(scope="module")
def uncalibrated(encoder):
    return build_model(trained()[0].arrays, np.zeros(256, np.float32), 1.0, encoder.metadata)


@pytest.fixture(scope="module")
def by_torch(encoder):
    model = GraphEncoder(len(encoder.vocabulary), MODEL).eval()
    model.load_state_dict({name: torch.from_numpy(array) for name, array in trained()[0].arrays.items()})
    with torch.no_grad():
        return np.array([model(whole_view(graph, encoder.vocabulary))[0].numpy() for graph in GRAPHS])


def test_onnx_on_folded_graphs_matches_torch_on_full_graphs_from_several_threads(
    encoder, uncalibrated, by_torch
):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(Encoder(uncalibrated, encoder.path).embed_graph, GRAPHS * 3))
    np.testing.assert_allclose(found, np.tile(by_torch, (3, 1)), atol=1e-4, rtol=0)


def test_onnx_matches_torch_when_one_run_uses_several_threads(encoder, uncalibrated, by_torch):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    session = onnxruntime.InferenceSession(uncalibrated, options, ["CPUExecutionProvider"])
    for graph, expected in zip(GRAPHS, by_torch, strict=True):
        folded = fold(graph, 3)
        nodes = encoder.vocabulary.node_tokens(graph, folded.features), node_numbers(graph, folded.features)
        inputs = dict(zip(input_names(3), [*nodes, *folded.rounds, folded.weights.astype("f")], strict=True))
        np.testing.assert_allclose(session.run(None, inputs)[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("graph", GRAPHS)
def test_folded_graph_embeds_like_the_full_graph(encoder, graph):
    every_node = np.column_stack([np.arange(len(graph), dtype=np.int32), graph.sources])
    full = FoldedGraph(graph.features, (every_node,) * 3, graph.node_weights())
    np.testing.assert_allclose(
        encoder.embed_graph(graph), encoder.embed_folded(graph, full), atol=1e-4, rtol=0
    )


def test_training_launches_are_centred_at_unit_spread(encoder):
    points = np.array(
        [encoder.embed_graph(graph) for dataset in TRAINING for graph in dataset.graphs.values()]
    )
    assert np.abs(points.mean(axis=0)).max() < 1e-5
    assert np.square(points).sum(axis=1).mean() == pytest.approx(1, abs=1e-4)


def test_exporting_again_gives_the_same_bytes(encoder, tmp_path):
    assert load_encoder(exported(tmp_path / "again.onnx")).digest == encoder.digest


def test_an_export_that_disagrees_with_torch_is_not_written(tmp_path):
    weights = trained()[0]
    wrong = dataclasses.replace(weights, probe_embedding=np.add(weights.probe_embedding, 0.001))
    with pytest.raises(GclError, match="differs from the trained one"):
        export(wrong, TRAINING, tmp_path / "encoder.onnx")
    assert not list(tmp_path.iterdir())
