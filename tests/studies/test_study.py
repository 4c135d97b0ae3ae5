"""Whole studies, on a stand-in for Accel-Sim whose true results are known, and on the built-in model."""

import csv
import sys

import pytest

import gcl_sampler
from gcl_sampler.studies.result import StudyResult
from tests.cli.program import refusal, run
from tests.simulation.workloads import CONFIG, stand_in_cycles, write_script

STUDY = """
binary: sim/accel-sim.out
configs: [sim/gpgpusim.config]
jobs: 1
workloads: {three: traces/three, two: traces/two}
designs:
  stock:
  half: half.config
"""


def rows_of(out):
    with (out / "study.csv").open() as file:
        rows = list(csv.reader(file))
    assert rows[0] == "workload design metric estimate low high ratio ratio_low ratio_high".split()  # noqa: SIM905
    return {tuple(row[:3]): [float(cell) if cell else None for cell in row[3:]] for row in rows[1:]}


def test_a_study_gives_cycles_time_and_verdicts_and_then_runs_only_what_is_new(write, home, stand_in):
    (home / "slow.config").write_text("-gpgpu_clock_domains 800:800:800:3000\n")
    out = home / "out"
    first = gcl_sampler.study(write(STUDY), out)
    samples, rows = sum(workload.sample_count for workload in first.workloads), rows_of(out)
    true_cycles = sum(map(stand_in_cycles, (home / "traces/three").glob("*.traceg")))
    assert rows["three", "stock", "cycles"][0] == pytest.approx(true_cycles, rel=0.01)
    assert rows["three", "stock", "time_seconds"][0] == pytest.approx(true_cycles / 1e9, rel=0.01)
    *_, ratio, low, high = rows["two", "half", "cycles"]
    assert low <= ratio == pytest.approx(2) and ratio <= high
    assert (first.winner, first.designs[1].verdict) == ("stock", "slower")
    assert StudyResult.load(out) == first

    stand_in.behave()
    printed = run("study", write(STUDY + "  again:\n  slow: slow.config"), "-o", out).stdout
    rows = rows_of(out)
    assert StudyResult.load(out).cost.simulated_jobs <= samples and stand_in.simulated
    assert {tuple(figures[3:]) for key, figures in rows.items() if key[1] == "again"} == {(1, 1, 1)}
    assert rows["two", "slow", "cycles"][3:] == [1, 1, 1]
    assert rows["two", "slow", "time_seconds"][3:] == pytest.approx([1.25] * 3)
    assert "again: no change" in printed and "slow: a real slowdown: time +25.00%" in printed

    stand_in.behave()
    table = (out / "study.csv").read_bytes()
    run("study", home / "study.yaml", "-o", out)
    assert stand_in.simulated == [] and (out / "study.csv").read_bytes() == table


def test_a_patched_simulator_is_a_design_and_the_kernel_that_it_speeds_up_is_named(write, home, stand_in):
    source = stand_in.binary.read_text().replace(
        "        cycles += int(", "        cycles //= 2 if kernel == 'long' else 1\n        cycles += int("
    )
    write_script(home / "sim/patched.out", source)
    text = STUDY.replace("half: half.config", "mine: {binary: sim/patched.out}")
    result = gcl_sampler.study(write(text), home / "out")
    short, long, wide = (stand_in_cycles(home / f"traces/three/kernel-{n}.traceg") for n in (1, 2, 3))
    saved = [long / 2 / (short + long + wide), long / 2 / (short + long)]
    first, *others = result["three", "mine"].kernels
    assert (first.label, first.change_share) == ("long", pytest.approx(-saved[0], rel=0.01))
    assert [kernel.change_share for kernel in others] == [0, 0]
    mean = result.designs[1].means["time_seconds"]
    assert mean.low <= ((1 - saved[0]) * (1 - saved[1])) ** 0.5 + 1e-9 <= mean.high + 2e-9
    assert result.winner == "mine" and "a real speedup" in result.headline


