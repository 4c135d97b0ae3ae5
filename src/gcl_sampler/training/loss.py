"""The contrastive loss."""

import torch
from torch import Tensor
from torch.nn import functional


def info_nce(first: Tensor, second: Tensor, twins: Tensor, temperature: float) -> Tensor:
    """Symmetric InfoNCE on [pairs, width] projections: the mean over i, and over both directions, of

        -log(exp(s_ii) / Σ_j exp(s_ij)),  with s_ij = cos(first_i, second_j) / temperature.

    The sum leaves out each j ≠ i with `twins[i, j]`.
    """
    similarity = functional.normalize(first) @ functional.normalize(second).T / temperature
    own = torch.arange(len(first), device=first.device)
    similarity = similarity.masked_fill(twins & (own[:, None] != own), -torch.inf)
    return (functional.cross_entropy(similarity, own) + functional.cross_entropy(similarity.T, own)) / 2
