"""Shortening as users meet it. A patched simulator is played by the built-in model of another GPU."""

from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.miniatures.budget import cost_of, error_of_each, least_cost, opening_cost
from gcl_sampler.miniatures.errors import Character
from gcl_sampler.miniatures.shortener import MiniatureShortener
from gcl_sampler.plans.results import Results
from gcl_sampler.simulation.builtin import open_builtin
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.simulation.builtin.simulator import Builtin, run_launch
from gcl_sampler.simulation.simulator import Identity, Job, Outcome
from gcl_sampler.support.errors import SimulationError
from gcl_sampler.traces import Launch
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.proxy import kernels
from tests.real_simulators import ACCEL_SIM, real_binary
from tests.sampling.tables import plan_of, table_of
from tests.traces.synthetic import streaming, write_kernel, write_workload

LATENCY = 2000
SHAPES = {
    "long loops": lambda: kernels.nested(outer=30, inner=50),
    "many waves": lambda: streaming(blocks=500, threads=32, trips=1, work=["FFMA"] * 4),
}


@dataclass(frozen=True)
class Patched:
    """Runs as `actual` does, but has the identity of another GPU."""

    identity: Identity
    actual: Builtin
    most_bytes_refused: int = 0

    def run(self, job):
        if job.trace.stat().st_size <= self.most_bytes_refused:
            raise SimulationError("deadlock")
        model, launch = TimingModel(self.actual.machine, job.l2), Launch.from_file(job.trace)
        counters = run_launch(model, launch, keep_course=True).counters_at(job.stop_after)
        # A course counts its cycles from the first block's start.
        return Outcome(counters | {"cycles": counters["cycles"] + LATENCY * (job.stop_after is not None)})


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    config = tmp_path_factory.mktemp("gpu") / "one-sm.config"
    config.write_text("-gpgpu_n_clusters 1\n-gpgpu_shader_cta 2\n")
    return open_builtin(PRESETS["turing"], [config], LATENCY)


@pytest.fixture(scope="module")
def patched(stock):
    machine = replace(stock.machine, l2_latency=2 * stock.machine.l2_latency, shared_latency=60)
    return Patched(stock.identity, replace(stock, machine=machine))


@pytest.fixture(scope="module", params=SHAPES)
def trace(request, tmp_path_factory):
    return write_kernel(tmp_path_factory.mktemp("trace"), SHAPES[request.param]())


def job_of(trace, directory):
    for name in ("scratch", "output"):
        (directory / name).mkdir(exist_ok=True)
    return Job(1, trace, None, directory / "scratch", directory / "output")


def check_against_whole(simulator, trace, directory, least_speedup):
    whole = simulator.run(job_of(trace, directory)).counters
    short = MiniatureShortener().run(simulator, job_of(trace, directory), 0.05)
    assert short.simulated_cycles - LATENCY < whole["cycles"] / least_speedup
    assert short.margins["cycles"] < 0.1 * whole["cycles"]
    for name in ("cycles", "thread_instructions", "l1_misses", "l2_misses"):
        assert short.counters[name] == pytest.approx(whole[name], abs=short.margins.get(name, 0))
    return whole


def test_miniatures_find_what_the_model_does_not_know_of_a_simulator(stock, patched, trace, tmp_path):
    whole = check_against_whole(patched, trace, tmp_path, least_speedup=4)
    assert whole["cycles"] > 1.15 * stock.run(job_of(trace, tmp_path)).counters["cycles"]


def test_the_built_in_model_fast_forwards(stock, trace, tmp_path):
    check_against_whole(stock, trace, tmp_path, least_speedup=4)


def test_a_simulator_that_is_stopped_before_the_tail_is_compared_at_the_same_point(patched, trace, tmp_path):
    stopping = replace(patched, identity=replace(patched.identity, can_stop=True))
    check_against_whole(stopping, trace, tmp_path, least_speedup=4)


@pytest.mark.parametrize("can_stop", [True, False])
def test_a_launch_that_a_cut_could_hang_is_stopped_early_if_the_simulator_can_be(patched, tmp_path, can_stop):
    trace = write_kernel(tmp_path, streaming(blocks=200, threads=32, trips=1, work=["FFMA", "BAR.ARV"]))
    simulator = replace(patched, identity=replace(patched.identity, can_stop=can_stop))
    whole = simulator.run(job_of(trace, tmp_path)).counters["cycles"]
    outcome = MiniatureShortener().run(simulator, job_of(trace, tmp_path), 0.05)
    assert outcome.counters["cycles"] == pytest.approx(whole, abs=outcome.margins.get("cycles", 0))
    share = (outcome.simulated_cycles - LATENCY) / (whole - LATENCY)
    assert share == pytest.approx(0.5 if can_stop else 1, abs=0.01)


