"""Hardware profiles through the commands: compared, as truth, as results, and as the rivals' times."""

import csv
import shutil

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.profiles.names import demangle
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.compare import compare
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import sample
from tests.cli.program import run
from tests.report.pages import page_data
from tests.report.workloads import program

LAUNCHES = [launch.header for launch in program()]
EXTRA = ["never_traced", 1, 32]


def rows_of(numbers=range(1, 41)):
    headers = (LAUNCHES[number - 1] for number in numbers)
    return [[demangle(header.name), header.grid[0], header.block[0]] for header in headers]


def nanoseconds(row):
    return 1000 + 10 * row[1] * row[2]


TOTAL_NS = sum(map(nanoseconds, rows_of()))


def write_profile(path, rows, tool="nsys"):
    """Times follow a launch's size, and the clock is 2 GHz."""
    if tool == "nsys":
        header = ["Duration (ns)", "CorrId", "GrdX", "GrdY", "GrdZ", "BlkX", "BlkY", "BlkZ", "Name"]
        lines = [[nanoseconds(row), 7 * n, row[1], 1, 1, row[2], 1, 1, row[0]] for n, row in enumerate(rows)]
    else:
        header = [
            "ID",
            "Kernel Name",
            "Grid Size",
            "Block Size",
            "gpu__time_duration.sum",
            "gpc__cycles_elapsed.avg",
        ]
        lines = [["", "", "", "", "ns", "cycle"]]
        lines += [
            [n, row[0], f"({row[1]}, 1, 1)", f"({row[2]}, 1, 1)", nanoseconds(row), 2 * nanoseconds(row)]
            for n, row in enumerate(rows)
        ]
    with path.open("w") as file:
        csv.writer(file).writerows([header, *lines])
    return path


def test_a_profile_with_a_launch_too_many_gives_estimate_its_results(simulated, tmp_path):
    profile = write_profile(tmp_path / "ncu.csv", [EXTRA, *rows_of()], "ncu")
    finished = run("estimate", simulated, "--results", profile, "--json")
    estimates = finished.json
    assert estimates["cycles"]["estimate"] == pytest.approx(2 * TOTAL_NS, rel=0.001)
    assert estimates["time_ns"]["estimate"] == pytest.approx(TOTAL_NS, rel=0.001)
    assert f"1 only in the profile ({1320 / (TOTAL_NS + 1320):.1%} of its time)" in finished.stderr


def test_a_profile_of_just_the_samples_is_enough_and_times_are_not_called_cycles(simulated, tmp_path):
    profile = write_profile(tmp_path / "nsys.csv", rows_of(Plan.load(simulated).launches))
    metrics = estimate(simulated, profile).metrics
    assert list(metrics) == ["time_ns"]
    assert metrics["time_ns"].estimate == pytest.approx(TOTAL_NS, rel=0.001)


def test_a_profile_that_lacks_a_sample_is_refused(simulated, tmp_path):
    with pytest.raises(InputError, match="for launch 1"):
        estimate(simulated, write_profile(tmp_path / "nsys.csv", rows_of(range(2, 41))))


def test_a_profile_that_missed_launches_is_the_truth_for_the_rest(traces, tmp_path):
    profile = write_profile(tmp_path / "nsys.csv", rows_of(range(1, 38)))
    options = ["--method", "exact", "--method", "stem-root", "--seeds", 2, "-o", tmp_path, "-j", 1, "--json"]
    finished = run("evaluate", traces, "--truth", profile, *options)
    assert "37 of 40 launches matched; 3 only in the traces" in finished.stderr
    assert [one["error_percent"] for one in finished.json["methods"]] == pytest.approx([0, 0], abs=1e-6)


def test_a_rival_chooses_by_the_times_in_a_profile(traces, tmp_path):
    profile = write_profile(tmp_path / "nsys.csv", rows_of())
    run("sample", traces, "-o", tmp_path / "plan", "--method", "stem-root", "--profile", profile, "-j", 1)
    samples = Plan.load(tmp_path / "plan").samples
    assert len(samples) == 8  # each name's times are all alike
    assert sum(one.weight * nanoseconds(*rows_of([one.launch])) for one in samples) == pytest.approx(TOTAL_NS)


def test_the_report_never_sets_times_against_cycles(simulated, tmp_path):
    profile, page = write_profile(tmp_path / "nsys.csv", rows_of()), tmp_path / "page.html"
    mixed = page_data(write_report(simulated, page, truth=profile, seeds=0))
    assert "Error" not in [card["label"] for card in mixed["cards"]]
    timed = page_data(write_report(simulated, page, results=profile, truth=profile, seeds=0))
    assert [card["label"] for card in timed["cards"]] == ["Estimated time", "Speedup", "Samples", "Error"]
    assert timed["estimates"][0]["truth"] == TOTAL_NS


def test_compare_sets_simulated_results_beside_hardware(simulated, truth, tmp_path):
    profile = write_profile(tmp_path / "hardware.csv", rows_of(), "ncu")
    variants = [profile, simulated, simulated / "results.slow-l2.csv"]
    document = run("compare", *variants, "-o", tmp_path / "comparison.html", "--json").json
    assert [(one["label"], one["launches"]) for one in document["profiles"]] == [
        ("hardware", 40),
        ("plan", 40),
        ("slow-l2", 40),
    ]
    kernels = {kernel["name"]: kernel["values"] for kernel in document["kernels"]}
    with truth.open() as file:
        true_cycles = float(next(csv.DictReader(file))["cycles"])
    hardware, baseline, slow = kernels["pointer_chase"]["cycles"]
    assert (hardware, baseline) == (2 * (1000 + 10 * 4 * 64), pytest.approx(true_cycles, rel=0.01))
    assert slow > baseline
    assert kernels["pointer_chase"]["time_ns"][1] == pytest.approx(baseline / 1.365)  # an RTX 2060's clock
    assert kernels["pointer_chase"]["l2_hit_rate"][:2] == [None, 0]
    assert any("built-in timing model" in note for note in document["notes"])
    assert (tmp_path / "comparison.html").exists()


def test_a_kernels_counts_follow_its_own_traces_even_where_one_cluster_holds_all(traces, truth, tmp_path):
    sample(traces, tmp_path, method="random", jobs=1)
    kernels = compare([shutil.copy(truth, tmp_path)]).to_json()["kernels"]
    counts = {kernel["name"]: kernel["values"]["warp_instructions"][0] for kernel in kernels}
    assert counts["multiply_add"] / counts["pointer_chase"] == pytest.approx((4 * 2 * 32 * 65) / (4 * 2 * 49))


def test_compare_prints_the_real_exports_totals(shared, tmp_path):
    exports = sorted((shared / "profiles").glob("*.sqlite"))
    lines = run("compare", *exports, "-o", tmp_path / "page.html").stdout.splitlines()
    assert [line.split()[-2:] for line in lines[1:3]] == [["9,359", "15,528,020"], ["9,054", "15,013,541"]]


def test_compare_refuses_to_write_over_a_profile_or_to_read_a_directory_as_one(tmp_path):
    profile = write_profile(tmp_path / "nsys.csv", rows_of())
    with pytest.raises(InputError, match="is also an input"):
        compare([profile], profile)
    with pytest.raises(InputError, match="without a plan"):
        compare([tmp_path])
