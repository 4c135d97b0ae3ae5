"""The losses: one on predicted cycles, and the contrastive one on embeddings."""

from torch import Tensor
from torch.nn import functional

# An error much smaller than this counts by its square, and a much larger one by its size.
_SMALL_ERROR = 0.01
_LEFT_OUT = -1e9


def info_nce(points: Tensor, positives: Tensor, negatives: Tensor, temperature: float) -> Tensor:
    """InfoNCE on [views, width] projections: the mean over the positive pairs (i, j), in both orders, of

    -log(exp(s_ij) / (exp(s_ij) + Σ_{k negative for i} exp(s_ik))),  with s_ij = cos(i, j) / temperature.
    """
    unit = functional.normalize(points)
    similarity = unit @ unit.T / temperature
    rivals = similarity.masked_fill(~negatives, _LEFT_OUT).logsumexp(dim=1, keepdim=True)
    return masked_mean(functional.softplus(rivals - similarity), positives)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.expand_as(values).sum().clamp(min=1)


def centred(errors: Tensor, known: Tensor, dim: int) -> Tensor:
    """The errors, less the mean of the known ones along an axis."""
    return errors - (errors * known).sum(dim, keepdim=True) / known.sum(dim, keepdim=True).clamp(min=1)


def cycle_loss(
    errors: Tensor,
    deviations: Tensor,
    known: Tensor,
    absolute: Tensor,
    within_weight: float,
    response_weight: float,
) -> Tensor:
    """A Laplace likelihood of the errors e in log cycles, which are [..., programs, launches, designs].

    A sampler needs the ratios between a program's launches, and between designs, more than their level:

        |error| = |e| + within_weight × |e - its mean over launches|
                      + response_weight × |e - its mean over designs|
        loss = (|error| / σ + log σ) × √σ

    The last factor passes no gradient. Without it, hard launches would be given up for a large σ.
    """

    def size(error: Tensor) -> Tensor:
        return (error.square() + _SMALL_ERROR**2).sqrt()

    within, response = centred(errors, known, -2), centred(errors, absolute, -1)
    total = within_weight * size(within) + absolute * (size(errors) + response_weight * size(response))
    mean_size = total / (1 + within_weight + response_weight)
    return masked_mean((mean_size / deviations + deviations.log()) * deviations.detach().sqrt(), known)