def test_a_launch_that_swings_gets_windows_for_a_loose_error_an_opening_for_a_tight_one_or_neither():
    launch = Character(200_000, swing=0.9)
    assert least_cost(launch, 0.06) < 0.1 * launch.cycles
    assert least_cost(launch, 0.03) == launch.cycles
    assert 0.5 * launch.cycles < opening_cost(launch, 0.03) <= 0.85 * launch.cycles
    assert opening_cost(launch, 0.015) == launch.cycles


def test_swings_in_the_last_quarter_of_a_launch_keep_half_their_error():
    calm, swinging = Character(200_000), Character(200_000, swing=0.9)
    assert calm.total_error(0, 150_000) == pytest.approx(calm.path_error / 4)
    assert swinging.total_error(0, 150_000) == pytest.approx(swinging.path_error / 2, rel=0.02)


def test_a_sample_whose_miniature_fails_is_simulated_whole(patched, trace, tmp_path):
    fragile = replace(patched, most_bytes_refused=trace.stat().st_size - 1)
    outcome = MiniatureShortener().run(fragile, job_of(trace, tmp_path), 0.05)
    assert outcome.counters == patched.run(job_of(trace, tmp_path)).counters
    assert outcome.shrunk_cycles is None and "deadlock" in outcome.notices[-1]


def test_a_longer_launch_costs_a_smaller_share_and_a_short_one_stays_whole():
    cycles = np.array([5e3, 1e5, 1e6, 1e8])
    shares = cost_of(cycles, 0.05) / cycles
    assert shares[0] == 1 and (np.diff(shares) < 0).all()
    assert (cost_of(cycles, 0.01) >= cost_of(cycles, 0.05)).all()


def test_samples_share_one_error_and_short_ones_leave_theirs_to_the_long():
    assert error_of_each(np.array([1e6]), np.ones(1), 0.05) == 0.05
    assert error_of_each(np.array([1e6, 1e3]), np.array([1, 1000]), 0.025) == 0.05
    assert error_of_each(np.array([1e6]), np.ones(1), 0) == 0


@pytest.mark.parametrize("simulator", ["builtin", "accel-sim"])
def test_a_loose_target_shortens_long_samples_and_the_interval_holds_the_whole_result(tmp_path, simulator):
    binary = real_binary(ACCEL_SIM) if simulator == "accel-sim" else None
    traces = write_workload(tmp_path / "traces", [kernels.jumping_back(), kernels.nested(outer=12, inner=50)])
    plan = tmp_path / "plan"
    options = {"simulator": simulator, "binary": binary, "launch_latency": LATENCY, "jobs": 1}
    sample(traces, plan, target_error=5, jobs=1)
    simulate(plan, shrink=False, **options)
    whole, short_launch = estimate(plan), Results.load(plan / "results.csv").take([1])["cycles"]

    simulate(plan, **options)
    shortened = estimate(plan)
    assert Results.load(plan / "results.csv").take([1])["cycles"] == short_launch
    assert shortened.speedup > 2 * whole.speedup
    assert any("1 of 2 samples were shrunk" in note for note in shortened.notes)
    for metric in ("cycles", "ipc", "l2_hit_rate"):
        assert shortened[metric].low <= whole[metric].estimate <= shortened[metric].high


def test_a_tight_target_keeps_samples_whole_unless_asked_and_names_a_looser_one(tmp_path):
    traces = write_workload(tmp_path / "traces", [kernels.nested(outer=12, inner=50)])
    sample(traces, tmp_path / "plan", target_error=0.1, jobs=1)
    simulate(tmp_path / "plan", simulator="builtin", jobs=1)
    assert estimate(tmp_path / "plan").speedup == 1
    assert any("--target-error 5" in note for note in estimate(tmp_path / "plan").notes)
    simulate(tmp_path / "plan", simulator="builtin", jobs=1, shrink=True)
    assert estimate(tmp_path / "plan").speedup > 2


def test_a_plan_from_a_profile_is_shortened_only_on_request():
    table = table_of(0, [10, 20])
    plan, profiled = plan_of(table, "exact"), SimpleNamespace(profiled=True)
    allowances = partial(MiniatureShortener().allowances, plan, profiled, PRESETS["turing"])
    assert not allowances(asked=False)
    assert {launch: one.error for launch, one in allowances(asked=True).items()} == {1: 0.05, 2: 0.05}
