"""An encoder's life, with the pipeline's stages in this process. The tests build on each other.

The first encoder is trained on Turing programs that use no tensor core. The user's program is the bundled
tensor-core classifier, with Accel-Sim's truth: its first launches on Ampere to train on, and those on the
other generations to validate on. It is deployed whole, with larger batches than training sees.
"""

import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import mlflow
import numpy as np
import onnx
import pandas
import pytest
from playwright.sync_api import expect

from gcl_sampler import deploy, embed, inspect, write_report
from gcl_sampler.encoder import released_encoder_path
from gcl_sampler.pipeline import calibrate, examples, export, graphs, label, register, sweep, train
from gcl_sampler.pipeline.compose import composed_params
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.programs import load_programs
from gcl_sampler.registry import CHAMPION_URI, open_tracking_store
from gcl_sampler.support.errors import InputError
from gcl_sampler.training.weights import Weights
from gcl_sampler.workflows import serving as served
from tests.cli.program import run
from tests.from_profile.stock import write_profile
from tests.pipeline.project import Project, copy_conf
from tests.registry import encoders
from tests.registry.excerpts import DATA, write_excerpt
from tests.registry.servers import free_port, serving
from tests.report.pages import PATIENCE_MS, find_chromium, open_chromium

LAUNCHES = 28
FIRST = {"turing-gaussian": "train", "turing-fft": "train", "ada-fft": "validation"}
USERS = {
    **dict.fromkeys(("ampere-tensor_mlp", "ampere-fft"), "train"),
    **dict.fromkeys(("ada-tensor_mlp", "turing-tensor_mlp"), "validation"),
}
TRAINING = [
    "label.generated_kernels=0",
    "train.truth_epochs=1",
    "train.programs_per_batch=4",
    "train.learning_rate=0.002",
]


def with_the_users_programs(*splits):
    return [
        f"+workloads.{name}={{split:{split},traces:workloads/{name}}}"
        for name, split in USERS.items()
        if split in splits
    ]


@pytest.fixture(scope="module", autouse=True)
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("lifecycle")
    for name in FIRST | USERS:
        write_excerpt(root / "workloads" / name, name.replace("-", "/"), LAUNCHES)
    copy_conf(root, {name: {"split": split, "traces": f"workloads/{name}"} for name, split in FIRST.items()})
    (root / "dvc.yaml").touch()
    Project(root).run("git init -q")
    Project(root).commit()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        yield root


def train_and_register(*overrides):
    params, outputs = composed_params([*TRAINING, *overrides]), Outputs()
    label.run(params, outputs)
    for name in params.workloads:
        graphs.run(params, outputs, name)
    for stage in (examples, train, export, calibrate, register):
        stage.run(params, outputs)
    return newest()


def newest():
    return run("registry", "show", "latest", "--json").json


def assert_refused(version):
    assert version["aliases"] == ["challenger"]
    assert version["reason"].startswith("Not promoted")
    assert run("registry", "show", "--json").json["number"] == 1


def test_an_untrained_encoder_is_not_promoted():
    assert_refused(train_and_register("train.epochs=0", *with_the_users_programs("validation")))


def test_a_copy_of_the_champion_with_noise_is_not_promoted():
    model, random = onnx.load(released_encoder_path()), np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if (array := onnx.numpy_helper.to_array(tensor)).dtype == np.float32 and array.ndim > 1:
            noisy = array * random.normal(1, 0.02, array.shape).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(noisy, tensor.name))
    onnx.save(model, Outputs().encoder)
    register.run(composed_params(with_the_users_programs("validation")), Outputs())
    assert (newest()["number"], newest()["aliases"]) == (3, ["challenger"])


def test_an_encoder_of_one_epoch_is_not_promoted():
    version = train_and_register(
        "train.epochs=1", "train.steps_per_epoch=30", *with_the_users_programs("validation")
    )
    assert_refused(version)
    assert "train.steps_per_epoch=30" in version["overrides"]


