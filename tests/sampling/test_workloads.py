"""From traces to scores with the released encoder."""

import csv
import json
import subprocess
from pathlib import Path

import pytest

import gcl_sampler
from tests.cli.program import run
from tests.traces.synthetic import GLOBAL_BASE, streaming, write_workload

DATA = Path(__file__).parents[2] / "data"
WORKS = [("FFMA",), ("MUFU.RCP", "DFMA"), ("IMAD", "LOP3.LUT", "IADD3")]


def program(name=lambda launch: f"kernel{launch % 3}", **changes):
    return [
        streaming(1 + launch % 5, trips=1 + launch % 4, work=WORKS[launch % 3], name=name(launch), **changes)
        for launch in range(90)
    ]


@pytest.mark.parametrize("method", ["gcl", "gcl-paper"])
@pytest.mark.parametrize(
    "change",
    [
        {"name": lambda launch: f"other{launch}"},
        {"base": GLOBAL_BASE + (2 << 20) * 37},
        {"first_register": 41},
    ],
    ids=["names", "addresses", "registers"],
)
def test_what_cannot_matter_changes_no_cluster(tmp_path, change, method):
    plain, changed = (
        gcl_sampler.sample(write_workload(tmp_path / name, program(**changes)), method=method, target_error=3)
        for name, changes in (("plain", {}), ("changed", change))
    )
    assert 1 < plain.cluster_count < 60
    assert changed.clusters == plain.clusters


def test_tracer_settings_use_the_tracers_own_ids(tmp_path):
    kernels = [streaming(trips=trips) for trips in (20, 40, 80)]
    run("sample", write_workload(tmp_path / "traces", kernels, ids=[6, 7, 12]), "-o", tmp_path / "plan")
    script = '. ./tracer.env && echo "$DYNAMIC_KERNEL_RANGE"'
    assert subprocess.check_output(["sh", "-c", script], cwd=tmp_path / "plan", text=True) == "6-7 12\n"
    old = (tmp_path / "plan/tracer-old.env").read_text()
    assert "DYNAMIC_KERNEL_LIMIT_START=6 DYNAMIC_KERNEL_LIMIT_END=7 " in old
    assert "DYNAMIC_KERNEL_LIMIT_START=12 DYNAMIC_KERNEL_LIMIT_END=12 " in old


def test_estimate_is_the_weighted_sum_of_the_samples_rows(tmp_path):
    truth = DATA / "turing/wavefront.truth.csv"
    run("sample", DATA / "turing/wavefront.tar.xz", "-o", tmp_path)
    with truth.open() as file:
        cycles = [int(row["cycles"]) for row in csv.DictReader(file)]
    samples = json.loads((tmp_path / "plan.json").read_text())["samples"]
    found = run("estimate", tmp_path, "--results", truth, "--json").json["cycles"]
    assert found["estimate"] == pytest.approx(
        sum(one["weight"] * cycles[one["launch"] - 1] for one in samples)
    )
    assert found["estimate"] == pytest.approx(sum(cycles), rel=0.015)


def test_wavefronts_two_kernels_share_clusters():
    traces = DATA / "turing/wavefront.tar.xz"
    launches, plan = gcl_sampler.inspect(traces).launches, gcl_sampler.sample(traces)
    upper, lower = (
        {plan.clusters[launch.launch - 1] for launch in launches if half in launch.name}
        for half in ("upper", "lower")
    )
    assert len(upper & lower) > plan.cluster_count / 2


def test_evaluate_scores_every_method_and_plots_them(tmp_path):
    workload = [DATA / "turing/kmeans.tar.xz", "--truth", DATA / "turing/kmeans.truth.csv"]
    run("evaluate", *workload, "--seeds", 1, "-o", tmp_path)
    with (tmp_path / "evaluation.csv").open() as file:
        rows = {row["method"]: row for row in csv.DictReader(file)}
    assert list(rows) == ["gcl", "gcl-paper", "pka", "sieve", "stem-root", "bbv", "exact", "random"]
    assert [name for name, row in rows.items() if row["coverage"]] == ["gcl"]
    assert "stem-root" in (tmp_path / "evaluation.html").read_text()
