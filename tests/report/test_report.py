import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from gcl_sampler.plans import Plan, Results
from gcl_sampler.report import launches, milestones, subject
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import sample
from tests.cli.program import refusal, run
from tests.report.pages import page_data


def cards(path):
    return {card["label"]: card["value"] for card in page_data(path)["cards"]}


def write_results(plan, simulator=None, **columns):
    """Results of 100 cycles a sample, with these further counters, as if from `simulator`."""
    numbers = Plan.load(plan).launches
    Results.from_rows({launch: {"cycles": 100, **columns} for launch in numbers}).save(plan / "results.csv")
    (plan / "results.slow-l2.csv").unlink()
    record = json.loads((plan / "results.json").read_text())
    if simulator:
        record |= {"simulator": simulator, "approximation": None, "cycles": dict.fromkeys(numbers, 100)}
    (plan / "results.json").write_text(json.dumps(record))


def test_the_command_writes_the_page_and_milestones_that_tile_their_tasks(plan, tmp_path):
    printed = run("report", plan, "--daisen", tmp_path / "daisen.sqlite3", "--json").json
    assert printed["report"] == str(plan / "report.html")
    assert page_data(plan / "report.html")["title"] == "mixed"
    with closing(sqlite3.connect(printed["daisen"])) as database:
        ends = "SELECT EndTime, max(Time) FROM trace JOIN milestone ON TaskID = trace.ID GROUP BY trace.ID"
        assert {end - last for end, last in database.execute(ends)} == {0}
        (count,) = database.execute("SELECT count(*) FROM trace WHERE Kind = 'launch'").fetchone()
    assert count == len(Plan.load(plan).samples)


def test_the_same_inputs_give_the_same_page_without_the_users_directories(plan, tmp_path):
    first = write_report(plan).read_text()
    assert write_report(plan / "plan.json", tmp_path / "again.html").read_text() == first
    assert str(tmp_path.parent) not in first


def test_with_truth_the_page_gives_the_error_and_every_rival(plan, tmp_path):
    write_results(plan)
    Results.from_rows({launch: {"cycles": 125} for launch in range(1, 41)}).save(tmp_path / "truth.csv")
    page = write_report(plan, truth=tmp_path / "truth.csv", seeds=1)
    samples = Plan.load(plan).samples
    assert sum(one.weight for one in samples) == pytest.approx(40, abs=1e-3)
    assert cards(page)["Error"] == "−20.00%"
    assert float(cards(page)["Speedup"].rstrip("×")) == pytest.approx(40 / len(samples), abs=0.01)
    assert {"this plan", "gcl", "pka*", "sieve"} < {
        one["method"] for one in page_data(page)["tradeoff"]["points"]
    }


@pytest.mark.parametrize(
    ("simulator", "stalls"),
    [
        ("accel-sim", {"stall_scoreboard": 30, "stall_pipeline": 10, "stall_idle": 0}),
        ("hyfiss", {"stall_memory_data": 3, "stall_compute_structural": 1}),
    ],
)
def test_other_simulators_stall_counters_fill_the_summary_without_stale_milestones(plan, simulator, stalls):
    write_results(plan, simulator, **stalls)
    data = page_data(write_report(plan))
    (summary,) = data["stalls"]
    assert summary["label"] == simulator
    assert [reason["label"] for reason in summary["reasons"]] == [
        name[6:].replace("_", " ") for name in list(stalls)[:2]
    ]
    assert [weighting["workload"]["shares"] for weighting in summary["weightings"]] == [[0.75, 0.25]] * 2
    assert summary["samples"] == []


def test_reasons_are_weighted_up_by_cycles_or_by_stalls(plan):
    samples = Plan.load(plan).samples
    rows = {one.launch: {"cycles": 1 / one.weight, "stall_a": 0, "stall_b": 0} for one in samples}
    rows[samples[0].launch] = {
        "cycles": 3000 / samples[0].weight,
        "stall_a": 1 / samples[0].weight,
        "stall_b": 0,
    }
    rows[samples[-1].launch] = {
        "cycles": 1000 / samples[-1].weight,
        "stall_a": 0,
        "stall_b": 9 / samples[-1].weight,
    }
    Results.from_rows(rows).save(plan / "mine.csv")
    (summary,) = page_data(write_report(plan, results=plan / "mine.csv"))["stalls"]
    assert [weighting["workload"]["shares"] for weighting in summary["weightings"]] == [
        [0.75, 0.25],
        [0.1, 0.9],
    ]


