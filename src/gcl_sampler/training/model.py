"""The relational graph convolutional network, as it is trained. network.py builds its ONNX twin."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import RGCNConv, global_add_pool

from gcl_sampler.encoder.inputs import NO_TOKEN, NUMBERS_PER_NODE
from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.graphs.graph import Relation
from gcl_sampler.training.settings import ModelSettings
from gcl_sampler.training.views import View

# Small inputs let a few hundred steps of Adam reshape them.
_TOKEN_DEVIATION = 0.1


class GraphEncoder(nn.Module):
    """Each layer computes

        h'_i = ReLU(LayerNorm(W_0 h_i + Σ_r Σ_{j → i in r} W_r h_j + b)),  with W_r = Σ_b a_rb V_b,

    and a graph's embedding is the weighted mean of its nodes' last h.
    """

    def __init__(self, token_count: int, settings: ModelSettings) -> None:
        super().__init__()
        widths = (*settings.widths, EMBEDDING_SIZE)
        self.tokens = nn.Embedding(token_count, widths[0], padding_idx=NO_TOKEN)
        with torch.no_grad():
            self.tokens.weight *= _TOKEN_DEVIATION
        self.numbers = nn.Linear(NUMBERS_PER_NODE, widths[0], bias=False)
        self.layers = nn.ModuleList(
            RGCNConv(inputs, outputs, len(Relation), num_bases=settings.bases, aggr="add")
            for inputs, outputs in pairwise(widths)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths[1:])
        self.dropout = settings.dropout

    def forward(self, view: View) -> Tensor:
        """[graphs, EMBEDDING_SIZE] for the graphs joined in `view`."""
        tokens, numbers, noise, edges, weights, owner = (
            torch.as_tensor(array, device=self.tokens.weight.device) for array in view
        )
        state = self.tokens(tokens).sum(dim=1) + self.numbers(numbers)
        state = state + noise[:, None] * torch.randn_like(state)
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            if depth:
                state = functional.dropout(state, self.dropout, self.training)
            state = norm(layer(state, edges[:2], edges[2])).relu()
        embeddings: Tensor = global_add_pool(state * weights[:, None], owner, size=int(view.owner[-1]) + 1)
        return embeddings


def projection_head(settings: ModelSettings) -> nn.Module:
    if settings.head_widths is None:
        return nn.Identity()
    hidden, output = settings.head_widths
    return nn.Sequential(nn.Linear(EMBEDDING_SIZE, hidden), nn.ReLU(), nn.Linear(hidden, output))
