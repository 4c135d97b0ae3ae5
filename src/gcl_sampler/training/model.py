"""The encoder as it is trained: an RGCN, and a head that predicts cycles. network.py builds its ONNX twin."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import RGCNConv, global_add_pool

from gcl_sampler.encoder.bounds import PART_SUMS, PARTS
from gcl_sampler.encoder.inputs import NO_TOKEN, NUMBERS_PER_NODE
from gcl_sampler.encoder.ratios import RATIO_COUNT
from gcl_sampler.graphs.graph import NO_NODE, SLOT_RELATIONS, Relation
from gcl_sampler.training.network import LEAST_BOUND, LOG_RANGE, USUAL_DEVIATION
from gcl_sampler.training.settings import HeadSettings, ModelSettings
from gcl_sampler.training.views import View

# Small inputs let a few hundred steps of Adam reshape them.
_TOKEN_DEVIATION = 0.1
_SLOTS_BY_RELATION = [np.flatnonzero(np.array(SLOT_RELATIONS) == relation) for relation in Relation]


class FoldedRGCNConv(RGCNConv):
    def refine(self, state: Tensor, colours: NDArray[np.int32]) -> Tensor:
        """`forward` from one round's colours to the next round's, which are rows as in FoldedGraph.

        It multiplies only along the edges that exist, where `forward` multiplies for every node and relation.
        """

        def indices(array: NDArray[Any]) -> Tensor:
            return torch.as_tensor(array, dtype=torch.int64, device=state.device)

        matrices = (self.comp @ self.weight.flatten(1)).view(-1, *self.root.shape)
        edges = [np.nonzero(colours[:, 1:][:, slots] != NO_NODE) for slots in _SLOTS_BY_RELATION]
        sources = [
            colours[rows, 1 + slots[places]]
            for slots, (rows, places) in zip(_SLOTS_BY_RELATION, edges, strict=True)
        ]
        gathered = state.index_select(0, indices(np.concatenate([colours[:, 0], *sources])))
        own, *neighbours = gathered.split([len(colours), *map(len, sources)])
        messages = torch.cat([rows @ matrix for rows, matrix in zip(neighbours, matrices, strict=True)])
        targets = indices(np.concatenate([rows for rows, _ in edges]))
        return torch.addmm(self.bias, own, self.root).index_add_(0, targets, messages)


class GraphEncoder(nn.Module):
    """Each layer computes

        h'_i = ReLU(LayerNorm(W_0 h_i + Σ_r Σ_{j → i in r} W_r h_j + b)),  with W_r = Σ_b a_rb V_b,

    and a graph's embedding is the weighted mean of its nodes' last h. On a folded graph, each layer takes
    one round's colours to the next round's.
    """

    def __init__(self, token_count: int, settings: ModelSettings) -> None:
        super().__init__()
        widths = settings.widths
        self.tokens = nn.Embedding(token_count, widths[0], padding_idx=NO_TOKEN)
        with torch.no_grad():
            self.tokens.weight *= _TOKEN_DEVIATION
        self.numbers = nn.Linear(NUMBERS_PER_NODE, widths[0], bias=False)
        self.layers = nn.ModuleList(
            FoldedRGCNConv(inputs, outputs, len(Relation), num_bases=settings.bases, aggr="add")
            for inputs, outputs in pairwise(widths)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths[1:])
        self.dropout = settings.dropout

    def forward(self, view: View) -> Tensor:
        """[graphs, embedding size] for the graphs joined in `view`."""

        def tensor(array: object) -> Tensor:
            return torch.as_tensor(array, device=self.tokens.weight.device)

        # Counting each node's tokens, and multiplying, is much faster to differentiate than looking them up.
        tokens = tensor(view.tokens)
        counts = self.tokens.weight.new_zeros(len(tokens), len(self.tokens.weight))
        counts.scatter_add_(1, tokens, (tokens != NO_TOKEN).float())
        state = counts @ self.tokens.weight + self.numbers(tensor(view.numbers))
        for depth, (layer, norm, colours) in enumerate(
            zip(self.layers, self.norms, view.rounds, strict=True)
        ):
            if depth:
                state = functional.dropout(state, self.dropout, self.training)
            assert isinstance(layer, FoldedRGCNConv)
            state = norm(layer.refine(state, colours)).relu()
        weighted = state * tensor(view.weights)[:, None]
        embeddings: Tensor = global_add_pool(weighted, tensor(view.owner), size=int(view.owner[-1]) + 1)
        return embeddings


class CycleHead(nn.Module):
    """Each member is a small residual network. From a launch's ratios and embedding it gives a factor e_k for
    each part s_k of the analytic bounds, a power p ≥ 1 and a deviation, and it predicts

        cycles = (Σ_bounds (Σ_{k in the bound} e_k s_k)^p)^(1/p).

    With p = 1 the bounds add up, and with a large p the largest hides the others. It starts at e = 1, p = 2.
    """

    input_centre: Tensor
    input_scale: Tensor
    deviation_scale: Tensor
    part_sums: Tensor

    def __init__(self, embedding_size: int, settings: HeadSettings) -> None:
        super().__init__()
        widths = (RATIO_COUNT + embedding_size, *[settings.width] * settings.layers, len(PARTS) + 2)
        self.matrices = nn.ParameterList(
            torch.randn(settings.members, inputs, outputs) / inputs**0.5
            for inputs, outputs in pairwise(widths)
        )
        self.biases = nn.ParameterList(torch.zeros(settings.members, 1, width) for width in widths[1:])
        nn.init.zeros_(self.matrices[-1])
        self.register_buffer("input_centre", torch.zeros(widths[0]))
        self.register_buffer("input_scale", torch.ones(widths[0]))
        self.register_buffer("deviation_scale", torch.ones(()))
        self.register_buffer("part_sums", torch.as_tensor(PART_SUMS), persistent=False)

    def forward(
        self, shares: Tensor, ratios: Tensor, embeddings: Tensor, noise: Tensor | float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each member's log(cycles / the bounds' cycles) and deviation, as [members, rows], and log factors.

        An embedding of zeros stands for an unknown one.
        """
        inputs = (torch.cat([ratios, embeddings], dim=1) - self.input_centre) / self.input_scale + noise
        known = embeddings.ne(0).any(dim=1, keepdim=True)
        state = torch.cat([inputs[:, :RATIO_COUNT], inputs[:, RATIO_COUNT:] * known], dim=1)
        *hidden, (last_matrix, last_bias) = zip(self.matrices, self.biases, strict=True)
        for depth, (matrix, bias) in enumerate(hidden):
            change = functional.silu(state @ matrix + bias)
            state = state + change if depth else change
        logs = LOG_RANGE * torch.tanh((state @ last_matrix + last_bias) / LOG_RANGE)
        log_factors, power, deviation = logs[..., :-2], 1 + logs[..., -2].exp(), logs[..., -1].exp()
        log_bounds = ((shares * log_factors.exp()) @ self.part_sums + LEAST_BOUND).log()
        correction = torch.logsumexp(log_bounds * power[..., None], dim=-1) / power
        return correction, USUAL_DEVIATION * deviation, log_factors

    def predict(self, shares: Tensor, ratios: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The members' mean, and a deviation that includes how much they disagree."""
        corrections, deviations, _ = self(shares, ratios, embeddings)
        mean = corrections.mean(dim=0)
        variance = (deviations.square() + (corrections - mean).square()).mean(dim=0)
        return mean, self.deviation_scale * variance.sqrt()


class EncoderNetwork(nn.Module):
    """All that is exported. Its state is a `Weights`' arrays."""

    def __init__(self, token_count: int, settings: ModelSettings) -> None:
        super().__init__()
        self.graphs = GraphEncoder(token_count, settings)
        self.head = CycleHead(settings.widths[-1], settings.head) if settings.head else None


def projection_head(settings: ModelSettings) -> nn.Module:
    if settings.projection_widths is None:
        return nn.Identity()
    hidden, output = settings.projection_widths
    return nn.Sequential(nn.Linear(settings.widths[-1], hidden), nn.ReLU(), nn.Linear(hidden, output))
