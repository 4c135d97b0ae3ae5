"""Runs of every launch in order."""

import json

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.simulation import journal
from gcl_sampler.simulation.process import GrowingFile
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import KINDS, ROUNDS, cycles_of, kernels
from tests.traces import synthetic

ALL = list(range(1, KINDS * ROUNDS + 1))
CYCLES = {launch: 1000 + launch for launch in ALL}


def test_full_simulates_every_launch_in_one_process_and_leaves_the_plan(cli, plan, stand_in):
    before = Plan.load(plan)
    stand_in.behave(cycles=CYCLES)
    printed = json.loads(cli("simulate", plan, *stand_in.arguments, "--full", "--json").stdout)
    assert (stand_in.processes, printed["speedup"], printed["notes"]) == ([ALL], 1, [])
    assert cycles_of(plan / "results.csv") == CYCLES and Plan.load(plan) == before
    total = estimate(plan)["cycles"]
    assert total.low == total.high == sum(CYCLES.values())
    assert simulate(plan, **stand_in.options, full=True).simulated == 0
    with pytest.raises(InputError, match="cannot go with --shrink"):
        simulate(plan, full=True, shrink=True)


def test_full_names_the_launch_that_failed_and_keeps_those_before_it(plan, stand_in):
    stand_in.behave({6: "deadlock"}, CYCLES)
    with pytest.raises(SimulationError, match=r"19 of 24 launches have no result. Launch 6: .*deadlock"):
        simulate(plan, **stand_in.options, full=True)
    assert list(cycles_of(plan / "results.csv")) == ALL[:5]


def test_a_plan_that_would_save_nothing_runs_in_order_and_says_so_and_what_it_repaired(stand_in, tmp_path):
    traces = synthetic.write_workload(tmp_path / "traces", kernels(1), synthetic.Form(layout="trace"))
    sample(traces, tmp_path / "plan", jobs=1)
    simulation = simulate(tmp_path / "plan", **stand_in.options)
    assert (stand_in.processes, simulation.baseline.speedup) == ([[1, 2, 3]], 1)
    in_order, repaired = estimate(tmp_path / "plan").notes
    assert "every launch was simulated in order" in in_order and "3 of 3 traces were repaired" in repaired


@pytest.mark.parametrize(("least_seconds", "run_again"), [(0, ALL[5:]), (600, ALL)])
def test_a_long_full_run_goes_on_where_it_stopped_and_a_short_one_starts_again(
    plan, stand_in, monkeypatch, least_seconds, run_again
):
    monkeypatch.setattr(journal, "MIN_RESUMED_SECONDS", least_seconds)
    options = stand_in.options | {"full": True, "launch_latency": 50}
    stand_in.behave({6: "abort"}, CYCLES)
    with pytest.raises(SimulationError):
        simulate(plan, **options)
    for expected in (run_again, []):
        stand_in.behave(cycles=CYCLES)
        simulate(plan, **options)
        assert stand_in.simulated == expected
        assert cycles_of(plan / "results.csv") == {launch: 50 + CYCLES[launch] for launch in ALL}
        assert any("was interrupted" in note for note in estimate(plan).notes) == (run_again != ALL)


def test_only_the_whole_lines_of_a_growing_file_are_read_and_each_once(tmp_path):
    growing = GrowingFile(tmp_path / "log")
    assert growing.new_lines() == []
    for text, lines in (("one\ntw", ["one"]), ("one\ntwo\n", ["two"])):
        (tmp_path / "log").write_text(text)
        assert growing.new_lines() == lines