def test_drift_is_seen_and_fine_tuning_passes_the_gate_and_removes_it():
    def deployed():
        (workload,) = deploy(CHAMPION_URI, DATA / "ampere/tensor_mlp.tar.xz", jobs=1).workloads
        return workload.drift

    run("registry", "promote", "challenger")
    before = deployed()
    (gemm,) = (kernel for kernel in before.kernels if "tensor_gemm" in kernel.name)
    assert any(opcode.startswith("HMMA") for opcode in gemm.new_operations)
    assert (gemm.foreign_share, before.action) == (1, "fine-tune")

    settings = [f"train.start_from={CHAMPION_URI}", "train.epochs=1", "train.steps_per_epoch=60"]
    tuned = train_and_register(*settings, *with_the_users_programs("train", "validation"))
    assert tuned["champion"], tuned["reason"]
    assert tuned["run_name"].startswith("fine-tune")
    assert set(tuned["scores"]["candidate"]) == {"ada-fft", "ada-tensor_mlp", "turing-tensor_mlp"}

    after = deployed()
    assert not any(kernel.new_operations for kernel in after.kernels)
    assert after.prediction_error_percent < before.prediction_error_percent / 2
    assert after.action == "none"


def test_fine_tuning_takes_a_profile_as_labels_or_no_truth_at_all():
    write_profile(Path("run.csv"), inspect("workloads/ampere-fft").launches, [5000] * LAUNCHES)
    shutil.copytree("workloads/ampere-tensor_mlp", "workloads/unmeasured")
    users = ["+workloads.unmeasured={split:train,traces:workloads/unmeasured}"]
    users += ["+workloads.profiled={split:train,traces:workloads/ampere-fft,truth:run.csv}"]
    settings = ["train.start_from=released", "train.epochs=1", "train.steps_per_epoch=2"]
    params = composed_params([*TRAINING, *settings, *users])
    for name in ("unmeasured", "profiled"):
        graphs.run(params, Outputs(), name)
    train.run(params, Outputs())
    labels = {one.dataset.workload: one.labels for one in load_programs(params, Outputs(), "train")}
    assert (labels["unmeasured"], [one.relative for one in labels["profiled"]]) == ([], [True])
    assert {"unmeasured", "profiled"} < set(Weights.load(Outputs().weights).provenance["workloads"])


@pytest.mark.parametrize("split", ["validation", "test"])
def test_training_refuses_a_trace_that_is_also_held_out_however_it_is_saved(split, tmp_path):
    text = Path("workloads/turing-gaussian/kernel-3.traceg").read_bytes()
    (tmp_path / "other.traceg").write_bytes(text.replace(b"\n", b"\r\n"))
    (tmp_path / "kernelslist.g").write_text("other.traceg\n")
    params = composed_params([f"+workloads.copy={{split:{split},traces:'{tmp_path}'}}"])
    graphs.run(params, Outputs(), "copy")
    with pytest.raises(
        InputError, match=f"workload turing-gaussian has the same traces as the {split} workload copy"
    ):
        train.run(params, Outputs())


def test_two_jobs_of_a_sweep_never_share_a_run():
    params = composed_params([*TRAINING, "train.epochs=0", "train.seed=9", "~workloads.turing-gaussian"])
    for job in ("0", "1"):
        sweep.run_job(params, Path("multirun", job))
    with open_tracking_store() as store:
        runs = store.client.search_runs([store.experiment_id], "params.`train.seed` = '9'")
    assert ["validation.speedup" in one.data.metrics for one in runs] == [True, True]


def frame_of(workload, launches=LAUNCHES):
    paths = (Path(f"workloads/{workload}/kernel-{number}.traceg") for number in range(1, launches + 1))
    return pandas.DataFrame({"trace": [path.read_text() for path in paths]})


@pytest.fixture(scope="module")
def model(project):
    """As plain MLflow loads it, given nothing but the store's URI."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", run("registry", "show", "--json").json["tracking_uri"])
        assert mlflow.onnx.load_model(CHAMPION_URI).graph.output[0].name == "embedding"
        return mlflow.pyfunc.load_model(CHAMPION_URI)


def test_the_model_answers_its_own_example_and_rows_of_mixed_generations(model):
    assert list(model.predict(model.input_example)) == model.metadata.get_output_schema().input_names()
    assert {"name": "tokens", "dtype": "int64"}.items() < model.metadata.flavors["onnx"]["inputs"][0].items()
    names = ("ada-tensor_mlp", "turing-gaussian")
    mixed = pandas.concat([frame_of(name, 3) for name in names]).sort_index(kind="stable")
    found = np.stack(model.predict(mixed)["embedding"])
    for place, name in enumerate(names):
        assert np.array_equal(found[place::2], embed(f"workloads/{name}", encoder=CHAMPION_URI).embedding[:3])


def test_the_model_opens_no_path_and_refuses_what_is_too_large(model, project):
    (config := project / "gpgpusim.config").write_text("-gpgpu_n_clusters 8\n")
    trace, text = str(project / "workloads/turing-fft/kernel-1.traceg"), model.input_example["trace"][0]
    for texts, params, cause in [
        ([text, trace], None, "row 2:1: does not start with a trace's"),
        ([text], {"gpu": str(config)}, "must be one of"),
        ([text, text[:-40]], None, r"row 2:\d+: "),
        ([""] * (served.MAX_ROWS + 1), None, "the limit is 10,000"),
        (["x" * (1 << 20)] * 129, None, "limit of 128 MiB"),
    ]:
        with pytest.raises(mlflow.MlflowException, match=cause):
            model.predict(pandas.DataFrame({"trace": texts}, dtype=object), params)


@pytest.fixture(scope="module")
def server(project):
    """What `make ui` starts: a tracking server for the project's store, which is used from here on."""
    port = free_port()
    arguments = ["-m", "gcl_sampler.pipeline", "ui", "--port", port]
    with serving(arguments, port, project / "ui.log") as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", address)
        yield address


