"""Ordinary uses of `evaluate` that once lost a file, hid a partial truth, or took more than their share."""

import csv
import json
import os
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest

from gcl_sampler.plans import Results
from gcl_sampler.sampling import kmeans
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.evaluate import evaluate
from tests.cli.program import refusal, run
from tests.report.pages import page_data
from tests.sampling.tables import plan_of, table_of
from tests.simulation.workloads import kernels
from tests.traces import synthetic

QUICK = ("--method", "exact", "--seeds", 1, "--jobs", 1)
LAUNCHES = 12
RELEASED_COLUMNS = [
    *("workload", "method", "uses_measured_times", "error_percent", "worst_error_percent", "speedup"),
    *("samples", "coverage", "half_width_percent"),
]


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """One kernel, launched again and again."""
    return synthetic.write_workload(tmp_path_factory.mktemp("program"), kernels(1)[:1] * LAUNCHES)


@pytest.fixture
def truth(tmp_path):
    """The first launch takes 120 cycles and the others 100. Only the first has misses in L2."""
    usual = {"cycles": 100, "thread_instructions": 1000, "l2_accesses": 10, "l2_misses": 0}
    rows = dict.fromkeys(range(1, LAUNCHES + 1), usual) | {1: usual | {"cycles": 120, "l2_misses": 6}}
    Results.from_rows(rows).save(path := tmp_path / "truth.csv")
    return path


