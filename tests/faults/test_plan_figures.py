"""Sequences of commands that used to print wrong figures, or to refuse sound work."""

import json
import sys

import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.timings import preset_options
from tests.cli.program import refusal, run
from tests.faults.plan_sequences import CYCLES, EXACT, LAUNCHES, ROUNDS, TOTAL, write
from tests.report.pages import page_data
from tests.simulation.stand_in import PRIMER_CYCLES
from tests.simulation.workloads import CONFIG, stand_in_cycles, write_script

HALF_L2 = "-gpgpu_cache:dl2 S:64:128:8,L:B:m:L:P,A:192:4,32:0,32"


def page(home):
    run("report", home.plan)
    return page_data(home.plan / "report.html")


def like(launch):
    return [other for other in LAUNCHES if other % 3 == launch % 3]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (("--launch-latency", 5000), "launch latency (0 cycles against 5,000 cycles)"),
        (("--gpu", "ampere"), "GPU (turing against ampere)"),
        (("--no-prime",), "priming (on against off)"),
        (None, "simulator (builtin against accel-sim)"),
    ],
)
def test_an_old_sweep_is_never_divided_by_a_new_baseline(home, change, difference):
    home.sample()
    home.simulate("--sweep", f"half={home.config('half', HALF_L2)}")
    home.simulate(*change) if change else home.accel_sim()
    sweep, data = home.plan / "results.half.csv", page(home)
    assert data["configs"] is None
    assert any("results.half.csv is left out" in text and difference in text for text in data["caveats"])
    assert difference in refusal("compare", home.plan, sweep, "-o", home.path / "both.html")
    assert home.estimate("--results", sweep)["gpu"] == "turing + half.config"


def test_sweeps_of_separate_runs_stand_together_while_their_baseline_does(home):
    home.sample()
    home.accel_sim("--sweep", f"more={home.config('more', '-gpgpu_n_clusters 60')}")
    home.accel_sim("--sweep", f"fewer={home.config('fewer', '-gpgpu_n_clusters 10')}")
    assert page(home)["configs"]["workload"] == [TOTAL, 3 * TOTAL, TOTAL / 2]


def test_a_preset_and_its_stock_config_are_the_same_gpu_unless_the_latency_is_asked_for(home):
    options = preset_options(PRESETS["turing"]) | {"gpgpu_kernel_launch_latency": "5000"}
    stock = home.config("stock", *(f"-{option} {value}" for option, value in options.items()))
    slow = home.config("slow", "-gpgpu_kernel_launch_latency 100")
    home.sample()
    printed = home.simulate(
        "--gpu", "turing", "--sweep", f"same={stock}", "--sweep", f"slow={stock},{slow}", "--json"
    ).json
    same, slower = printed["sweeps"]["same"], printed["sweeps"]["slow"]
    assert same["ratio"] == 1
    assert any("takes the baseline's launch latency of 0" in note for note in printed["notes"])
    assert slower["estimated_cycles"] == printed["estimated_cycles"] + 100 * len(LAUNCHES)
    (warning,) = slower["differences"]
    assert "launch latency (100 cycles against 0 cycles)" in warning and warning in printed["notes"]
    assert (
        home.simulate("--config", stock, "--sweep", "same=turing", "--json").json["sweeps"]["same"]["ratio"]
        == 1
    )


def test_a_gpu_with_a_lower_clock_is_judged_by_time(home):
    home.sample()
    sweep = home.simulate("--sweep", "ampere=ampere", "--json").json["sweeps"]["ampere"]
    time_ratio = sweep["ratio"] * 1365 / 1132
    assert sweep["time_ratio"] == pytest.approx(time_ratio)
    assert f"{time_ratio:.4f}" in home.simulate("--sweep", "ampere=ampere").stdout
    data = page(home)
    baseline, ampere = data["configs"]["workload"]
    assert data["configs"]["measure"] == "time (ns)" and ampere / baseline == pytest.approx(time_ratio, 1e-4)
    assert any("clock (1,132 MHz against 1,365 MHz)" in text for text in data["caveats"])


def test_a_plan_for_another_gpu_does_not_inherit_the_results_or_the_report(home):
    home.run("--gpu", "turing")
    assert "builtin on turing" in run("estimate", home.plan).stdout
    home.sample("--gpu", "ampere")
    assert "earlier results" in refusal("estimate", home.plan)
    assert not (home.plan / "report.html").exists()
    home.simulate("--gpu", "volta")
    assert home.estimate()["gpu"] == "volta"
    assert "for ampere · simulated by builtin on volta" in page(home)["subtitle"]


