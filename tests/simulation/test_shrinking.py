"""Scaling back. The shortening itself is tested with the proxies."""

import pytest

from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.simulation.shrinking import Shortened
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import cycles_of, stand_in_cycles
from tests.traces import synthetic

TRIPS = 10
LATENCY = 5000


def written(directory, trips):
    return synthetic.write_kernel(directory, synthetic.streaming(trips=trips), kernel_id=trips)


def one_trip(trace, directory, gpu):
    return Shortened(written(directory, 1), TRIPS, relative_error=0.05, warm=Footprint.from_bytes(b""))


def left_alone(trace, directory, gpu):
    return None


@pytest.fixture
def shrunk(stand_in, tmp_path, monkeypatch):
    """Simulate a one-launch workload through a given shortening."""
    traces = synthetic.write_workload(tmp_path / "traces", [synthetic.streaming(trips=TRIPS)])
    sample(traces, tmp_path / "plan")

    def run(shorten):
        monkeypatch.setattr("gcl_sampler.proxy.shorten_sample", shorten)
        simulate(tmp_path / "plan", **stand_in.options, launch_latency=LATENCY, shrink=True)
        return cycles_of(tmp_path / "plan" / "results.csv")[1], estimate(tmp_path / "plan")

    return run


def test_a_result_is_scaled_back_but_for_the_launch_latency_and_its_interval_widens(shrunk, tmp_path):
    short = stand_in_cycles(written(tmp_path, 1))
    cycles, estimates = shrunk(one_trip)
    assert cycles == TRIPS * short + LATENCY
    assert estimates["cycles"].relative_half_width == pytest.approx(0.05)
    assert estimates.speedup == pytest.approx(cycles / (short + LATENCY))


def test_a_sample_that_is_left_alone_runs_whole_and_the_user_is_told(shrunk, tmp_path):
    cycles, estimates = shrunk(left_alone)
    assert cycles == stand_in_cycles(written(tmp_path, TRIPS)) + LATENCY
    assert estimates["cycles"].relative_half_width == 0
    assert "left alone" in estimates.notes[0]
