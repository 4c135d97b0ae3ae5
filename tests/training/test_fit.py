import math

import numpy as np
import pytest
import torch

from gcl_sampler.encoder import load_encoder
from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.graphs import build_graph
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.graphs.graph import Column
from gcl_sampler.training.batches import Batches
from gcl_sampler.training.fit import fit
from gcl_sampler.training.loss import info_nce
from gcl_sampler.training.views import Window, augmented_view, with_other_coalescing, with_other_lanes
from tests.graphs.programs import HEADER, loop
from tests.training.tiny import MODEL, TRAINING, VALIDATION, exported, settings, trained

GRAPH = build_graph(loop("horner", trips=60))
WINDOW = Window(GRAPH, GRAPH.features, GRAPH.sources)
VOCABULARY = Vocabulary(GRAPH.opcodes)


def test_the_loss_is_the_sum_worked_out_by_hand():
    first, second = torch.tensor([[2.0, 0], [0, 1]]), torch.tensor([[1.0, 0], [3, 4]])
    # The cosines are [[1, 0.6], [0, 0.8]], so the margins are 0.4 and 0.8 by row, 1 and 0.2 by column.
    expected = sum(math.log(1 + math.exp(-margin / 0.5)) for margin in (0.4, 0.8, 1, 0.2)) / 4
    assert info_nce(first, second, torch.eye(2, dtype=bool), 0.5).item() == pytest.approx(expected)


def test_a_twin_is_never_a_negative():
    same = torch.ones(3, 4)
    assert info_nce(same, same, torch.ones(3, 3, dtype=bool), 0.05).item() == 0
    repeats = Dataset("repeats", "", 2, {1: build_graph(loop()), 2: build_graph(loop(base=1 << 21))})
    whole = settings(window_nodes=1000, other_coalescing=0, other_lanes=0)
    assert Batches([repeats], VOCABULARY, whole)[0].twins.all()
    assert not Batches(TRAINING, VOCABULARY, whole)[0].twins.all()


def view(**strengths):
    none = dict.fromkeys(
        ["node_drop", "edge_drop", "feature_noise", "change_lanes", "hide_values", "hide_tokens"], 0
    )
    chosen = settings(augmentation={"chance": 1, **none, **strengths}).augmentation
    return augmented_view(WINDOW, VOCABULARY, chosen, np.random.default_rng(0))


def test_each_augmentation_takes_its_share():
    plain, fewer = view(), view(node_drop=0.15)
    assert len(fewer.tokens) / len(plain.tokens) == pytest.approx(0.85, abs=0.002)
    assert fewer.edges.shape[1] / plain.edges.shape[1] == pytest.approx(0.85**2, abs=0.04)
    assert view(edge_drop=0.15).edges.shape[1] / plain.edges.shape[1] == pytest.approx(0.85, abs=0.03)
    assert view(feature_noise=0.01).noise == pytest.approx(0.01)


def test_with_every_token_hidden_a_view_has_only_the_tokens_of_unseen_opcodes():
    assert view(hide_tokens=1).tokens.max() < len(Vocabulary([])) <= view().tokens.max()


@pytest.mark.parametrize(
    ("alter", "columns"),
    [(with_other_lanes, {Column.LANES}), (with_other_coalescing, {Column.SECTORS, Column.LINES})],
)
def test_an_altered_window_keeps_its_code_and_changes_lanes_or_coalescing(alter, columns):
    random = np.random.default_rng(0)
    changed = np.any([alter(WINDOW, random).features != GRAPH.features for _ in range(20)], axis=(0, 1))
    assert set(np.flatnonzero(changed)) == columns


def test_training_lowers_the_loss():
    first, *_, last = trained()[1]
    assert (first["step"], last["step"]) == (10, 30)
    assert last["train_loss"] < first["train_loss"]


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    arguments = (TRAINING, VALIDATION, MODEL, settings(), tmp_path / "run.ckpt")

    def fail_in_the_last_epoch(epoch):
        if epoch["step"] == 30:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        fit(*arguments, fail_in_the_last_epoch)
    repeated = []
    weights, curve = fit(*arguments, repeated.append)
    assert [epoch["step"] for epoch in repeated] == [30]
    assert curve == trained()[1]
    for name, array in trained()[0].arrays.items():
        np.testing.assert_array_equal(weights.arrays[name], array)


def test_training_makes_coalescing_count_for_more_beside_trip_count(tmp_path):
    def contrast(path):
        plain, longer, strided = (
            load_encoder(path).embed(loop("root", *shape), HEADER) for shape in [(4, 4), (40, 4), (4, 128)]
        )
        return np.linalg.norm(plain - strided) / np.linalg.norm(plain - longer)

    assert contrast(exported(tmp_path / "trained.onnx")) > contrast(exported(tmp_path / "not.onnx", epochs=0))
