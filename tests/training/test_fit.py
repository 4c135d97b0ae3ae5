import dataclasses
import pickle

import numpy as np
import pytest
import yaml

from gcl_sampler.encoder import load_encoder, released_encoder_path
from gcl_sampler.encoder.prediction import spread
from gcl_sampler.support.errors import InputError
from gcl_sampler.training.fit import fit
from gcl_sampler.training.reference import TorchEncoder
from gcl_sampler.training.settings import ModelSettings
from gcl_sampler.training.weights import Weights
from tests.formats.release import unpack
from tests.training.tiny import (
    CONF,
    MODEL,
    TURING,
    exported,
    program,
    settings,
    trained,
    training,
    validation,
)


def predicted(weights, one, embed=None):
    encoder, dataset = TorchEncoder(weights), one.dataset
    embeddings = np.array([(embed or encoder.embed_graph)(dataset.graphs[key]) for key in dataset.graph_keys])
    return encoder.predict(dataset.counts, embeddings, np.arange(len(embeddings)), TURING).cycles


def held_out_spread(weights, embed=None):
    (one,) = validation()
    return spread(predicted(weights, one, embed), one.labels[0].cycles)


def test_the_rgcn_learns_through_the_head_what_no_count_shows(tmp_path):
    def nothing(_graph):
        return np.zeros(MODEL.widths[-1], np.float32)

    blind = fit(training(), validation(), MODEL, settings(), tmp_path, fixed_embedding=nothing)[0]
    # Half of the launches take 1.5 times as long as their counts say, which is a spread of 20%.
    assert held_out_spread(blind, nothing) > 0.17
    assert held_out_spread(trained()[0]) < 0.1
    assert [epoch["step"] for epoch in trained()[1]] == [20, 40, 60]


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def interrupt(epoch):
        if epoch["step"] == 40:
            raise RuntimeError("interrupted")

    with pytest.raises(RuntimeError, match="interrupted"):
        fit(training(), validation(), MODEL, settings(), tmp_path, on_epoch=interrupt)
    seen = []
    weights, curve = fit(training(), validation(), MODEL, settings(), tmp_path, on_epoch=seen.append)
    assert (curve, seen) == (trained()[1], trained()[1][1:])
    np.testing.assert_equal(weights.arrays, trained()[0].arrays)


def test_training_stops_when_validation_gets_worse_and_keeps_its_best_epoch(tmp_path):
    (held_out,) = validation()
    contrary = dataclasses.replace(
        held_out, labels=[one._replace(cycles=one.cycles[[2, 3, 0, 1]] / 9) for one in held_out.labels]
    )
    weights, curve = fit(
        training(), [contrary], MODEL, settings(epochs=50, steps_per_epoch=4, patience=2), tmp_path
    )
    errors = [epoch["validation_error_percent"] for epoch in curve]
    assert len(errors) == np.argmin(errors) + 3 < 50
    kept = np.log(predicted(weights, contrary) / contrary.labels[0].cycles)
    assert 100 * kept.std() == pytest.approx(curve[-3]["validation_spread_percent"], rel=1e-3)


def test_a_checkpoint_that_would_run_code_is_refused(tmp_path):
    class Planted:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "latest.ckpt").write_bytes(pickle.dumps(Planted(), 2))
    with pytest.raises(InputError, match=r"latest\.ckpt: is not a checkpoint"):
        fit(training(), validation(), MODEL, settings(), tmp_path)
    assert not (tmp_path / "ran").exists()


def test_traces_that_are_also_held_out_are_refused_under_any_name(tmp_path):
    with pytest.raises(InputError, match="integers has the traces of renamed"):
        fit(training(), [program("renamed", ("hash",))], MODEL, settings(), tmp_path)


def test_a_grown_vocabulary_changes_no_prediction_until_it_is_trained(tmp_path):
    start, new = trained()[0], program("new", ("future", "root"))
    grown = fit([new], validation(), MODEL, settings(epochs=0), tmp_path, start=start)[0]
    assert set(grown.opcodes) - set(start.opcodes) == {"QUANTUM", "MUFU", "FMNMX"}
    assert set(grown.provenance["workloads"]) == {"floats", "integers", "new"}
    np.testing.assert_allclose(predicted(grown, new), predicted(start, new), rtol=1e-5)


@pytest.mark.parametrize("unit", [1, 1000], ids=["simulated cycles", "a profile's own unit"])
def test_fine_tuning_the_released_encoder_learns_a_users_measurements(tmp_path, unit):
    own = training()[0]
    label = own.labels[0]._replace(cycles=own.labels[0].cycles * unit, measured=True, relative=unit != 1)
    start, gently = Weights.load(released_encoder_path()), settings(epochs=10, learning_rate=0.002)
    tuned = fit(
        [dataclasses.replace(own, labels=[label])], validation(), MODEL, gently, tmp_path, start=start
    )[0]
    assert held_out_spread(tuned) < held_out_spread(start) / 2
    assert 0.5 < np.median(predicted(tuned, own) / own.labels[0].cycles) < 2


def test_with_no_labels_at_all_an_encoder_learns_to_embed_and_predicts_nothing(tmp_path):
    unlabelled = [dataclasses.replace(one, labels=()) for one in training()]
    weights, curve = fit(unlabelled, validation(), MODEL, settings(epochs=2, steps_per_epoch=10), tmp_path)
    assert curve[1]["train_loss"] < curve[0]["train_loss"]
    assert not load_encoder(exported(tmp_path / "encoder.onnx", weights)).predicts


def test_the_published_experiment_trains_a_wide_encoder_that_predicts_nothing(tmp_path):
    published = yaml.safe_load((CONF / "experiment/published.yaml").read_text())
    contrastive = settings().contrastive.model_copy(update=published["train"]["contrastive"])
    chosen = settings(epochs=1, steps_per_epoch=2, contrastive=contrastive)
    weights = fit(training(), validation(), ModelSettings(**published["model"]), chosen, tmp_path)[0]
    encoder = load_encoder(exported(tmp_path / "encoder.onnx", weights))
    assert (encoder.embedding_size, encoder.predicts) == (256, False)


def test_training_from_version_1_weights_adds_a_head(tmp_path):
    start = Weights.load(unpack(tmp_path) / "training/weights.npz")
    chosen = settings(epochs=1, steps_per_epoch=2)
    weights = fit(training(), validation(), MODEL, chosen, tmp_path / "checkpoints", start=start)[0]
    encoder = load_encoder(exported(tmp_path / "encoder.onnx", weights))
    assert (encoder.embedding_size, encoder.predicts) == (256, True)