def test_a_model_served_from_a_tracking_server_gives_what_embed_gives(server, project):
    def invoke(frame):
        body = json.dumps({"dataframe_split": frame.to_dict("split")}).encode()
        request = Request(f"{address}/invocations", body, {"Content-Type": "application/json"})
        return pandas.DataFrame(json.load(build_opener(ProxyHandler({})).open(request))["predictions"])

    port = free_port()
    options = ["-m", CHAMPION_URI, "--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    with serving(["-m", "mlflow", "models", "serve", *options], port, project / "serve.log") as address:
        with pytest.raises(HTTPError, match="400"):
            invoke(pandas.DataFrame({"trace": ["workloads/turing-fft/kernel-1.traceg"]}))
        found = invoke(frame_of("ada-tensor_mlp"))
    expected = embed("workloads/ada-tensor_mlp", encoder=CHAMPION_URI)
    assert np.array_equal(np.array(found["embedding"].tolist(), np.float32), expected.embedding)
    assert found["predicted_cycles"].tolist() == pytest.approx(expected.predicted_cycles)


@pytest.mark.skipif(not find_chromium(), reason="Chromium is not on PATH")
def test_mlflows_pages_show_the_champions_signature_data_and_commit_and_a_working_report(server, project):
    champion = run("registry", "show", "--json").json
    with open_tracking_store() as store:
        store.client.log_artifact(champion["run_id"], write_report("deployed/tensor_mlp"))
    runs_page, models_page = re.findall(r"(?:Runs|Encoders): +(\S+)", (project / "ui.log").read_text())
    with open_chromium() as browser:
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(2 * PATIENCE_MS)
        # The pages get nothing but this server, and none of its assistant, which may call other programs.
        page.route(lambda url: not url.startswith(server) or "/assistant" in url, lambda route: route.abort())
        page.goto(f"{models_page}/versions/{champion['number']}")
        for section, column in (("Inputs (1)", "trace"), ("Outputs (4)", "predicted_cycles")):
            page.get_by_text(section).click()
            page.get_by_role("row").filter(has_text=column).wait_for()

        page.goto(runs_page)
        page.get_by_role("link", name=champion["run_name"]).first.click()
        page.get_by_text(Project(project).run("git rev-parse HEAD")[:7]).first.wait_for()
        page.get_by_text(re.compile(rf"({'|'.join(FIRST | USERS)}) \([0-9a-f]{{32}}\)")).first.wait_for()

        page.goto(f"{runs_page.partition('?')[0]}/{champion['run_id']}/artifacts/report.html")
        report = page.frame_locator("iframe")
        report.locator("body[data-ready]").wait_for(state="attached")
        report.get_by_role("link", name="Provenance").click()
        expect(report.locator("#provenance")).to_be_in_viewport(timeout=PATIENCE_MS)


def test_two_jobs_that_register_at_once_leave_the_better_encoder_champion(server, project):
    both_measuring, measured = threading.Barrier(2, timeout=300), []

    def measure_slowly():
        """The worse encoder beats the old champion, but only finds so when the better one has replaced it."""
        measured.append("the worse")
        if len(measured) == 1:
            both_measuring.wait()
            better.result()

    with ThreadPoolExecutor(2) as jobs:
        better = jobs.submit(encoders.register, project, 10, while_measuring=both_measuring.wait)
        worse = jobs.submit(encoders.register, project, 15, while_measuring=measure_slowly)
    assert (better.result().aliases, worse.result().aliases) == (["champion"], ["challenger"])
    assert f"against 10.0% for version {better.result().number}" in worse.result().reason
    with open_tracking_store() as store:
        assert [one.name for one in store.client.search_registered_models()] == ["gcl-encoder"]
