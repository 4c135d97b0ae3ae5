"""What release 0.1.0 stored opens whole, and gives the figures that the release printed."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.encoder import load_encoder
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.registry import open_tracking_store
from gcl_sampler.support.files import file_digest
from gcl_sampler.training.export import export
from gcl_sampler.training.weights import Weights
from tests.cli.program import run
from tests.formats.release import PRINTED, printed, unpack
from tests.report.pages import page_data

SWEEP = ["--sweep", "slow-l2=slow-l2.config"]
MODEL_DRIFT = 0.2  # a better sampler or timing model may move the cycles of a new simulation


@pytest.fixture(autouse=True)
def _among_the_releases_files(tmp_path, monkeypatch):
    for variable in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(unpack(tmp_path))


def assert_holds(found, stored, where="the document"):
    """Everything that was stored is there and equal. Today's documents may have further keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), where
        for place, value in enumerate(stored):
            assert_holds(found[place], value, f"{where}[{place}]")
    else:
        assert found == (pytest.approx(stored) if isinstance(stored, float) else stored), where


def rows_of(path):
    with Path(path).open() as file:
        return {
            int(row["launch"]): {key: float(cell) for key, cell in row.items()}
            for row in csv.DictReader(file)
        }


def without(document, *keys):
    return {key: value for key, value in document.items() if key not in keys}


@pytest.mark.parametrize(("traces", "name"), [("traces", "inspect"), ("first-pass", "inspect.first-pass")])
def test_whole_traces_and_a_first_pass_hold_the_same_launches(traces, name):
    assert_holds(run("inspect", traces, "--json", "-j", 1).json, printed(name))


@pytest.mark.parametrize("directory", ["plan", "first-pass-plan", "deployed/example"])
def test_a_plan_and_its_table_open_with_every_field(directory):
    stored = json.loads(Path(directory, "plan.json").read_text())
    plan = Plan.load(Path(directory))
    assert_holds(
        plan.model_dump(mode="json"), without(stored, "format_version", "traces", "traces_from_plan")
    )
    assert plan.traces.samefile(Path(directory, stored["traces_from_plan"]))
    table, launches = LaunchTable.load(Path(directory)), printed("inspect")["launches"]
    assert table.names == [launch["name"] for launch in launches]
    for fact in ("grid", "block", "warp_instructions", "thread_instructions"):
        assert table.facts[fact].tolist() == [launch[fact] for launch in launches]


@pytest.mark.parametrize("sweep", ["", ".slow-l2"])
def test_results_give_the_releases_estimates_and_intervals(sweep):
    options = ["--results", f"plan/results{sweep}.csv"] if sweep else []
    found, stored = run("estimate", "plan", *options, "--json").json, printed(f"estimate{sweep}")
    assert_holds(found, without(stored, "notes", "speedup"))
    assert set(stored["notes"]) <= set(found["notes"])


def test_the_report_shows_the_releases_figures_with_its_sweep_and_milestones():
    stored = page_data(Path("plan/report.html"))
    run("report", "plan")
    found = page_data(Path("plan/report.html"))
    assert_holds(found["cards"][0], without(stored["cards"][0], "note"))
    assert_holds(found["estimates"], stored["estimates"])
    assert_holds(
        found["configs"], {key: stored["configs"][key] for key in ("labels", "workload", "clusters")}
    )
    kept = ("launch", "cycles", "timeline")
    samples = found["stalls"][0]["samples"]
    assert_holds(samples, [{key: sample[key] for key in kept} for sample in stored["samples"]])


def test_the_sweep_is_compared_with_its_baseline():
    document = run("compare", "plan", "plan/results.slow-l2.csv", "--json").json
    assert document["common"]["cycles"] == pytest.approx([12_530, 18_197])


def test_the_command_that_made_the_plan_can_run_into_it_again():
    finished = run("run", "traces", "-o", "plan", *SWEEP, "-j", 1, "--json").json
    stored = printed("run")
    assert finished["cycles"]["estimate"] == pytest.approx(stored["cycles"]["estimate"], rel=MODEL_DRIFT)
    ratio = stored["simulation"]["sweeps"]["slow-l2"]["ratio"]
    assert finished["simulation"]["sweeps"]["slow-l2"]["ratio"] == pytest.approx(ratio, rel=MODEL_DRIFT)
    assert run("estimate", "plan", "--json").json["cycles"] == finished["cycles"]


def test_a_second_pass_is_simulated_with_the_l2_that_it_recorded():
    run("simulate", "first-pass-plan", "--traces", "second-pass", "-j", 1)
    found, stored = rows_of("first-pass-plan/results.csv"), rows_of(PRINTED / "second-pass-results.csv")
    assert list(found) == list(stored)
    for launch, row in stored.items():
        assert_holds(
            found[launch], {key: row[key] for key in ("thread_instructions", "l2_misses", "dram_reads")}
        )
        assert found[launch]["cycles"] == pytest.approx(row["cycles"], rel=MODEL_DRIFT)


@pytest.mark.parametrize("source", ["encoder", "weights"])
def test_an_encoder_and_one_exported_from_its_weights_embed_a_dataset_as_they_did(source):
    dataset, path = Dataset.load(Path("training/dataset.npz")), Path("training/encoder.onnx")
    if source == "weights":
        path.unlink()
        export(Weights.load(Path("training/weights.npz")), [dataset], path)
    graphs, encoder = list(dataset.graphs.values()), load_encoder(path)
    found = [encoder.embed_graph(graph) for graph in (graphs[0], graphs[-1])]
    np.testing.assert_allclose(found, np.loadtxt(PRINTED / "embeddings.txt"), atol=1e-3)


def test_the_registry_keeps_its_versions_its_runs_and_its_way_back():
    stored = printed("registry")
    assert_holds(run("registry", "list", "--json").json, stored)
    with open_tracking_store(create=False) as store:
        logged = store.client.get_run(store.find_run("seed-1")).data
        assert (logged.params["train.seed"], logged.metrics["validation.speedup"]) == ("1", 20)
        copy = store.client.download_artifacts(printed("deploy")["run_id"], "example/deployment.json")
        assert file_digest(Path(copy)) == file_digest(Path("deployed/example/deployment.json"))
    assert run("registry", "rollback", "--json").json["digest"] == stored["versions"][0]["digest"]


def test_a_deployment_can_be_made_again_in_its_place_and_finds_the_same():
    record = Path("deployed/example/deployment.json")
    stored = json.loads(record.read_text())
    # The workload is named after the directory that holds its traces.
    Path("example").mkdir()
    Path("traces").rename("example/traces")
    finished = run(
        "deploy", "models:/gcl-encoder/1", "example/traces", "-o", "deployed", "-j", 1, "--json"
    ).json
    assert finished["encoder_digest"] == printed("deploy")["encoder_digest"]
    chosen_by_the_sampler = ("sample_count", "extra_samples", "predicted_speedup", "format_version")
    assert_holds(json.loads(record.read_text()), without(stored, *chosen_by_the_sampler))
