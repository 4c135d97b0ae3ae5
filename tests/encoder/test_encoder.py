import json
import pickle
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml

from gcl_sampler.encoder import load_encoder, released_encoder_path
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload, summarise
from gcl_sampler.traces.values import ValueStatistics, with_values
from tests.graphs.programs import BASE, HEADER, irregular, loop, records_of

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).with_name("stored")
EMBEDDERS = {"released": load_encoder, "version 1": lambda: load_encoder(STORED / "encoder-1.onnx")}


@pytest.fixture(scope="module")
def encoder():
    return load_encoder()


@pytest.fixture(scope="module", params=EMBEDDERS)
def embedder(request):
    return EMBEDDERS[request.param]()


def distance(embedder, first, second):
    return np.linalg.norm(embedder.embed(first, HEADER) - embedder.embed(second, HEADER))


def test_every_embedder_gives_the_same_floats_on_any_thread(embedder):
    launches = [records_of([]), *(irregular(seed, 2, 40) for seed in range(8))]
    expected = np.array([embedder.embed(records, HEADER) for records in launches])
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(lambda each: embedder.embed(each, HEADER), launches)), expected
        )
    assert (expected.shape, expected.dtype) == ((9, embedder.embedding_size), np.float32)
    assert np.isfinite(expected).all()


def test_no_embedder_sees_addresses_or_register_numbers(embedder):
    assert distance(embedder, loop(), loop(base=BASE + (2 << 20), rename=lambda register: 77 - register)) == 0


@pytest.mark.parametrize("other", [loop("hash", 20), loop("horner", 20, stride=128)])
def test_other_trip_counts_lie_closer_than_other_code_or_coalescing(encoder, other):
    launch = loop("horner", 20)
    assert 3 * distance(encoder, launch, loop("horner", 200)) < distance(encoder, launch, other)


def test_values_count_only_when_asked_for(encoder):
    header = with_values(HEADER, {0x20: ValueStatistics(*np.arange(8.0) * 1e5)})
    without = encoder.embed(loop(), HEADER)
    np.testing.assert_array_equal(encoder.embed(loop(), header), without)
    np.testing.assert_array_equal(encoder.embed(loop(), HEADER, use_values=True), without)
    assert np.any(encoder.embed(loop(), header, use_values=True) != without)


def test_unseen_operations_are_listed_and_new_spellings_are_not(encoder):
    assert encoder.unseen_opcodes(["QUANTUM.X", "FFMA", "FFMA.NEW", "EXIT"]) == ["QUANTUM.X"]


def test_novelty_is_zero_on_the_training_data_and_passes_one_far_from_it(encoder):
    anchors = encoder.metadata.anchor_embeddings
    assert encoder.novelty(anchors).max() < 0.01
    assert encoder.novelty(anchors + 1).min() > 1


def test_raw_and_grouped_forms_of_a_launch_embed_alike(encoder, shared):
    workloads = (
        open_workload(shared / f"traces/formats/v5-sm89-{form}-xz.tar.xz") for form in ("raw", "grouped")
    )
    raw, grouped = (summarise(workload.launch(1)) for workload in workloads)
    np.testing.assert_array_equal(
        encoder.embed(raw.representative, raw.header), encoder.embed(grouped.representative, grouped.header)
    )


def test_the_released_encoder_matches_its_card_and_saw_only_training_programs(encoder):
    assert encoder.embedding_digest in (ROOT / "models/README.md").read_text()
    assert (ROOT / "models/vocabulary.txt").read_text().split() == list(encoder.vocabulary.opcodes)
    workloads = yaml.safe_load((ROOT / "conf/workloads/corpus.yaml").read_text())
    workloads |= tomllib.loads((ROOT / "suite/programs.toml").read_text())["programs"]
    assert {
        workloads[name.partition(".")[0]]["split"] for name in encoder.metadata.provenance["workloads"]
    } == {"train"}


def test_an_encoder_and_a_dataset_of_the_first_release_give_the_embedding_that_torch_gave():
    stored = load_encoder(STORED / "encoder-1.onnx")
    (graph,) = Dataset.load(STORED / "dataset-1.npz").graphs.values()
    expected = np.loadtxt(STORED / "embedding-1.txt")
    np.testing.assert_allclose(stored.embed_graph(graph), expected, atol=1e-4)
    np.testing.assert_allclose(stored.embed(loop("root", 3, 64, 20), HEADER), expected, atol=1e-4)


def test_an_encoder_crosses_to_a_worker_by_path_and_notices_a_changed_file(tmp_path):
    path = shutil.copy(STORED / "encoder-1.onnx", tmp_path)
    original = load_encoder(path)
    message = pickle.dumps(original)
    assert len(message) < 1000
    shutil.copy(released_encoder_path(), path)
    with pytest.raises(InputError, match="changed while it was in use"):
        pickle.loads(message)
    shutil.copy(STORED / "encoder-1.onnx", path)
    np.testing.assert_array_equal(pickle.loads(message).embed(loop(), HEADER), original.embed(loop(), HEADER))


def test_loading_imports_neither_torch_nor_onnx():
    code = (
        "import sys, gcl_sampler.encoder as e; e.load_encoder(); print({'torch', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "not a GCL-Sampler encoder"),
        ({"format_version": 3}, "format version 3"),
        ({"anchors": "AAAA"}, "damaged metadata"),
        ({"opcodes": [f"OP{number}" for number in range(5000)] + ["S2R"]}, "does not run"),
    ],
)
def test_an_onnx_file_that_is_not_our_encoder_is_refused(tmp_path, change, cause):
    model = onnx.load(released_encoder_path())
    entry = model.metadata_props.pop()
    if change:
        model.metadata_props.add(key=entry.key, value=json.dumps({**json.loads(entry.value), **change}))
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(InputError, match=f"other.onnx: .*{cause}"):
        load_encoder(tmp_path / "other.onnx").embed(loop(), HEADER)


@pytest.mark.parametrize("size", [0, 5000])
def test_a_file_cut_short_is_refused(tmp_path, size):
    (tmp_path / "cut.onnx").write_bytes(released_encoder_path().read_bytes()[:size])
    with pytest.raises(InputError, match="not a whole"):
        load_encoder(tmp_path / "cut.onnx")
