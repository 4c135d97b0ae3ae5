"""Samples that fail, and runs that are stopped."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.support.errors import SimulationError
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import KINDS, ROUNDS, cycles_of, kernels, stand_in_cycles
from tests.traces import synthetic

ALL = range(1, KINDS * ROUNDS + 1)
FLAT = dict.fromkeys(ALL, 100)


def like(launch):
    return [other for other in ALL if other % KINDS == launch % KINDS]


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("abort", "Assertion `active.any()' failed"),
        ("deadlock", "deadlock detected"),
        ("max-cycles", "maximum cycles"),
        ("exit 0 without a word", "ended early (exit status 0)"),
        ("hang", "timed out after 2 s"),
    ],
)
def test_another_launch_of_its_cluster_replaces_a_failed_sample(plan, stand_in, capsys, how, cause):
    failing, *others = Plan.load(plan).launches
    stand_in.behave({failing: how}, FLAT)
    simulate(plan, **stand_in.options, timeout=2 if how == "hang" else None)

    (substitute,) = set(Plan.load(plan).launches) - set(others)
    assert substitute != failing and substitute in like(failing)
    assert estimate(plan)["cycles"].estimate == 100 * len(ALL)
    assert cause in capsys.readouterr().err
    assert cause in (plan / "logs" / str(failing) / "failure.txt").read_text()
    assert f"kernel-sample-{substitute}.traceg" in (plan / "kernelslist.g").read_text()


def test_a_cluster_in_which_nothing_works_is_reported_and_can_be_tried_again(cli, plan, stand_in):
    samples = Plan.load(plan).samples
    share = samples[0].predicted_cycles / sum(sample.predicted_cycles for sample in samples)
    stand_in.behave(dict.fromkeys(like(samples[0].launch), "abort"), FLAT)
    assert (
        f"{share:.1%} of the workload is left uncovered"
        in cli("simulate", plan, *stand_in.arguments, status=1).stderr
    )
    assert len(stand_in.simulated) == KINDS + 3
    rest = estimate(plan)
    assert rest["cycles"].estimate == 100 * (len(ALL) - ROUNDS)
    assert "uncovered, and left out" in rest.notes[0]

    stand_in.behave(cycles=FLAT)
    assert simulate(plan, **stand_in.options).simulated == 1
    assert (estimate(plan)["cycles"].estimate, estimate(plan).notes) == (100 * len(ALL), ())


def test_if_nothing_works_the_plan_stays_and_no_results_appear(plan, stand_in):
    before = Plan.load(plan)
    stand_in.behave(dict.fromkeys(ALL, "abort"))
    with pytest.raises(SimulationError, match=r"100\.0% of the workload"):
        simulate(plan, **stand_in.options)
    assert Plan.load(plan) == before and not (plan / "results.csv").exists()


def test_a_clusters_other_samples_take_over_when_no_substitute_is_left(stand_in, tmp_path):
    traces = synthetic.write_workload(tmp_path / "traces", kernels(1)[:1] * 4)
    whole = sample(traces, tmp_path / "plan", target_error=0.001)
    assert whole.launches == [1, 2, 3, 4]
    stand_in.behave({3: "abort"})
    simulation = simulate(tmp_path / "plan", **stand_in.options)
    assert simulation.plan.launches == [1, 2, 4]
    assert simulation.baseline.cycles == pytest.approx(
        4 * stand_in_cycles(traces / "kernel-1.traceg"), rel=0.01
    )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_run_leaves_no_simulator_and_a_rerun_does_only_the_rest(plan, stand_in, tmp_path, stop):
    last = min(Plan.load(plan).samples, key=lambda sample: sample.predicted_cycles).launch
    stand_in.behave({last: "hang"})
    command = [sys.executable, "-m", "gcl_sampler", "simulate", plan, *map(str, stand_in.arguments)]
    # A test run in the background would pass on its indifference to Ctrl-C.
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **interruptible) as process:
        hanging = stand_in.home / "hanging"
        wait_for(lambda: hanging.exists() and hanging.read_text())
        wait_for(lambda: len(list(tmp_path.glob("cache/gcl-sampler/results/[!.]*"))) == KINDS - 1)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    wait_for(lambda: not is_running(hanging.read_text()))
    assert not (plan / "results.csv").exists()

    stand_in.behave()
    simulate(plan, **stand_in.options)
    assert stand_in.simulated == [last]
    assert len(cycles_of(plan / "results.csv")) == KINDS
    assert not list(plan.glob(".*"))
