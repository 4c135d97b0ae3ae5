"""Versions and aliases in an embedded store."""

import shutil
from pathlib import Path

import pytest

from gcl_sampler.encoder import released_encoder_path
from gcl_sampler.registry import (
    CHAMPION_URI,
    Registry,
    lease,
    log_study,
    open_tracking_store,
    resolve_encoder,
)
from gcl_sampler.support.errors import InputError
from tests.cli.program import refusal, run
from tests.formats.release import printed, unpack
from tests.registry.encoders import error_of, register


def enter(monkeypatch, project):
    project.mkdir(exist_ok=True)
    (project / "dvc.yaml").touch()
    monkeypatch.chdir(project)
    return project


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A project with the released encoder, a better one and a worse one, no longer where it was made."""
    root = tmp_path_factory.mktemp("registry")
    with pytest.MonkeyPatch.context() as patch:
        original = enter(patch, root / "original")
        for error in (10, 15):
            register(original, error)
    return original.rename(root / "moved")


@pytest.fixture
def project(moved, tmp_path, monkeypatch):
    return enter(monkeypatch, shutil.copytree(moved, tmp_path / "my project"))


def aliases():
    return [version["aliases"] for version in run("registry", "list", "--json").json["versions"]]


def test_a_moved_store_resolves_every_form_of_uri_and_writes_to_its_new_place(project):
    assert aliases() == [[], ["champion"], ["challenger"]]
    assert resolve_encoder("models:/gcl-encoder/1").read_bytes() == released_encoder_path().read_bytes()
    assert resolve_encoder(CHAMPION_URI).read_bytes() == (project / "errs-by-10.onnx").read_bytes()
    assert error_of(resolve_encoder("models:/gcl-encoder/latest")) == 15
    assert resolve_encoder("some/file.onnx") == Path("some/file.onnx")
    with open_tracking_store() as store:
        places = [one.info.artifact_uri for one in store.client.search_runs([store.experiment_id])]
    assert len(places) == 3
    assert all(place.startswith(project.as_uri()) for place in places)
    for uri, cause in {
        "models:/gcl-encoder": "not a registered model's URI",
        "models:/gcl-encoder@nobody": "nobody",
        "models:/gcl-encoder/9": "version=9",
        "models:/other@champion": "other",
        "models:/other/latest": "has no versions",
    }.items():
        with pytest.raises(InputError, match=cause):
            resolve_encoder(uri)


def test_show_gives_the_reason_and_each_programs_errors_beside_the_champions(project):
    shown = run("registry", "show", "challenger").stdout
    assert "Not promoted: its prediction error on validation is 15.0%, against 10.0% for version 2." in shown
    assert ["program1", "15.0%", "10.0%"] in [line.split() for line in shown.splitlines()]
    assert any("bfs" in name for name in run("registry", "show", "1", "--json").json["datasets"]["train"])
    assert "version=7" in refusal("registry", "show", "7")


def test_promotion_by_hand_and_rollback_are_not_undone_by_registering_again(project):
    promoted = run("registry", "promote", "--reason", "It suits our GPU.", "--json").json
    assert (promoted["number"], promoted["aliases"]) == (3, ["champion"])
    assert promoted["reason"].endswith("Promoted by hand: It suits our GPU.")
    assert [run("registry", "rollback", "--json").json["number"] for _ in range(2)] == [2, 1]
    assert "first champion" in refusal("registry", "rollback")
    for error in (10, 15):
        register(project, error, grounds="harder programs")
    assert aliases() == [["champion"], [], []]
    assert run("registry", "rollback", "--to", 2, "--json").json["champion"]


def test_a_challenger_is_judged_again_only_on_other_grounds(project):
    assert not register(project, 15, while_measuring=pytest.fail).champion
    assert register(project, 15, grounds="harder programs").champion
    assert aliases() == [[], [], ["champion"]]


def test_a_stored_encoder_that_changed_is_refused(project):
    for stored in (project / "mlruns").rglob("model.onnx"):
        shutil.copy(project / "errs-by-15.onnx", stored)
    with pytest.raises(InputError, match="not the one that was registered"):
        resolve_encoder(CHAMPION_URI)
    assert "not the one that was registered" in refusal("registry", "rollback")
    assert aliases() == [[], ["champion"], ["challenger"]]


def test_the_first_releases_store_keeps_its_numbers_and_takes_new_versions(tmp_path, monkeypatch):
    project = enter(monkeypatch, unpack(tmp_path))
    assert run("registry", "show", "--json").json["digest"] == printed("registry")["versions"][1]["digest"]
    assert register(project, 30).number == 3
    assert aliases() == [[], ["champion"], ["challenger"]]


def test_a_missing_or_damaged_store_is_explained_and_not_made_anew(tmp_path, monkeypatch):
    enter(monkeypatch, tmp_path)
    with pytest.raises(InputError, match="no MLflow store"):
        resolve_encoder(CHAMPION_URI)
    (tmp_path / "mlruns").mkdir()
    (tmp_path / "mlruns/mlflow.db").write_text("not a database, but long enough to have a header")
    with pytest.raises(InputError, match="cannot open the MLflow store"):
        resolve_encoder(CHAMPION_URI)


def test_a_malformed_tracking_uri_is_explained(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:/mlflow.db")
    assert "cannot open the store that MLFLOW_TRACKING_URI names" in refusal("registry", "list")


def test_the_lock_of_a_job_that_died_is_taken_over_and_leaves_nothing(project, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_S", 0.1)
    with open_tracking_store() as store:
        Registry(store)
        store.client.create_registered_model(lease.LOCK)
        with lease.leased(store.client):
            assert len(store.client.search_registered_models()) == 3
        assert [model.name for model in store.client.search_registered_models()] == ["gcl-encoder"]


def test_an_interrupted_run_goes_on_and_a_finished_one_does_not(project):
    with open_tracking_store() as store:
        with pytest.raises(ZeroDivisionError), store.run("a", key="k", reopen=False) as first:
            first.log_metrics({"speedup": 1 / 0})
        assert store.client.get_run(first.id).info.status == "FAILED"
        with store.run("a", key="k", reopen=False) as resumed:
            pass
        with store.run("a", key="k", reopen=False) as repeated:
            pass
    assert first.id == resumed.id != repeated.id


def test_a_study_is_logged_once_whatever_its_names_are(project):
    metrics = {"ratio/my design": 1.0, "ratio/my;design": 2.0, "../up//é/.": 3.0, "missing": float("nan")}
    first, again = (
        log_study("l2", {"a b": "c"}, metrics, [project / "dvc.yaml"], digest="d") for _ in range(2)
    )
    with open_tracking_store() as store:
        stored = store.client.get_run(first).data
    assert first == again
    assert (stored.params, sorted(stored.metrics.values())) == ({"a_b": "c"}, [1, 2, 3])