def test_weight_moved_between_clusters_to_suit_the_total_does_not_skew_either(plan):
    loaded = Plan.load(plan)
    samples = [one.model_copy(update={"weight": 1.5}) if one.launch == 1 else one for one in loaded.samples]
    loaded.model_copy(update={"method": "gcl", "samples": tuple(samples)}).save(plan)
    write_results(plan)
    page = write_report(plan)
    assert cards(page)["Estimated cycles"] == "4,050"
    estimates = sorted(one["estimate"] for one in page_data(page)["clusters"])
    assert estimates == [100, 100, 100, 400, 400, 500, 2400]


def test_a_cluster_whose_samples_failed_has_no_estimate(plan):
    record = json.loads((plan / "results.json").read_text())
    (plan / "results.json").write_text(
        json.dumps(record | {"uncovered": [1], "notices": ["some is uncovered."]})
    )
    data = page_data(write_report(plan))
    unknown = [
        data["names"][one["names"][0][0]]["short"] for one in data["clusters"] if one["estimate"] is None
    ]
    assert unknown == ["pointer_chase"]
    assert "Note: some is uncovered." in data["caveats"]


def test_a_sweep_left_from_an_earlier_plan_is_left_out_but_bad_results_are_refused(plan):
    (plan / "results.old.csv").write_text("launch,cycles\n1,5\n")
    data = page_data(write_report(plan))
    assert data["configs"]["labels"] == ["baseline", "slow-l2"]
    assert any("results.old.csv is left out" in caveat for caveat in data["caveats"])
    (plan / "results.csv").write_text("launch,cycles\n1,many\n")
    with pytest.raises(InputError, match=r"results\.csv:2: .*not a number"):
        write_report(plan)


def test_without_the_traces_only_the_graphs_are_missing(traces, tmp_path):
    sample(shutil.copytree(traces, tmp_path / "traces"), tmp_path / "plan", jobs=1)
    shutil.rmtree(tmp_path / "traces")
    data = page_data(write_report(tmp_path / "plan"))
    assert data["graphs"] == [] and "needs the traces" in data["graphsMissing"]
    assert str(tmp_path) not in data["graphsMissing"]
    assert sum(cluster["launches"] for cluster in data["clusters"]) == 40


def test_a_skipped_launch_keeps_the_others_numbers(traces, tmp_path):
    (shutil.copytree(traces, tmp_path / "traces") / "kernel-2.traceg").unlink()
    sample(tmp_path / "traces", tmp_path / "plan", skip_damaged=True, jobs=1)
    data = page_data(write_report(tmp_path / "plan"))
    assert np.cumsum(data["launches"]["gaps"]).tolist() == [1, *range(3, 41)]
    assert any("1 of 40 launches were damaged" in caveat for caveat in data["caveats"])


@pytest.mark.parametrize("name", ["plan.json", "results.csv", "logs"])
def test_an_output_never_replaces_an_input(plan, name):
    with pytest.raises(InputError, match="would be replaced"):
        write_report(plan, plan / name)


