import dataclasses

import numpy as np
import pytest

from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.graphs import build_graph, fold
from gcl_sampler.training.batches import Batches
from gcl_sampler.training.examples import examples_of
from gcl_sampler.training.programs import DesignCycles
from gcl_sampler.training.views import augmented, view_of, with_tokens_hidden
from tests.graphs.programs import irregular
from tests.training.tiny import DESIGNS, program, settings, training

GRAPH = fold(build_graph(irregular(0, 4, 300)), 3)
VOCABULARY = Vocabulary(GRAPH.opcodes)
VIEW = view_of(GRAPH, VOCABULARY)


def test_each_augmentation_takes_its_share():
    view = augmented(VIEW, settings().contrastive, np.random.default_rng(0))
    assert (view.weights == 0).mean() == pytest.approx(0.15, abs=0.03)
    assert (view.rounds[2][:, 1:] >= 0).sum() / (VIEW.rounds[2][:, 1:] >= 0).sum() == pytest.approx(
        0.85, abs=0.03
    )
    assert (view.numbers - VIEW.numbers).std() == pytest.approx(0.01, rel=0.05)


def test_with_every_token_hidden_a_view_has_only_the_tokens_of_unseen_opcodes():
    hidden = with_tokens_hidden(VIEW, np.ones(len(VOCABULARY), bool), np.random.default_rng(0))
    assert hidden.tokens.max() < len(Vocabulary([])) <= VIEW.tokens.max()


def test_launches_that_respond_alike_are_positives_and_only_other_programs_are_negatives():
    cycles = np.array([[100, 1000, 100], [200, 2010, 100], [50, 500, 100]], float)
    labels = [DesignCycles(*pair) for pair in zip(DESIGNS, cycles, strict=True)]
    programs = [dataclasses.replace(program("three", ("scale",)), labels=labels), training()[1]]
    no_views = settings(contrastive=settings().contrastive.model_copy(update={"views": 0}))
    batch = Batches(examples_of(programs), VOCABULARY, 3, no_views).of([0, 1], 3, np.random.default_rng(0))
    steady = batch.graph_of[0, np.ptp(batch.cells.log_cycles[0], axis=1).argmin()]
    first, second = np.setdiff1d(batch.graph_of[0], steady)
    assert np.argwhere(batch.positives[:3]).tolist() == [[first, second], [second, first]]
    assert batch.negatives[:3].tolist() == [[False] * 3 + [True] * 3] * 3


def test_the_truth_epochs_draw_more_programs_with_measured_cycles():
    taught, other = training()
    measured = dataclasses.replace(other, labels=[other.labels[0]._replace(measured=True)])
    sizes = {"programs_per_batch": 4, "programs_without_graphs": 12}
    chosen = settings(epochs=2, truth_epochs=1, measured_share=(0.25, 0.75), **sizes)
    batches = Batches(examples_of([taught, measured]), VOCABULARY, 3, chosen)
    with_one_design = [(~batches[step].cells.known[:, 0, 1]).sum() for step in (0, chosen.steps_per_epoch)]
    assert with_one_design == [4, 12]
