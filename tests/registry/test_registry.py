import json
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from gcl_sampler.encoder import released_encoder_path
from gcl_sampler.registry import CHAMPION_URI, Registry, Score, open_store, resolve_encoder
from gcl_sampler.support.errors import InputError

BUDGET = 0.4
SCORES = {"first": Score(0.9, 50), "better": Score(0.3, 20), "worse": Score(0.1, 19)}


def register(project, name, scores=SCORES):
    """Encoders that differ in their doc string alone, which says how each scores."""
    model = onnx.load(released_encoder_path())
    model.doc_string = name
    onnx.save(model, project / f"{name}.onnx")
    with open_store() as store, store.run(name, key=name) as run:
        return Registry(store).register(
            project / f"{name}.onnx", run, scores[name], lambda path: scores[name_of(path)], BUDGET
        )


def name_of(path):
    return onnx.load(path).doc_string


def enter(monkeypatch, project):
    for variable in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
        monkeypatch.delenv(variable, raising=False)
    project.mkdir(exist_ok=True)
    (project / "dvc.yaml").touch()
    monkeypatch.chdir(project)
    return project


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A project with three versions, no longer where it was made."""
    root = tmp_path_factory.mktemp("registry")
    with pytest.MonkeyPatch.context() as patch:
        original = enter(patch, root / "original")
        for name in SCORES:
            register(original, name)
    return original.rename(root / "moved")


@pytest.fixture
def project(moved, tmp_path, monkeypatch):
    return enter(monkeypatch, shutil.copytree(moved, tmp_path / "my project"))


def versions():
    with open_store() as store:
        return Registry(store).versions()


def roll_back(to=None):
    with open_store() as store:
        return Registry(store).roll_back(to)


@pytest.mark.parametrize(
    ("winner", "loser"),
    [(Score(0.5, 2), Score(0.6, 900)), (Score(0.4, 2), Score(0.5, 900)), (Score(0.4, 21), Score(0.01, 20))],
)
def test_error_decides_until_it_is_within_the_budget_and_then_speedup(winner, loser):
    assert winner.beats(loser, BUDGET)
    assert not loser.beats(winner, BUDGET)
    assert not winner.beats(winner, BUDGET)


def test_only_a_better_encoder_becomes_champion_and_the_reason_is_kept(project):
    first, better, worse = versions()
    assert [first.champion, better.champion, worse.champion] == [False, True, False]
    assert better.reason.startswith(
        "Promoted: 0.300% error at 20.00× on validation, against 0.900% error at 50.00×"
    )
    assert worse.reason.startswith("Not promoted: 0.100% error at 19.00×")


def test_the_champion_is_measured_again_on_todays_validation(project):
    assert register(project, "new", {"better": Score(3.0, 20), "new": Score(2.0, 5)}).champion


def test_a_moved_registry_resolves_every_form_of_uri(project):
    assert resolve_encoder(CHAMPION_URI).read_bytes() == (project / "better.onnx").read_bytes()
    assert name_of(resolve_encoder("models:/gcl-encoder/1")) == "first"
    assert name_of(resolve_encoder("models:/gcl-encoder/latest")) == "worse"
    assert resolve_encoder("some/file.onnx") == Path("some/file.onnx")


def test_a_moved_store_writes_nothing_to_its_old_place(project, moved):
    # In a new process, as after a real move: MLflow remembers where a run's artifacts were.
    code = """import pathlib, gcl_sampler.registry as registry
with registry.open_store() as store, store.run("first", key="first") as run:
    run.attach(pathlib.Path("dvc.yaml"))"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert list((project / "mlruns").rglob("dvc.yaml"))
    assert not moved.with_name("original").exists()


def test_rollback_is_one_command_and_registering_again_does_not_undo_it(project, cli):
    assert json.loads(cli("registry", "rollback", "--json").stdout)["number"] == 1
    again = register(project, "better")
    assert (again.number, again.champion, len(versions())) == (2, False, 3)
    assert again.reason.endswith("Rolled back to version 1.")
    assert name_of(resolve_encoder(CHAMPION_URI)) == "first"
    with pytest.raises(InputError, match="first champion"):
        roll_back()
    assert roll_back(to=2).champion


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("models:/gcl-encoder", "not a registered model's URI"),
        ("models:/gcl-encoder@nobody", "nobody"),
        ("models:/gcl-encoder/9", "version=9"),
        ("models:/other@champion", "other"),
    ],
)
def test_a_uri_that_names_nothing_is_explained(project, uri, cause):
    with pytest.raises(InputError, match=cause):
        resolve_encoder(uri)


def test_a_stored_encoder_that_changed_is_refused(project):
    for stored in (project / "mlruns").rglob("model.onnx"):
        shutil.copy(project / "worse.onnx", stored)
    with pytest.raises(InputError, match="not the one that was registered"):
        resolve_encoder(CHAMPION_URI)


def test_a_missing_or_damaged_store_is_explained_and_not_made_anew(tmp_path, monkeypatch):
    enter(monkeypatch, tmp_path)
    with pytest.raises(InputError, match="no MLflow store"):
        resolve_encoder(CHAMPION_URI)
    (tmp_path / "mlruns").mkdir()
    (tmp_path / "mlruns/mlflow.db").write_text("not a database, but long enough to have a header")
    with pytest.raises(InputError, match="cannot open the MLflow store"):
        resolve_encoder(CHAMPION_URI)


def test_a_run_is_found_by_its_key_and_marked_when_it_fails(project):
    with open_store() as store:
        with store.run("a", key="k") as first:
            first.log_parameters({"train": {"seed": 1}, "my program!": 2})
            first.log_metrics({"error": {"turing": 0.5, "ada": None}})
        with pytest.raises(ZeroDivisionError), store.run("a", key="k") as second:
            second.log_metrics({"speedup": 1 / 0})
        stored = store.client.get_run(first.id)
    assert (second.id, stored.info.status) == (first.id, "FAILED")
    assert stored.data.params == {"train.seed": "1", "my_program_": "2"}
    assert stored.data.metrics == {"error.turing": 0.5}
