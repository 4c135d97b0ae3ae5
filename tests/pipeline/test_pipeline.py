"""The project's own dvc.yaml and conf/, on a corpus of four tiny programs. The tests build on each other."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from mlflow import MlflowClient

from gcl_sampler.support.files import file_digest
from tests.graphs.programs import write_workload

ROOT = Path(__file__).parents[2]
PROGRAMS = {"horner": "train", "hash": "train", "root": "validation", "count": "test"}
TRIPS = [2, 30] * 10
# Ampere's launches of 2 trips take 100 cycles, bar the last, which takes 4,100 more. All of them take
# 10 × 100 + 10 × 1,500 + 4,100 = 20,100 cycles.
SURPRISE = 4100


def write_program(directory, body, binary_version=75, surprise=0):
    write_workload(directory, [(body, trips) for trips in TRIPS], binary_version=binary_version)
    rows = [f"{launch},{50 * trips + surprise * (launch == 19)}\n" for launch, trips in enumerate(TRIPS, 1)]
    directory.with_name(f"{directory.name}.truth.csv").write_text("launch,cycles\n" + "".join(rows))


class Project:
    def __init__(self, root):
        self.root = root
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")
        }
        self.environment |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_NO_ANALYTICS": "1",
            "DVC_SITE_CACHE_DIR": str(root.with_name("dvc-site-cache")),
        }

    def run(self, command, status=0):
        done = subprocess.run(
            command.split(), cwd=self.root, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def stages(self, command):
        return re.findall(r"Running stage '(.+)'", self.run(command))

    def runs(self, name):
        client = MlflowClient(f"sqlite:///{self.root}/mlruns/mlflow.db")
        experiment = client.get_experiment_by_name("gcl-sampler").experiment_id
        return client.search_runs([experiment], f"run_name LIKE '{name}%'", order_by=["start_time"])

    def table(self, path):
        return list(csv.DictReader((self.root / path).read_text().splitlines()))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pipeline") / "a project")
    root = project.root
    for name in ("conf", "make", "src"):
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    for name in (
        "dvc.yaml",
        ".dvcignore",
        ".gitignore",
        ".dvc/config",
        ".dvc/.gitignore",
        "workloads/README.md",
    ):
        (root / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, root / name)
    for body in PROGRAMS:
        write_program(root / "data/turing" / body, body)
    write_program(root / "data/ampere/count", "count", 86, SURPRISE)
    entries = {name: {"split": split, "traces": f"data/turing/{name}"} for name, split in PROGRAMS.items()}
    (root / "conf/workloads/corpus.yaml").write_text(yaml.safe_dump(entries))
    for name, changes in {
        "train/contrastive": {"epochs": 2, "steps_per_epoch": 3, "batch_size": 4, "accelerator": "cpu"},
        "config": {"study": {"seeds": 2, "seeds_per_target": 2, "target_errors_percent": [2.0]}},
    }.items():
        path = root / f"conf/{name}.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes, sort_keys=False))
    project.run("python -m gcl_sampler.pipeline params")
    for command in (
        "init",
        "config user.name test",
        "config user.email test@example.org",
        "add .",
        "commit -m .",
    ):
        project.run(f"git {command}")
    project.output = project.run("dvc repro")
    return project


def test_the_run_ends_with_fresh_and_carried_plans_for_each_program(project):
    rows = {
        (row["workload"], row["planned_on"], row["scored_on"]): row
        for row in project.table("outputs/evaluation/generations.csv")
    }
    ampere = {("count", "turing", "ampere"), ("count", "ampere", "ampere")}
    assert set(rows) == {(name, "turing", "turing") for name in PROGRAMS} | ampere
    assert float(rows["count", "turing", "turing"]["error_percent"]) < 1
    # A plan that draws the slow launch errs by even more than one that misses it.
    assert float(rows["count", "turing", "ampere"]["error_percent"]) > 100 * SURPRISE / 20100 - 1
    assert re.search(r"program +split +turing +turing on ampere +ampere", project.output)
    assert project.run("python -m gcl_sampler.pipeline table") in project.output


def test_the_samples_were_really_simulated(project):
    plan = json.loads((project.root / "outputs/plans/count/plan.json").read_text())
    cycles = {
        int(row["launch"]): float(row["cycles"])
        for row in project.table("outputs/simulated/count/results.csv")
    }
    metrics = json.loads((project.root / "outputs/metrics/simulate.json").read_text())
    total = sum(sample["weight"] * cycles[sample["launch"]] for sample in plan["samples"])
    assert metrics["cycles"]["count"]["estimate"] == pytest.approx(total)
    assert len(cycles) < len(TRIPS)


def test_mlflow_has_the_training_and_beneath_it_the_evaluation_with_its_report(project):
    (training,), (evaluation,) = project.runs("train"), project.runs("evaluate")
    assert training.data.params["data.train.hash"] == file_digest(
        project.root / "outputs/graphs/train/hash.npz"
    )
    assert not any("count" in name for name in training.data.params)
    assert {"train_loss", "validation_loss", "validation.error_percent", "validation.speedup"} <= set(
        training.data.metrics
    )
    assert evaluation.data.tags["mlflow.parentRunId"] == training.info.run_id
    assert {"all.turing_on_ampere.error_percent", "methods.exact.speedup"} <= set(evaluation.data.metrics)
    assert list(project.root.glob(f"mlruns/**/{evaluation.info.run_id}/**/reports/count.html"))


def test_the_champion_deploys_and_the_deployment_is_logged(project):
    project.run("python -m gcl_sampler deploy models:/gcl-encoder@champion data/ampere/count")
    plan = json.loads((project.root / "deployed/count/plan.json").read_text())
    assert plan["encoder_digest"] == file_digest(project.root / "outputs/encoder.onnx")
    (run,) = project.runs("deploy")
    assert run.data.metrics["workloads.count.unseen_opcodes"] == 2  # POPC and SHFL.DOWN


def test_a_second_run_does_nothing_and_no_tracked_file_changed(project):
    assert project.stages("dvc repro") == []
    assert project.run("git status --porcelain") == "?? dvc.lock\n"


def test_dvc_shows_the_metrics_and_plots(project):
    assert "all.turing.speedup" in project.run("dvc metrics show")
    project.run("dvc plots show")
    assert "validation_loss" in (project.root / "dvc_plots/index.html").read_text()


def test_an_experiment_with_a_sampling_parameter_trains_nothing_and_gives_a_run(project):
    stages = project.stages("dvc exp run -S sampling.method=exact -S evaluation.rivals=[]")
    assert stages == ["sample", "simulate", "evaluate"]
    assert [run.data.params["sampling.method"] for run in project.runs("evaluate")] == ["gcl", "exact"]


def test_a_multirun_gives_a_run_for_each_job_and_the_study_compares_them(project):
    project.run("python -m gcl_sampler.pipeline.sweep -m hydra.sweep.dir=multirun/it train.epochs=0,1")
    assert [run.data.params["train.epochs"] for run in project.runs("train")] == ["2", "0", "1"]
    project.run("python -m gcl_sampler.pipeline study multirun/it/0 multirun/it/1")
    trials = project.table("outputs/study/embedders-validation.csv")
    embedders = {"train.epochs=0", "train.epochs=1", "opcode histogram", "no embedding"}
    assert {(trial["embedder"], trial["workload"]) for trial in trials} == {
        (name, "root") for name in embedders
    }


def test_the_full_comparison_scores_over_the_studys_seeds(project):
    project.run("python -m gcl_sampler.pipeline rivals")
    assert project.runs("evaluate")[-1].data.params["evaluation.seeds"] == "2"
    assert {row["workload"] for row in project.table("outputs/study/methods/evaluation.csv")} == set(PROGRAMS)


def test_a_users_traces_join_with_dvc_add_and_one_entry(project):
    write_program(project.root / "workloads/mine", "scale")
    project.run("dvc add workloads/mine")
    with (project.root / "conf/workloads/corpus.yaml").open("a") as file:
        file.write("mine: {split: train, traces: workloads/mine}\n")
    project.run("python -m gcl_sampler.pipeline params")
    assert project.stages("dvc repro graphs") == ["graphs@mine"]
    assert "train" in json.loads(project.run("dvc status --json train"))
    project.run("dvc remote add --default here ../remote")
    project.run("dvc push workloads/mine.dvc graphs@mine")
    pushed = [path.read_bytes() for path in project.root.with_name("remote").rglob("*") if path.is_file()]
    for name in ("workloads/mine/kernel-1.traceg", "outputs/graphs/train/mine.npz"):
        assert (project.root / name).read_bytes() in pushed


def test_a_stage_that_fails_says_why_in_one_message(project):
    output = project.run("python -m gcl_sampler.pipeline graphs nothing", status=2)
    assert output.startswith("error: no workload is named 'nothing'.")
