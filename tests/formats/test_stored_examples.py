"""Files as earlier releases and other tools wrote them. They must stay readable, so never regenerate them."""

import shutil
from pathlib import Path

import pytest

from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.traces import Launch, read_header, summarise
from gcl_sampler.traces.values import read_values
from tests.cli.program import run
from tests.traces.decoded import read_warps

EXAMPLES = Path(__file__).with_name("examples")
TRACES = [
    *(f"tracers/version-{version}.traceg" for version in ("1.2", 3, 4, 5, 6)),
    *("tracers/version-5.trace", "tracers/version-6.trace", "tracers/version-6.tracez"),
    "values-1/kernel-1.traceg",
]


def warp(block):
    return [
        ((0x00, "LDG.E.64", (4,), (2,), 8, 0), 0b1011, [0x1000 + block, 0x1008, 0xFF0]),
        ((0x10, "BAR.SYNC", (), (4,), 0, 0), 0b1111, []),
        ((0x20, "EXIT", (), (), 0, 0), 0b1111, []),
    ]


@pytest.mark.parametrize("name", TRACES)
def test_trace_of_each_version_holds_the_same_launch(name):
    assert read_warps(EXAMPLES / name) == {(0, 0): warp(0), (1, 0): warp(1)}


def test_values_of_version_1_are_read():
    header = read_header(Launch.from_file(EXAMPLES / "values-1" / "kernel-1.traceg"))
    assert read_values(header) == {0: (1.5, 2, -0.25, -8, 0, 1, 3, 1.2e9)}


def test_one_sm_trace_of_version_1_has_one_block_and_the_whole_launchs_counts():
    path = EXAMPLES / "one-sm-1" / "kernel-1.traceg"
    summary = summarise(Launch.from_file(path))
    assert read_warps(path) == {(0, 0): warp(0)}
    assert (summary.warp_instructions, summary.thread_instructions, summary.simulable) == (6, 22, False)


def test_plan_of_version_1_and_its_results_give_the_weighted_sums():
    estimates = run("estimate", EXAMPLES / "plan-1" / "plan", "--json").json
    assert estimates["cycles"]["low"] < estimates["cycles"]["estimate"] == 700 + 3 * 500 + 1300
    assert estimates["l2_hit_rate"]["estimate"] == pytest.approx(1 - (8 + 40) / (8 + 3 * 8 + 48))
    assert estimates["notes"] == ["1 of 6 launches were damaged, and are left out."]


def test_launch_table_of_version_1_describes_its_launches():
    table = LaunchTable.load(EXAMPLES / "plan-1" / "plan")
    assert (table.launches.tolist(), list(table.skipped)) == ([1, 3, 4, 5, 6], [2])
    assert table.names == ["short"] * 4 + ["long"]
    assert table.facts["kernel_id"].tolist() == [6, 8, 9, 10, 11]
    assert table.facts["warp_instructions"].tolist() == [7, 7, 7, 7, 30]


def test_plan_of_version_1_still_knows_its_traces_and_can_be_simulated(tmp_path):
    plan = shutil.copytree(EXAMPLES / "plan-1", tmp_path / "copy") / "plan"
    (plan / "results.csv").unlink()
    run("simulate", plan, "--simulator", "builtin", "--jobs", 1)
    assert Results.load(plan / "results.csv").take([1, 5, 6])["warp_instructions"].tolist() == [7, 7, 30]


def test_plan_of_version_2_knows_its_profile_and_takes_results(tmp_path):
    table = LaunchTable.load(plan := EXAMPLES / "plan-2")
    assert (table.names, table.measured.tolist()) == (["a", "a", "a", "b"], [100, 100, 100, 900])
    assert table.facts["grid"].tolist() == [[2, 0, 0]] * 3 + [[8, 0, 0]]
    (results := tmp_path / "results.csv").write_text("launch,cycles\n1,50\n2,50\n3,50\n4,700\n")
    estimates = run("estimate", plan, "--results", results, "--json").json
    assert estimates["cycles"]["estimate"] == 850
    assert "made from a profile" in estimates["notes"][0]
