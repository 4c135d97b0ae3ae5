"""The pipeline through real DVC, on four tiny programs. It runs once, and the tests build on each other."""

import json
import re
import shutil

import pytest
import yaml
from mlflow import MlflowClient

from gcl_sampler.encoder import released_encoder_path
from gcl_sampler.pipeline.compose import write_params
from gcl_sampler.support.files import file_digest
from tests.pipeline import code_deps
from tests.pipeline.project import TRIPS, Project, copy_conf, write_program

PROGRAMS = {"horner": "train", "hash": "train", "root": "validation", "count": "test"}
# Ampere's launches of 2 trips take 100 cycles, bar the last, which takes 4,100 more. All of them take
# 10 × 100 + 10 × 1,500 + 4,100 = 20,100 cycles.
SURPRISE = 4100


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pipeline") / "a project")
    root = project.root
    project.copy_sources()
    copy_conf(
        root,
        {name: {"split": split, "traces": f"data/turing/{name}.tar"} for name, split in PROGRAMS.items()},
    )
    for generation, body, *rest in [
        *(("turing", body) for body in PROGRAMS),
        ("ampere", "count", 86, SURPRISE),
    ]:
        write_program(traces := root / "data" / generation / body, body, *rest)
        shutil.make_archive(str(traces), "tar", traces)
        shutil.rmtree(traces)
    compose(project)
    project.run(
        "git init -q && sh make/record-data.sh > data.dvc && dvc commit -f data.dvc && rm -r .dvc/cache"
    )
    project.first_commit = project.commit()
    project.imports = root.with_name("imports")
    project.imports.mkdir()
    (project.imports / "sitecustomize.py").write_text(code_deps.RECORDER)
    project.output = project.run(f"PYTHONPATH={project.imports} dvc repro")
    return project