def test_results_of_other_traces_or_other_samples_are_refused(home):
    home.sample()
    home.accel_sim()
    results, other = home.plan / "results.csv", home.path / "q"
    run("sample", home.traces, "-o", other, "--target-error", 0.0001, "-j", 1)
    assert "another plan of these traces" in refusal("estimate", other, "--results", results)
    run("sample", home.traces / "kernel-1.traceg", "-o", other, "-j", 1)
    assert "from other traces" in refusal("estimate", other, "--results", results)


def test_compare_states_how_two_plans_differ(home):
    home.run()
    other, both = home.path / "q", home.path / "both.html"
    run("run", home.traces, "-o", other, *EXACT, "--gpu", "volta", "--launch-latency", 9)
    notes = run("compare", home.plan, other, "-o", both, "--json").json["notes"]
    assert any("GPU (volta against turing)" in note for note in notes)
    (warning,) = [note for note in notes if "launch latency (9 cycles against 0 cycles)" in note]
    assert warning.startswith("Warning") and warning in page_data(both)["caveats"]


def test_every_total_of_an_unfinished_tracing_says_so(home):
    write(home.traces / "status.txt", "gcl-tracer 1 0123abcd\n")
    notes = home.run("--skip-damaged", "--json").json["notes"]
    for shown in (notes, home.estimate()["notes"], page(home)["caveats"]):
        assert "Tracing did not finish, so totals cover only the 12 recorded launches." in shown


def test_a_simulation_that_fails_leaves_no_figure_and_loses_none(home):
    home.sample()
    home.accel_sim()
    home.stand_in.behave(dict.fromkeys(LAUNCHES, "abort"))
    home.accel_sim("--launch-latency", 7, status=1)
    assert "no sample worked in the last simulation" in refusal("estimate", home.plan)
    assert any("No sample worked" in text for text in page(home)["caveats"])
    (earlier,) = (home.plan / "earlier").iterdir()
    assert run("estimate", earlier, "--json").json["cycles"]["estimate"] == TOTAL


