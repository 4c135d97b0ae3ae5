import json
import math
import shutil

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.deploy import deploy
from gcl_sampler.workflows.embed import embed
from gcl_sampler.workflows.inspect import inspect
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.cli.program import refusal, run
from tests.from_profile.stock import write_profile
from tests.graphs.programs import BODIES, write_workload
from tests.registry.excerpts import write_excerpt

PROGRAM = [("horner", 3), ("hash", 20)] * 15


@pytest.fixture(autouse=True)
def _no_store(tmp_path, monkeypatch):
    for variable in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
        monkeypatch.delenv(variable, raising=False)
    (tmp_path / "dvc.yaml").touch()
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def turing_plan(tmp_path_factory):
    root = tmp_path_factory.mktemp("turing")
    sample(write_workload(root / "program", PROGRAM), root / "plan")
    return root / "plan"


def test_unseen_opcodes_are_counted_and_far_launches_get_extra_samples(tmp_path, monkeypatch):
    monkeypatch.setitem(BODIES, "alien", ["UTMAPF.L2", "HGMMA.64x8x16", "QUANTUM.X", "ELECT"] * 10)
    traces = write_workload(
        tmp_path / "new", [("alien", 2)] * 40 + [("horner", 2)] * 9, blocks=1, binary_version=90
    )
    (deployed,) = deploy("released", [traces], tmp_path / "out").workloads
    assert deployed.unseen_opcodes == dict.fromkeys(BODIES["alien"], 40 * 2 * 10)
    assert deployed.far_launches[:40] == list(range(1, 41))
    kernels = {kernel.name: kernel for kernel in deployed.drift.kernels}
    assert (kernels["alien"].new_operations, kernels["horner"].new_operations) == (
        deployed.unseen_opcodes,
        {},
    )
    assert kernels["alien"].foreign_share == 1
    assert deployed.drift.action != "none"
    more = len(Plan.load(tmp_path / "out/new").samples) - len(sample(traces).samples)
    assert deployed.extra_samples == more > 0
    assert not (tmp_path / "mlruns").exists()


def test_a_training_program_is_familiar_on_another_generation_unless_its_truth_says_otherwise(tmp_path):
    traces = write_excerpt(tmp_path / "gaussian", "ada/gaussian", 12)
    (deployed,) = deploy("released", traces).workloads
    assert (deployed.unseen_opcodes, deployed.far_launches, deployed.drift.action) == ({}, [], "none")
    assert sum(kernel.cycle_share for kernel in deployed.drift.kernels) == pytest.approx(1)

    # Every launch takes e times its predicted cycles, so the error is 100 × ln(e).
    rows = (
        f"{launch},{math.e * cycles}\n" for launch, cycles in enumerate(embed(traces).predicted_cycles, 1)
    )
    (tmp_path / "slow.csv").write_text("launch,cycles\n" + "".join(rows))
    printed = run("deploy", "released", traces, "--truth", "slow.csv").stdout
    assert "Fine-tune the encoder on such traces, since predictions err by 100%." in printed
    # A profile's unit is unknown, so times in proportion to the prediction are no error.
    write_profile(tmp_path / "run.csv", inspect(traces).launches, 1000 * embed(traces).predicted_cycles)
    (profiled,) = deploy("released", traces, truth="run.csv").workloads
    assert profiled.drift.prediction_error_percent == pytest.approx(0, abs=0.01)
    assert "once for each workload" in refusal("deploy", "released", traces, *["--truth", "slow.csv"] * 2)


def test_a_carried_plan_keeps_its_launches_and_weights_and_simulates_on_the_new_traces(turing_plan, tmp_path):
    traces = write_workload(tmp_path / "ampere", PROGRAM, binary_version=86)
    deploy("released", [traces], tmp_path / "out", carry=turing_plan)
    old, new = Plan.load(turing_plan), Plan.load(tmp_path / "out/ampere")
    assert [(one.launch, one.weight) for one in new.samples] == [
        (one.launch, one.weight) for one in old.samples
    ]
    assert (new.gpu.name, new.traces, new.traces_digest) == ("ampere", traces, sample(traces).traces_digest)
    assert (
        simulate(tmp_path / "out/ampere", simulator="builtin", jobs=1).baseline.provenance.gpu.sm_count == 46
    )


@pytest.mark.parametrize(
    ("launches", "blocks", "cause"),
    [
        (PROGRAM[:-1], 2, "there are 29, and the plan has 30"),
        ([*PROGRAM[:6], ("root", 3), *PROGRAM[7:]], 2, "1 of 30 differ, first launch 7, which is root<<<"),
        (PROGRAM, 3, r"30 of 30 differ, first launch 1, which is horner<<<\(3, 1, 1\)"),
        (
            [(body, trips * number) for number, (body, trips) in enumerate(PROGRAM, 1)][:4] + PROGRAM[4:],
            2,
            "work",
        ),
    ],
)
def test_launches_that_no_longer_correspond_are_noticed(turing_plan, tmp_path, launches, blocks, cause):
    traces = write_workload(tmp_path / "ampere", launches, blocks, binary_version=86)
    with pytest.raises(InputError, match=f"do not correspond.*{cause}"):
        deploy("released", [traces], tmp_path / "out", carry=turing_plan)
    assert not (tmp_path / "out").exists()


def test_a_carried_plan_is_never_replaced_by_its_copy(turing_plan, tmp_path):
    shutil.copytree(turing_plan, tmp_path / "out/program")
    with pytest.raises(InputError, match="replaced by its own copy"):
        deploy("released", [write_workload(tmp_path / "program", PROGRAM)], "out", carry="out/program")


def test_workloads_of_one_name_get_a_directory_each(tmp_path):
    first, second = (write_workload(tmp_path / gpu / "lu/traces", PROGRAM[:2]) for gpu in ("ampere", "ada"))
    deploy("released", [first, second / "kernelslist.g"], tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"ampere-lu", "ada-lu"}
    with pytest.raises(InputError, match="given twice"):
        deploy("released", [first, first], tmp_path / "out")


def test_only_an_archives_suffix_is_dropped_from_a_name(tmp_path):
    traces = [write_workload(tmp_path / name, PROGRAM[:2]) for name in ("lu.target1", "lu.target2")]
    assert [one.name for one in deploy("released", traces).workloads] == ["lu.target1", "lu.target2"]


def test_a_registered_model_without_a_registry_is_explained(turing_plan):
    assert "no MLflow store" in refusal(
        "deploy", "models:/gcl-encoder@champion", turing_plan.with_name("program")
    )


def test_hopper_traces_deploy_with_the_turing_encoder(shared, tmp_path):
    found = run("deploy", "released", shared / "traces/backprop-sm90.tar.xz", "--json").json
    (deployed,) = found["workloads"]
    assert (deployed["gpu"], deployed["launch_count"]) == ("hopper", 33)
    assert not {"LDG.E", "STG.E"} & set(deployed["unseen_opcodes"])  # Turing's LDG.E.SYS and STG.E.SYS
    assert json.loads((tmp_path / "deployed/backprop-sm90/deployment.json").read_text()) == deployed
