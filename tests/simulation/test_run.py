import json
import random

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.run import run
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import CONFIG, kernels
from tests.traces import synthetic

LAUNCHES = 24


def test_run_needs_no_set_up_and_says_that_its_model_approximates(cli, traces, fresh, tmp_path):
    printed = json.loads(cli("run", traces, "-o", tmp_path / "plan", "--jobs", 1, "--json").stdout)
    assert printed["cycles"]["low"] <= printed["cycles"]["estimate"] <= printed["cycles"]["high"]
    executed = sum(kernel.warp_instructions for kernel in kernels())
    assert printed["warp_instructions"]["estimate"] == pytest.approx(executed, rel=0.05)
    assert "approximation" in printed["notes"][0]
    assert "approximation" in (tmp_path / "plan" / "report.html").read_text()


@pytest.fixture
def alike(tmp_path):
    return synthetic.write_workload(tmp_path / "traces", kernels(1)[:1] * LAUNCHES)


def test_results_that_disagree_bring_more_samples_but_never_the_cost_of_a_full_run(
    alike, stand_in, tmp_path, capsys
):
    draw = random.Random(1)
    cycles = {launch: draw.randint(800, 1200) for launch in range(1, LAUNCHES + 1)}
    stand_in.behave(cycles=cycles)
    # No plan short of every launch could meet this target, and with their primers those would cost more.
    finished = run(alike, tmp_path / "plan", target_error=0.25, **stand_in.options)
    full_cycles = sum(cycles.values())
    first, last = sample(alike, target_error=0.25).launches, Plan.load(tmp_path / "plan").launches
    assert len(first) < LAUNCHES / 2 < len(last) < LAUNCHES
    assert set(first) < set(last)
    assert sorted(stand_in.simulated) == last
    assert finished.estimates.simulated_cycles < full_cycles
    assert finished.estimates["cycles"].estimate == pytest.approx(full_cycles, rel=0.03)
    assert "misses the target" in capsys.readouterr().err
    assert simulate(tmp_path / "plan", **stand_in.options).simulated == 0


def test_a_method_without_intervals_is_simulated_once(alike, stand_in, tmp_path):
    finished = run(alike, tmp_path / "plan", method="exact", **stand_in.options)
    assert len(stand_in.simulated) == 1 and finished.estimates["cycles"].low is None


def test_the_plan_is_made_for_the_gpu_that_the_configs_describe(alike, stand_in, tmp_path):
    stand_in.config.write_text(CONFIG.replace("clusters 30", "clusters 6"))
    assert run(alike, tmp_path / "plan", method="exact", **stand_in.options).simulation.plan.gpu.sm_count == 6


def test_a_bad_simulator_is_found_before_any_analysis(traces, tmp_path):
    with pytest.raises(InputError, match="is not an executable"):
        run(traces, tmp_path / "plan", binary=tmp_path / "missing")
    assert not (tmp_path / "plan").exists()