def compose(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        write_params()


def client_of(project):
    return MlflowClient(f"sqlite:///{project.root}/mlruns/mlflow.db")


def runs(project, name):
    client = client_of(project)
    experiment = client.get_experiment_by_name("gcl-sampler").experiment_id
    return client.search_runs([experiment], f"run_name LIKE '{name}%'", order_by=["start_time"])


def test_the_run_ends_with_fresh_and_carried_plans_for_each_program(project):
    rows = {
        (row["workload"], row["planned_on"], row["scored_on"]): float(row["error_percent"])
        for row in project.table("outputs/evaluation/generations.csv")
    }
    ampere = {("count", "turing", "ampere"), ("count", "ampere", "ampere")}
    assert set(rows) == {(name, "turing", "turing") for name in PROGRAMS} | ampere
    assert rows["count", "turing", "turing"] < 1
    # A plan that draws the slow launch errs by even more than one that misses it.
    assert rows["count", "turing", "ampere"] > 100 * SURPRISE / 20100 - 1
    assert re.search(r"program +split +turing +turing on ampere +ampere", project.output)


def test_the_metrics_fit_a_terminal_and_score_the_simulated_samples(project):
    errors = []
    for name in ("root", "count"):
        plan = json.loads((project.root / f"outputs/plans/{name}/plan.json").read_text())
        results = project.table(f"outputs/simulated/{name}/results.csv")
        cycles = {int(row["launch"]): float(row["cycles"]) for row in results}
        total = sum(sample["weight"] * cycles[sample["launch"]] for sample in plan["samples"])
        errors.append(100 * abs(total / (50 * sum(TRIPS)) - 1))
    header, *rows = project.run("dvc metrics show").strip().splitlines()
    assert max(len(line.rstrip()) for line in (header, *rows)) <= 80
    shown = dict(zip(header.split(), rows[-1].split(), strict=True))
    assert float(shown["end_to_end_error"]) == pytest.approx(sum(errors) / 2, abs=0.01)


def test_the_released_encoder_stays_champion_over_a_briefly_trained_one(project):
    client = client_of(project)
    champion, challenger = (
        client.get_model_version_by_alias("gcl-encoder", one) for one in ("champion", "challenger")
    )
    assert champion.tags["digest"] == file_digest(released_encoder_path())
    assert challenger.tags["digest"] == file_digest(project.root / "outputs/encoder.onnx")
    assert challenger.description.startswith("Not promoted")
    assert challenger.description in project.output


def test_a_run_has_a_name_a_commit_its_datasets_and_few_metrics(project):
    (training,), (evaluation,) = runs(project, "train"), runs(project, "evaluate")
    assert training.info.run_name == "train with the defaults"
    assert training.data.tags["mlflow.source.git.commit"] == project.first_commit
    inputs = client_of(project).get_run(training.info.run_id).inputs.dataset_inputs
    assert {used.dataset.name: used.tags[0].value for used in inputs}.items() == PROGRAMS.items() - {
        ("count", "test")
    }
    assert {"train_loss", "validation.prediction_error_percent"} <= set(training.data.metrics)
    assert len(training.data.metrics) + len(evaluation.data.metrics) <= 15
    assert evaluation.data.tags["mlflow.parentRunId"] == training.info.run_id
    assert list(project.root.glob(f"mlruns/**/{evaluation.info.run_id}/**/reports/count.html"))


@pytest.mark.parametrize("stage", code_deps.listed_code())
def test_a_stage_depends_on_the_code_that_it_imported_and_on_no_other(project, stage):
    listed = code_deps.listed_code()[stage]
    imported = code_deps.imported_files((project.imports / stage).read_text().split())
    assert {file for file in imported if not any(code_deps.covers(dep, file) for dep in listed)} == set()
    assert {dep for dep in listed if not any(code_deps.covers(dep, file) for file in imported)} == set()


def test_a_second_run_does_nothing_and_no_tracked_file_changed(project):
    assert project.stages("dvc repro") == []
    assert project.run("git status --porcelain") == "?? dvc.lock\n"


def test_a_second_clone_pulls_a_lost_trace_and_registers_the_encoder_without_training(project):
    project.run("dvc remote add --default shared ../../remote && dvc push")
    project.commit()
    clone = Project(project.root.with_name("second clone"))
    project.run(f"git clone -q . '{clone.root}'")
    trace = "data/turing/root.tar"
    clone.run(f"rm {trace} && dvc pull")
    assert (clone.root / trace).read_bytes() == (project.root / trace).read_bytes()
    clone.run(f"rm {trace} && dvc checkout data.dvc && git diff --exit-code")
    assert clone.stages("dvc repro") == ["register"]
    version = client_of(clone).get_model_version_by_alias("gcl-encoder", "challenger")
    assert version.tags["digest"] == file_digest(project.root / "outputs/encoder.onnx")
    pulled, (original,) = client_of(clone).get_run(version.run_id), runs(project, "train")
    assert pulled.data.metrics == pytest.approx(original.data.metrics)
    assert pulled.data.tags["mlflow.source.git.commit"] == project.first_commit


def test_an_override_trains_nothing_and_survives_a_later_repro(project):
    assert project.stages("dvc exp run sample -S sampling.method=exact") == ["sample"]
    project.run("dvc repro --force --single-item check")
    assert yaml.safe_load((project.root / "params.yaml").read_text())["sampling"]["method"] == "exact"
    assert json.loads((project.root / "outputs/plans/root/plan.json").read_text())["method"] == "exact"


def test_a_change_to_conf_stops_a_plain_repro_until_the_parameters_are_made_again(project):
    write_program(project.root / "workloads/mine", "scale")
    with (project.root / "conf/workloads/corpus.yaml").open("a") as file:
        file.write("mine: {split: train, traces: workloads/mine}\n")
    stopped = project.run("dvc repro", status=255)
    assert "Run `make params`" in stopped
    assert re.findall(r"Running stage '(.+)'", stopped) == ["check"]
    compose(project)
    assert project.stages("dvc repro graphs") == ["check", "graphs@mine"]
