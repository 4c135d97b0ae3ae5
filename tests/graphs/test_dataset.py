import json

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.graphs import build_graph, fold
from gcl_sampler.graphs.collect import GraphSettings, collect
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload
from gcl_sampler.traces.values import ValueStatistics
from tests.graphs.programs import irregular, write_workload

VALUES = {0x10: ValueStatistics(*range(8))}
DATASET = Dataset("random", "abc", 9, {n: fold(build_graph(irregular(n, n, 30), VALUES), 3) for n in (1, 4)})


def test_a_saved_dataset_loads_the_same_and_saves_to_the_same_bytes(tmp_path):
    DATASET.save(tmp_path / "a.npz")
    loaded = Dataset.load(tmp_path / "a.npz")
    assert (loaded.workload, loaded.traces_digest, loaded.launch_count) == ("random", "abc", 9)
    for number, graph in DATASET.graphs.items():
        for name, value in vars(graph).items():
            np.testing.assert_equal(getattr(loaded.graphs[number], name), value)
    loaded.save(tmp_path / "b.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (np.array([{"format_version": 1}], object), "not an HRG dataset"),
        (np.frombuffer(json.dumps({"format_version": 1}).encode(), np.uint8), "not an HRG dataset"),
        (np.frombuffer(json.dumps({"format_version": 3}).encode(), np.uint8), "format version 3"),
    ],
)
def test_a_pickled_partial_or_newer_dataset_is_refused(tmp_path, manifest, cause):
    np.savez(tmp_path / "a.npz", manifest=manifest)
    with pytest.raises(InputError, match=cause):
        Dataset.load(tmp_path / "a.npz")


def test_a_dataset_cut_short_is_refused(tmp_path):
    DATASET.save(tmp_path / "a.npz")
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        Dataset.load(tmp_path / "a.npz")


def test_repeats_are_collected_once_and_no_kernel_crowds_out_another(tmp_path):
    launches = [("scale", trips) for trips in range(1, 9)] + [("hash", 3)] * 4
    settings = GraphSettings(max_kernels=5, launches_per_kernel=3, max_nodes=1000)
    dataset = collect("mixed", open_workload(write_workload(tmp_path, launches)), settings, PRESETS["turing"])
    dataset.save(tmp_path / "mixed.npz")
    dataset = Dataset.load(tmp_path / "mixed.npz")
    assert [len(graphs) for graphs in dataset.by_code()] == [3, 1]
    assert (dataset.launch_count, max(dataset.graphs)) == (12, 9)
    assert (dataset.launches[3:].tolist(), dataset.graph_keys[3:].tolist()) == ([9, 10, 11, 12], [9] * 4)
    assert dataset.counts.facts["kernel_id"].tolist() == dataset.launches.tolist()