def test_milestones_cannot_be_exported_from_another_simulator(plan, tmp_path):
    write_results(plan, "accel-sim")
    assert "no milestones" in refusal("report", plan, "--daisen", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_page_short_of_room_keeps_the_samples_and_whole_warps_lives(plan, monkeypatch):
    monkeypatch.setattr(launches, "MAX_LAUNCHES", 20)
    monkeypatch.setattr(milestones, "MAX_MILESTONES", 2000)
    data = page_data(write_report(plan))
    numbers = np.cumsum(data["launches"]["gaps"])
    assert len(numbers) == 20
    assert numbers[data["launches"]["sampled"]].tolist() == Plan.load(plan).launches
    samples = [sample for source in data["stalls"] for sample in source["samples"]]
    warps = [warp for one in samples for block in one["blocks"] for warp in block["warps"]]
    assert sum(len(warp["waits"]) // 4 for warp in warps) <= 2000
    assert all(warp["start"] + sum(warp["waits"][::4]) == warp["end"] for warp in warps)


def test_clusters_and_kernels_beyond_the_limits_share_a_row_and_still_add_up(plan, monkeypatch):
    for module in (subject, launches):
        monkeypatch.setattr(module, "MAX_CLUSTERS", 2)
    monkeypatch.setattr(launches, "MAX_NAMES", 4)
    data = page_data(write_report(plan))
    assert [cluster["id"] is None for cluster in data["clusters"]] == [False, False, True]
    assert len(data["kernels"]) == 5 and data["names"][-1]["short"] == "(other kernels)"
    for rows in (data["clusters"], data["kernels"]):
        assert sum(row["launches"] for row in rows) == 40
        assert sum(row["share"] for row in rows) == pytest.approx(1, abs=1e-3)


def test_the_costliest_kernel_comes_first_though_no_cluster_of_it_is_the_costliest(plan, tmp_path):
    """The 24 last launches are two kernels in one cluster, and `multiply_add` is split into two clusters."""
    loaded = Plan.load(plan)
    extra = loaded.cluster_count
    first = next(one for one in loaded.samples if loaded.clusters[one.launch - 1] == loaded.clusters[3])
    other = next(launch for launch in (4, 6) if launch != first.launch)
    samples = [one.model_copy(update={"weight": 3}) if one is first else one for one in loaded.samples]
    samples.append(first.model_copy(update={"launch": other, "cluster": extra, "weight": 1}))
    clusters = (*loaded.clusters[: other - 1], extra, *loaded.clusters[other:])
    loaded.model_copy(update={"clusters": clusters, "samples": tuple(samples)}).save(plan)
    write_results(plan)
    cycles = {launch: 100 if launch in (4, 6, 8, 10) else 15 for launch in range(1, 41)}
    Results.from_rows({launch: {"cycles": one} for launch, one in cycles.items()}).save(
        tmp_path / "truth.csv"
    )
    data = page_data(write_report(plan, truth=tmp_path / "truth.csv", seeds=0))
    top = data["kernels"][0]
    assert data["clusters"][0]["launches"] == 24
    assert (data["names"][top["name"]]["short"], top["clusterCount"]) == ("multiply_add", 2)
    assert top["share"] == pytest.approx(400 / 940, abs=1e-4)


def test_a_sweep_with_fewer_cycles_at_a_lower_clock_is_called_slower(plan):
    record = json.loads((plan / "results.slow-l2.json").read_text())
    baseline = json.loads((plan / "results.json").read_text())
    cycles = {int(launch): 0.99 * value for launch, value in baseline["cycles"].items()}
    Results.from_rows({launch: {"cycles": one} for launch, one in cycles.items()}).save(
        plan / "results.slow-l2.csv"
    )
    record |= {"cycles": cycles, "clock_mhz": baseline["clock_mhz"] / 1.2}
    (plan / "results.slow-l2.json").write_text(json.dumps(record))
    shutil.copy(plan / "results.slow-l2.csv", plan / "results.unknown.csv")
    data = page_data(write_report(plan))
    slower, unknown = data["configs"]["sentences"]
    assert slower.startswith("slow-l2: a real slowdown: time +18.80% (95% interval")
    assert "cycles -1.00%" in unknown and "may not mean less time" in unknown
    ratio, low, high = data["configs"]["ratios"][0]
    assert low < ratio == pytest.approx(1.188) and ratio < high
    assert sum(row["share"] for row in data["changes"]["designs"][0]["rows"]) == pytest.approx(
        0.188, abs=1e-5
    )


def test_where_every_launch_is_simulated_each_kernel_gets_its_own_results(plan):
    loaded = Plan.load(plan)
    samples = tuple(
        loaded.samples[0].model_copy(update={"launch": launch, "cluster": cluster, "weight": 1})
        for launch, cluster in enumerate(loaded.clusters, 1)
    )
    loaded.model_copy(update={"samples": samples}).save(plan)
    write_results(plan)
    # Launch 40 is `scale<float>`, which shares its cluster with another kernel.
    for name, last in (("results.csv", 100), ("results.last.csv", 900)):
        rows = {launch: {"cycles": last if launch == 40 else 100} for launch in range(1, 41)}
        Results.from_rows(rows).save(plan / name)
    data = page_data(write_report(plan))
    changed = [(row["label"], row["added"]) for row in data["changes"]["designs"][0]["rows"] if row["added"]]
    assert changed == [("scale<float>", 800)]
    assert all(kernel["estimate"] == 100 * kernel["launches"] for kernel in data["kernels"])


def test_the_page_counts_primers_and_says_which_milestones_are_of_a_shortened_sample(plan):
    record = json.loads((plan / "results.json").read_text())
    record |= {"shrunk_cycles": {1: 50}, "primer_cycles": {2: 70}}
    (plan / "results.json").write_text(json.dumps(record))
    data = page_data(write_report(plan))
    assert "primers took 70; 1 of 8 samples shortened" in dict(data["provenance"])["Simulated"]
    assert [one["launch"] for one in data["stalls"][0]["samples"] if one["isShortened"]] == [1]