WRAPPERS = {
    "absolute": 'exec "{binary}" "$@"',
    "beside it": 'HERE="$(cd "$(dirname "$0")" && pwd)"\n"$HERE/accel-sim.out" "$@" 2>&1',
    "from the environment": 'nice ${{SIMULATORS:-/nowhere}}/accel-sim.out \\\n  "$@"',
    "on the path": 'accel-sim.out "$@"',
    "interpreted": f'{sys.executable} -IS "${{{{0%/*}}}}/accel-sim.out" "$@"',
    "declared": '# simulator: accel-sim.out\n"$(ls "$SIMULATORS"/accel-*.out)" "$@"',
    "hidden": '"$(ls "$SIMULATORS"/accel-*.out)" "$@"',
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_rebuilding_what_a_script_runs_gives_new_cycles(home, monkeypatch, kind):
    binary = home.stand_in.binary
    monkeypatch.setenv("SIMULATORS", str(binary.parent))
    monkeypatch.setenv("PATH", str(binary.parent), prepend=":")
    script = write_script(binary.with_name("wrap.sh"), f"#!/bin/sh\n{WRAPPERS[kind].format(binary=binary)}\n")

    def simulate():
        printed = home.simulate("--binary", script, "--config", home.stand_in.config, "--json").json
        return printed["estimated_cycles"], printed["cached"]

    home.sample()
    assert [simulate(), simulate()] == [(TOTAL, 0), (TOTAL, 0 if kind == "hidden" else 3)]
    binary.write_text(binary.read_text().replace("* 30 //", "* 60 //"))
    assert simulate() == (2 * TOTAL, 0)


def test_a_kernel_that_aborts_on_one_sweep_takes_nothing_from_the_other_designs(home):
    broken = home.config("broken", f"-abort_on {','.join(map(str, like(1)))}")
    sweeps = ("--sweep", f"broken={broken}", "--sweep", f"more={home.config('more', '-gpgpu_n_clusters 60')}")
    finished = home.run(*home.stand_in.arguments, *sweeps, "--json", status=1)
    assert "the sweep broken failed" in finished.stderr
    assert finished.json["cycles"]["estimate"] == home.estimate()["cycles"]["estimate"] == TOTAL
    simulation = finished.json["simulation"]
    assert (list(simulation["failed_sweeps"]), simulation["sweeps"]["more"]["ratio"]) == (["broken"], 0.5)
    rest = home.estimate("--results", home.plan / "results.broken.csv")
    assert rest["cycles"]["estimate"] == TOTAL - ROUNDS * CYCLES[1] and "uncovered" in rest["notes"][0]
    assert page_data(home.plan / "report.html")["configs"]["labels"] == ["baseline", "more"]


def test_a_sweep_replaces_a_sample_for_itself_alone(home):
    home.sample()
    samples = home.samples()
    picky = home.config("picky", f"-abort_on {samples[0]}", "-gpgpu_n_clusters 60")
    sweep = home.accel_sim("--sweep", f"picky={picky}", "--json").json["sweeps"]["picky"]
    assert home.samples() == samples and sweep["ratio"] == 0.5
    assert "rest on different samples" in sweep["differences"][-1]
    data = page(home)
    assert all(picky == baseline / 2 for baseline, picky in data["configs"]["clusters"])
    assert any("rest on different samples" in text for text in data["caveats"])


def test_a_kernel_that_aborts_on_the_baseline_takes_nothing_from_a_sweep(home):
    home.sample()
    whole = write(home.path / "whole.config", CONFIG)
    home.stand_in.config.write_text(f"{CONFIG}-abort_on {','.join(map(str, like(1)))}\n")
    home.accel_sim("--sweep", f"whole={whole}", status=1)
    assert home.estimate("--results", home.plan / "results.whole.csv")["cycles"]["estimate"] == TOTAL


def test_a_misspelt_option_in_a_sweep_is_blamed_on_its_line_and_costs_the_baseline_nothing(home):
    home.sample()
    sweep = home.config("sweep", "# more SMs", "-gpgpu_n_clusters_typo 60")
    message = home.accel_sim("--sweep", f"more={sweep}", status=2).stderr
    assert f"error: {sweep}:2: Accel-Sim has no option -gpgpu_n_clusters_typo." in message
    assert "The nearest is -gpgpu_n_clusters." in message
    assert home.estimate()["cycles"]["estimate"] == TOTAL


def test_a_misspelt_counter_costs_no_results(home):
    home.sample()
    home.accel_sim("--counter", "gpu_stall_dramful", status=2)
    assert home.estimate()["cycles"]["estimate"] == TOTAL


def test_early_releases_of_accel_sim_return_1_on_success(home):
    home.sample()
    home.stand_in.behave(cycles=CYCLES, status=1)
    assert home.accel_sim("--json").json["estimated_cycles"] == TOTAL
    home.stand_in.behave(cycles=CYCLES, status=2)
    assert "exit status 2" in home.accel_sim("--no-prime", status=1).stderr


@pytest.mark.parametrize("as_first_release", [False, True])
def test_a_plan_made_with_a_one_line_config_simulates_that_gpu_again(home, as_first_release):
    config = home.config("slow", "-gpgpu_l2_rop_latency 600")
    first = home.run("--gpu", "ampere", "--config", config, "--json").json
    if as_first_release:
        document = json.loads((home.plan / "plan.json").read_text())
        del document["hardware"]
        document["gpu"]["name"] = str(config)
        write(home.plan / "plan.json", json.dumps(document))
    again = home.simulate("--json").json
    assert (again["estimated_cycles"], again["cached"]) == (first["cycles"]["estimate"], 3)
    assert home.estimate()["gpu"] == "ampere + slow.config"


def test_the_speedup_counts_every_cycle_that_the_simulator_ran(home):
    home.stand_in.behave()
    finished = home.run(*home.stand_in.arguments, "--json").json
    ran = (home.stand_in.home / "calls").read_text().split()
    primers = sum("primer" in name for name in ran)
    assert primers
    samples = (home.traces / name.replace("sample-", "") for name in ran if "sample" in name)
    spent = primers * PRIMER_CYCLES + sum(map(stand_in_cycles, samples))
    whole = sum(map(stand_in_cycles, home.traces.glob("kernel-*")))
    for printed in (finished, home.estimate()):
        assert (printed["simulated_cycles"], printed["speedup"]) == (spent, pytest.approx(whole / spent))
    assert "primers included" in run("estimate", home.plan).stdout
    card = page_data(home.plan / "report.html")["cards"][1]
    assert float(card["value"].rstrip("×")) == pytest.approx(whole / spent, abs=0.01)

    bare = write(home.path / "bare.csv", (home.plan / "results.csv").read_text())
    unknown = home.estimate("--results", bare)
    assert (unknown["speedup"], unknown["speedup_counts_primers"], unknown["gpu"]) == (ROUNDS, False, None)