def test_a_design_that_fails_leaves_the_others_whole_and_has_no_mean(write, home, stand_in):
    (home / "broken.config").write_text(f"-abort_on {','.join(map(str, range(18, 25)))},3,6,9,12,15\n")
    text = STUDY.replace(", two: traces/two", "") + "  broken: broken.config"
    output = run("study", write(text), "-o", home / "out", status=1)
    assert "broken on three failed" in output.stderr
    assert {design for _, design, _ in rows_of(home / "out")} == {"stock", "half"}
    assert StudyResult.load(home / "out").designs[2].means == {}


def test_names_stay_text_in_tables_and_never_become_paths(write, home):
    text = """
    workloads: {"../a, b": traces/two}
    designs: {"=1+1": turing, "../../x": half.config}
    counters: [loads per instruction: l1_accesses / warp_instructions]
    """
    result = gcl_sampler.study(write(text), home / "deep/out", jobs=1)
    assert [path.name for path in (home / "deep").iterdir()] == ["out"]
    rows = rows_of(home / "deep/out")
    assert {key[:2] for key in rows} == {("../a, b", "'=1+1"), ("../a, b", "../../x")}
    accesses, instructions, ratio = (
        rows["../a, b", "../../x", metric]
        for metric in ("l1_accesses", "warp_instructions", "loads per instruction")
    )
    assert ratio[1] <= ratio[0] == pytest.approx(accesses[0] / instructions[0]) and ratio[0] <= ratio[2]
    pair = result["../a, b", "../../x"]
    stalls = sum(kernel.stalls["operand"] for kernel in pair.kernels)
    assert stalls == pytest.approx(pair.metrics["stall_operand"].estimate)


def test_options_on_the_command_line_replace_the_files(write, home, stand_in):
    text = STUDY.replace("three: traces/three, ", "") + "launch_latency: 1000\nmethod: exact"
    result = run("study", write(text), "-o", home / "out", "--launch-latency", 0, "--full", "--json").json
    true_cycles = sum(map(stand_in_cycles, (home / "traces/two").glob("*.traceg")))
    assert rows_of(home / "out")["two", "half", "cycles"] == [2 * true_cycles] * 3 + [2] * 3
    assert result["cost"]["share"] == 1


@pytest.mark.parametrize("name", ["study.csv", "study.json", "stats.csv", "workloads"])
def test_a_file_of_the_users_is_not_replaced(write, home, stand_in, name):
    (home / name).write_text("-" * 100 + ",\nAccel-Sim-build,\n")
    assert name in refusal("study", write(STUDY), "-o", home)
    assert stand_in.simulated == [] and "Accel-Sim-build" in (home / name).read_text()


def test_a_study_is_one_mlflow_run_however_often_it_is_repeated(write, home, stand_in, monkeypatch):
    monkeypatch.delitem(sys.modules, "mlflow")
    uri = f"sqlite:///{home}/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    client = pytest.importorskip("mlflow").MlflowClient
    for _ in range(2):
        gcl_sampler.study(write(STUDY.replace("three: traces/three, ", "")), home / "out")
    (logged,) = client(uri).search_runs([client(uri).get_experiment_by_name("studies").experiment_id])
    assert logged.data.metrics["ratio/half"] == pytest.approx(2)
    assert "study.csv" in [file.path for file in client(uri).list_artifacts(logged.info.run_id)]


def test_a_config_that_sets_every_size_changes_the_named_gpu_and_a_whole_one_says_that_it_replaces_it(
    write, home
):
    sizes = "".join(CONFIG.splitlines(keepends=True)[:5])
    (home / "sizes.config").write_text(sizes)
    (home / "whole.config").write_text(CONFIG)
    text = """
    workloads: traces/two
    designs: {stock: ampere, resized: sizes.config, other: {gpu: ampere, configs: whole.config}}
    """
    result = gcl_sampler.study(write(text), home / "out", jobs=1)
    assert result.designs[1].setup.startswith("builtin on ampere + sizes.config,")
    assert result.designs[1].clock_mhz == result.baseline.clock_mhz
    assert "Note: whole.config describes a whole GPU, which takes the place of ampere." in result.notes