@pytest.fixture
def partial_profile(traces, tmp_path):
    """Of four launches. Sieve takes the first for all: 4 × 459 = 1,836 ns for 800, an error of 129.5%."""
    launch = run("inspect", traces, "--json").json["launches"][0]
    header = ["Duration (ns)", "CorrId", "GrdX", "GrdY", "GrdZ", "BlkX", "BlkY", "BlkZ", "Name"]
    rows = [
        [time, number, *launch["grid"], *launch["block"], launch["name"]]
        for number, time in enumerate([459, 113, 114, 114], 1)
    ]
    with (path := tmp_path / "profile.csv").open("w") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def table_in(directory):
    with (directory / "evaluation.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("through_link", [False, True])
def test_a_truth_in_the_outputs_place_is_kept(traces, truth, tmp_path, through_link):
    content, placed = truth.read_bytes(), truth.rename(tmp_path / "evaluation.csv")
    if through_link:
        truth.symlink_to(placed)
    message = refusal(
        "evaluate", traces, "--truth", truth if through_link else placed, "-o", tmp_path, *QUICK
    )
    assert "evaluation.csv: is also an input" in message
    assert placed.read_bytes() == content
    assert not (tmp_path / "evaluation.html").exists()


@pytest.mark.parametrize("name", ["evaluation.csv", "evaluation.html"])
def test_a_users_file_in_the_outputs_place_is_kept_and_refused_before_any_work(truth, tmp_path, name):
    (tmp_path / name).write_text("my,notes\n")
    message = refusal("evaluate", tmp_path / "no-traces", "--truth", truth, "-o", tmp_path, *QUICK)
    assert f"{name}: is not an earlier output" in message
    assert (tmp_path / name).read_text() == "my,notes\n"


def test_an_output_that_is_empty_or_within_a_file_is_refused(traces, truth, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "empty" in refusal("evaluate", traces, "--truth", truth, "-o", "", *QUICK)
    for output in (truth, truth / "below"):
        assert "truth.csv: is a file" in refusal("evaluate", traces, "--truth", truth, "-o", output, *QUICK)
    with pytest.raises(InputError, match="empty"):
        evaluate(traces, truth, "")
    assert list(tmp_path.iterdir()) == [truth]


def test_a_script_can_rerun_over_its_own_and_the_first_releases_outputs(traces, truth, tmp_path):
    (tmp_path / "evaluation.csv").write_text(",".join(RELEASED_COLUMNS) + "\nold,gcl,False,1,1,9,2,1,1\n")
    for _ in range(2):
        run("evaluate", traces, "--truth", truth, "-o", tmp_path, *QUICK)
        assert [row["method"] for row in table_in(tmp_path)] == ["exact"]


def test_the_table_keeps_the_released_columns_and_gives_every_figure_a_unit(traces, truth, tmp_path):
    evaluate(traces, truth, tmp_path, methods=["sieve", "gcl"], seeds=1, jobs=1)
    sieve, ours = table_in(tmp_path)
    assert list(sieve)[:11] == [*RELEASED_COLUMNS, "ipc_error", "l2_hit_rate_error"]
    # Sieve takes the first launch: 1,440 cycles for 1,220, and a hit rate of 40% for 95%.
    expected = {
        "error_percent": 100 * 220 / 1220,
        **dict.fromkeys(("speedup", "speedup_without_primers"), 1220 / 120),
        **dict.fromkeys(("ipc_error", "ipc_error_percent"), 100 * 220 / 1440),
        **dict.fromkeys(("l2_hit_rate_error", "l2_hit_rate_error_points"), 55),
    }
    assert {name: float(sieve[name]) for name in expected} == pytest.approx(expected)
    assert float(ours["coverage_percent"]) == 100 * float(ours["coverage"])
    assert (sieve["scored_launches"], sieve["launch_count"], sieve["partial"]) == ("12", "12", "False")


def test_a_whole_truth_is_not_flagged_and_the_speedup_is_labelled(traces, truth, tmp_path):
    command = ("evaluate", traces, "--truth", truth, "-o", tmp_path, *QUICK)
    document = run(*command, "--json").json
    assert document["partial"] is False
    for shown in (run(*command).stdout, *document["notes"], (tmp_path / "evaluation.html").read_text()):
        assert "leaves out the primers" in shown
        assert "launches are scored" not in shown


def test_a_partial_truth_is_flagged_in_the_terminal_in_json_and_in_the_table(
    traces, partial_profile, tmp_path
):
    command = ("evaluate", traces, "--truth", partial_profile, "-o", tmp_path, "--method", "sieve", "-j", 1)
    assert "Only 4 of 12 launches are scored" in run(*command).stdout
    document = run(*command, "--json").json
    assert document["partial"] is True
    assert "Only 4 of 12 launches are scored" in document["notes"][-1]
    for (row,) in (document["methods"], table_in(tmp_path)):
        assert [str(row[key]) for key in ("scored_launches", "launch_count", "partial")] == [
            "4",
            "12",
            "True",
        ]
        assert float(row["error_percent"]) == pytest.approx(129.5)


def test_the_page_flags_a_partial_truth(traces, partial_profile, tmp_path):
    evaluate(traces, partial_profile, tmp_path, methods=["sieve"], jobs=1)
    data = page_data(tmp_path / "evaluation.html")
    assert "Only 4 of 12 launches are scored" in data["caveats"][0]
    (point,) = data["tradeoff"]["points"]
    assert (point["error"], point["worst"], point["scored"]) == (1.295, 1.295, "4 of 12")


def test_a_results_file_that_lacks_launches_is_refused(traces, truth, tmp_path):
    truth.write_text("".join(truth.read_text().splitlines(keepends=True)[:5]))
    message = refusal("evaluate", traces, "--truth", truth, "-o", tmp_path, *QUICK)
    assert "has no cycles for launch 5, nor for 7 more" in message


COUNT_THREADS = """
import json, sys, threading
from threadpoolctl import threadpool_info
from gcl_sampler.encoder import Encoder
from gcl_sampler.workflows import evaluate as workflow

pools, workers = set(), set()

def observed(function):
    def call(*arguments):
        result = function(*arguments)
        pools.update(library["num_threads"] for library in threadpool_info())
        workers.add(threading.get_ident())
        return result
    return call

Encoder.embed, workflow.score_method = observed(Encoder.embed), observed(workflow.score_method)
workflow.evaluate(sys.argv[1], sys.argv[2], seeds=1, jobs=1)
print(json.dumps([sorted(pools), len(workers - {threading.get_ident()})]))
"""


def test_one_job_leaves_every_library_one_thread_whatever_the_environment_asks(traces, truth, tmp_path):
    many = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "4")
    environment = os.environ | many | {"XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-c", COUNT_THREADS, traces, truth]
    pools, workers = json.loads(
        subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    )
    assert pools == [1]
    assert workers <= 1


def test_the_published_method_picks_79_starting_centres_for_a_seed_and_not_1274():
    table = table_of(np.arange(120) % 60, 10)
    with (
        patch.object(kmeans, "kmeans_plusplus", wraps=kmeans.kmeans_plusplus) as shared,
        patch.object(kmeans, "KMeans", wraps=kmeans.KMeans) as fits,
    ):
        plan_of(table, "gcl-paper")
    assert [call.args[1] for call in shared.call_args_list] == [2, 7, 20, 50]
    assert [len(call.kwargs["init"]) for call in fits.call_args_list] == list(range(2, 51))
