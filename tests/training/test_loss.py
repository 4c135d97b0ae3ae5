import math

import pytest
import torch

from gcl_sampler.training.loss import cycle_loss, info_nce


def test_info_nce_is_the_sum_worked_out_by_hand():
    points = torch.tensor([[2.0, 0], [3, 4], [0, 1]])
    positives = torch.tensor([[0, 1, 0], [1, 0, 0], [0, 0, 0]], dtype=bool)
    negatives = torch.tensor([[0, 0, 1], [0, 0, 1], [1, 1, 0]], dtype=bool)
    # The pair's cosine is 0.6, and their cosines with the negative are 0 and 0.8.
    expected = sum(math.log(1 + math.exp(-margin / 0.5)) for margin in (0.6, -0.2)) / 2
    assert info_nce(points, positives, negatives, 0.5).item() == pytest.approx(expected)


def test_info_nce_is_zero_without_negatives():
    everything = torch.ones(3, 3, dtype=bool)
    assert info_nce(torch.ones(3, 4), everything, ~everything, 0.05).item() == 0


def loss_of(errors, known=True, absolute=True):
    errors = torch.tensor([errors])
    known, absolute = (torch.tensor(mask).expand_as(errors) for mask in (known, absolute))
    return cycle_loss(errors, torch.ones_like(errors), known, known & absolute, 2, 0).item()


def test_an_error_within_a_program_costs_more_than_one_of_its_level():
    assert loss_of([[1.0], [1.0]]) == pytest.approx(1 / 3, abs=0.01)
    assert loss_of([[1.0], [-1.0]]) == pytest.approx(1, abs=0.01)


def test_the_unit_of_a_profile_and_a_missing_label_cost_nothing():
    assert loss_of([[7.1], [6.9]], absolute=False) == pytest.approx(
        loss_of([[0.1], [-0.1]], absolute=False), abs=1e-5
    )
    assert loss_of([[0.1], [-0.1], [99]], known=[[True], [True], [False]]) == pytest.approx(
        loss_of([[0.1], [-0.1]])
    )
