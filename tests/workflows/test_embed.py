import csv

import numpy as np
import pytest

import gcl_sampler
from gcl_sampler.encoder import load_encoder
from gcl_sampler.traces import Header, open_workload, summarise, write_trace
from tests.cli.program import refusal, run
from tests.graphs.programs import loop, write_workload
from tests.registry.excerpts import write_excerpt

FORMULA = '=cmd|"/c calc"!A1, <b>'


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    directory = write_workload(
        tmp_path_factory.mktemp("embed") / "traces", [("horner", 3), ("root", 9), ("horner", 3)]
    )
    write_trace(
        directory / "kernel-2.traceg",
        Header(FORMULA, 2, (1, 1, 1), (32, 1, 1), binary_version=75),
        [loop("root")],
    )
    return directory


def test_csv_and_npz_hold_the_encoders_own_embeddings_and_names_stay_text(traces, tmp_path):
    for name in ("e.csv", "e.csv", "e.npz", "e.npz"):
        assert "Wrote 3 launches" in run("embed", traces, "-o", tmp_path / name, "-j", 1).stdout
    rows = list(csv.DictReader((tmp_path / "e.csv").read_text().splitlines()))
    stored = np.load(tmp_path / "e.npz", allow_pickle=False)
    summary = summarise(open_workload(traces).launch(2))
    expected = load_encoder().embed(summary.representative, summary.header)
    assert np.array_equal(stored["embedding"][1], expected)
    assert np.array_equal(
        np.array([rows[1][f"embedding_{i}"] for i in range(len(expected))], np.float32), expected
    )
    assert stored["name"].tolist() == ["horner", FORMULA, "horner"]
    assert [(row["launch"], row["name"]) for row in rows] == [
        ("1", "horner"),
        ("2", f"'{FORMULA}"),
        ("3", "horner"),
    ]
    assert [row["nearest_3"] for row in rows] == stored["nearest"][:, 2].tolist()
    assert [float(row["predicted_cycles"]) for row in rows] == pytest.approx(stored["predicted_cycles"])


def test_a_training_programs_launches_are_nearest_to_their_own_kernels(tmp_path):
    traces = write_excerpt(tmp_path / "gaussian", "turing/gaussian", 6)
    found = gcl_sampler.embed(traces, neighbours=10_000)
    assert [name.partition("/")[2] for name in found.nearest[:, 0]] == found.name.tolist()
    assert "gaussian" in found.nearest[0, 0]
    assert (np.diff(found.distance) >= 0).all()
    assert (found.novelty < 1).all()


@pytest.mark.parametrize("name", ["mine.csv", "mine.npz", "traces/kernel-1.traceg"])
def test_a_file_that_is_not_ours_is_left_alone(traces, name):
    path = traces.parent / name
    if not path.exists():
        path.write_text("launch,name\n1,mine\n")
    before = path.read_bytes()
    assert "would be replaced" in refusal("embed", traces, "-o", path)
    assert path.read_bytes() == before


def test_an_output_that_is_unnamed_a_directory_or_of_another_format_is_refused(traces, tmp_path):
    for output, cause in {
        "": "name is empty",
        tmp_path: "is a directory",
        tmp_path / "e.xlsx": "Use .csv or .npz",
    }.items():
        assert cause in refusal("embed", traces, "-o", output)
