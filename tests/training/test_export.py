from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.graphs import FoldedGraph, build_graph
from gcl_sampler.graphs.graph import SLOT_RELATIONS
from gcl_sampler.support.errors import GclError, InputError
from gcl_sampler.traces.values import ValueStatistics
from gcl_sampler.training import network
from gcl_sampler.training.export import add_sampler_constants
from gcl_sampler.training.model import FoldedRGCNConv
from gcl_sampler.training.reference import TorchEncoder
from gcl_sampler.training.weights import Weights
from tests.graphs.programs import irregular, loop
from tests.training.tiny import TURING, exported, trained, training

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
    origin = np.zeros(encoder.embedding_size, np.float32)
    return Encoder(network.build_model(trained()[0].arrays, origin, 1.0, encoder.metadata), encoder.path)


def unfolded(graph):
    every_node = np.column_stack([np.arange(len(graph), dtype=np.int32), graph.sources])
    return FoldedGraph(graph.opcodes, graph.values, graph.features, (every_node,) * 3, graph.node_weights())


def test_a_layer_computes_what_pytorch_geometric_does():
    graph, layer = GRAPHS[2], FoldedRGCNConv(5, 7, 4, num_bases=2, aggr="add")
    state = torch.randn(len(graph), 5)
    targets, slots = np.nonzero(graph.sources >= 0)
    edges = torch.tensor(np.stack([graph.sources[targets, slots], targets]))
    expected = layer(state, edges, torch.tensor(np.take(SLOT_RELATIONS, slots)))
    torch.testing.assert_close(layer.refine(state, unfolded(graph).rounds[0]), expected)


def test_onnx_on_folded_graphs_matches_torch_on_full_graphs_from_several_threads(uncalibrated):
    expected = list(map(TorchEncoder(trained()[0]).embed_graph, map(unfolded, GRAPHS)))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(uncalibrated.embed_graph, GRAPHS * 3))
    np.testing.assert_allclose(found, expected * 3, atol=1e-4, rtol=0)


def test_onnx_predicts_like_torch_with_and_without_embeddings(uncalibrated):
    counts = training()[0].dataset.counts
    embeddings = np.array(
        [*map(uncalibrated.embed_graph, GRAPHS[:3]), np.zeros(uncalibrated.embedding_size, "f")]
    )
    arguments = counts, embeddings, np.arange(len(counts.facts)) % 4, TURING._replace(sm_count=1)
    found, expected = uncalibrated.predict(*arguments), TorchEncoder(trained()[0]).predict(*arguments)
    np.testing.assert_allclose(found[:2], expected[:2], rtol=1e-4)


def test_training_launches_are_centred_at_unit_spread_and_are_nearest_to_their_own_kernel(encoder):
    datasets = [one.dataset for one in training()]
    points = np.array([encoder.embed_graph(graph) for data in datasets for graph in data.graphs.values()])
    assert np.abs(points.mean(axis=0)).max() < 1e-5
    assert np.square(points).sum(axis=1).mean() == pytest.approx(1, abs=1e-4)
    assert encoder.novelty(points).max() <= 1
    names = [[f"{data.workload}/{name}"] for data in datasets for name in data.kernel_names.values()]
    assert encoder.nearest(points, 1)[0] == names


def test_every_tensor_is_described(encoder):
    graph = onnx.load(encoder.path).graph
    assert all(tensor.doc_string for tensor in [*graph.input, *graph.output])


def test_the_file_keeps_its_weights_so_that_exporting_them_gives_the_same_bytes(encoder, tmp_path):
    assert (
        load_encoder(exported(tmp_path / "again.onnx", Weights.load(encoder.path))).digest == encoder.digest
    )


def test_a_version_1_encoder_says_that_it_keeps_no_weights():
    with pytest.raises(InputError, match="does not keep its weights"):
        Weights.load(Path(__file__).parents[1] / "encoder/stored/encoder-1.onnx")


def test_the_samplers_constants_are_added_and_change_no_embedding(encoder, tmp_path):
    add_sampler_constants(encoder.path, {"scale": 0.5}, tmp_path / "fitted.onnx")
    fitted = load_encoder(tmp_path / "fitted.onnx")
    assert fitted.metadata.sampler_constants == {"scale": 0.5}
    assert (fitted.digest != encoder.digest, fitted.embedding_digest) == (True, encoder.embedding_digest)
    np.testing.assert_array_equal(fitted.embed_graph(GRAPHS[3]), encoder.embed_graph(GRAPHS[3]))


def test_an_export_that_disagrees_with_torch_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "PART_SUMS", network.PART_SUMS * 1.01)
    with pytest.raises(GclError, match="differs from the trained one"):
        exported(tmp_path / "encoder.onnx")
    assert not list(tmp_path.iterdir())
