import json
import shutil

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.deploy import deploy
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.graphs.programs import BODIES, write_workload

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
    assert deployed.far_launches == list(range(1, 41))
    more = len(Plan.load(tmp_path / "out/new").samples) - len(sample(traces).samples)
    assert deployed.extra_samples == more > 0
    assert not (tmp_path / "mlruns").exists()


def test_a_carried_plan_keeps_its_launches_and_weights_and_simulates_on_the_new_traces(turing_plan, tmp_path):
    traces = write_workload(tmp_path / "ampere", PROGRAM, binary_version=86)
    deploy("released", [traces], tmp_path / "out", carried=turing_plan)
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
        deploy("released", [traces], tmp_path / "out", carried=turing_plan)
    assert not (tmp_path / "out").exists()


def test_a_carried_plan_is_never_replaced_by_its_copy(turing_plan, tmp_path):
    shutil.copytree(turing_plan, tmp_path / "out/program")
    with pytest.raises(InputError, match="replaced by its own copy"):
        deploy("released", [write_workload(tmp_path / "program", PROGRAM)], "out", carried="out/program")


def test_workloads_of_one_name_get_a_directory_each(tmp_path):
    first, second = (write_workload(tmp_path / gpu / "lu/traces", PROGRAM[:2]) for gpu in ("ampere", "ada"))
    deploy("released", [first, second / "kernelslist.g"], tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"ampere-lu", "ada-lu"}
    with pytest.raises(InputError, match="given twice"):
        deploy("released", [first, first], tmp_path / "out")


def test_a_registered_model_without_a_registry_is_explained(cli, turing_plan):
    failed = cli("deploy", "models:/gcl-encoder@champion", turing_plan.with_name("program"), status=2)
    assert "no MLflow store" in failed.stderr


def test_hopper_traces_deploy_with_the_turing_encoder(cli, shared, tmp_path):
    found = json.loads(cli("deploy", "released", shared / "traces/backprop-sm90.tar.xz", "--json").stdout)
    (deployed,) = found["workloads"]
    assert (deployed["gpu"], deployed["launch_count"]) == ("hopper", 33)
    assert "VIADD" in deployed["unseen_opcodes"]
    assert json.loads((tmp_path / "deployed/backprop-sm90/deployment.json").read_text()) == deployed
