"""Trained weights run by torch: what an export is checked against, and how baselines are scored."""

import numpy as np
import torch
from numpy.typing import NDArray

from gcl_sampler.encoder.bounds import Bounds
from gcl_sampler.encoder.prediction import Prediction, predict
from gcl_sampler.encoder.ratios import ratios_of
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.graphs import FoldedGraph, Graph, fold
from gcl_sampler.traces.counts import LaunchCounts
from gcl_sampler.training.model import EncoderNetwork
from gcl_sampler.training.views import view_of
from gcl_sampler.training.weights import Weights


def state_of(weights: Weights) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in weights.arrays.items()}


class TorchEncoder:
    """Like `Encoder`, but its embeddings are neither centred nor scaled."""

    def __init__(self, weights: Weights) -> None:
        self._vocabulary = weights.vocabulary
        self._network = EncoderNetwork(len(self._vocabulary), weights.model).eval().requires_grad_(False)
        self._network.load_state_dict(state_of(weights))

    def embed_graph(self, graph: Graph | FoldedGraph) -> NDArray[np.float32]:
        graphs = self._network.graphs
        return np.asarray(graphs(view_of(fold(graph, len(graphs.layers)), self._vocabulary))[0].numpy())

    def predict(
        self,
        counts: LaunchCounts,
        embeddings: NDArray[np.float32],
        behaviour: NDArray[np.int64],
        gpu: Parameters,
    ) -> Prediction:
        return predict(self._head, counts, embeddings, behaviour, gpu, {})

    def _head(
        self, bounds: Bounds, embeddings: NDArray[np.float32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        assert self._network.head
        correction, deviation = self._network.head.predict(
            *map(torch.tensor, (bounds.shares, ratios_of(bounds), embeddings))
        )
        return np.log(bounds.cycles) + correction.numpy(), deviation.numpy()
