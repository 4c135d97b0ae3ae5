import pickle

import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.simulation.builtin import open_builtin, run_workload
from gcl_sampler.simulation.builtin.milestones import FILE_NAME, Milestones
from gcl_sampler.simulation.simulator import Job
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.traces import Launch, open_workload, summarise, write_trace
from tests.simulation.builtin.kernels import latency_bound

TURING = PRESETS["turing"]
SECTORS = 4 * 2 * 24 * 4  # blocks, warps, loads, sectors a load


@pytest.fixture
def trace(tmp_path):
    launch = latency_bound()
    write_trace(tmp_path / "kernel-1.traceg", launch.header, [launch.records])
    return tmp_path / "kernel-1.traceg"


def job(trace, primer=None, **options):
    l2 = primer and summarise(Launch.from_file(primer)).footprint
    return Job(7, trace, l2, trace.parent, trace.parent, **options)


def test_a_primer_warms_l2_and_is_not_counted_and_no_job_warms_the_next(trace):
    simulator = pickle.loads(pickle.dumps(open_builtin(TURING)))
    primed, cold = (simulator.run(job(trace, primer)).counters for primer in (trace, None))
    assert (primed["l2_accesses"], primed["l2_misses"]) == (SECTORS, 0)
    assert (cold["l2_accesses"], cold["l2_misses"]) == (SECTORS, SECTORS)


def test_milestones_are_written_only_on_request(trace):
    open_builtin(TURING).run(job(trace))
    assert not (trace.parent / FILE_NAME).exists()
    outcome = open_builtin(TURING, milestones=True).run(job(trace, primer=trace))
    milestones = Milestones.load(trace.parent / FILE_NAME)
    assert (milestones.launch, milestones.cycles) == (7, outcome.counters["cycles"])


def test_the_identity_says_that_it_approximates_and_tells_settings_apart():
    simulators = [
        open_builtin(TURING),
        open_builtin(TURING, milestones=True),
        open_builtin(TURING, launch_latency=5000),
        open_builtin(PRESETS["ampere"]),
    ]
    assert len({simulator.identity.digest for simulator in [*simulators, open_builtin(TURING)]}) == 4
    assert "fast approximation of Accel-Sim" in simulators[0].identity.approximation
    assert "% a launch on average" in simulators[0].identity.approximation


def test_a_generation_without_timing_says_whose_it_borrows(trace):
    assert "uses volta's" in open_builtin(PRESETS["hopper"]).run(job(trace)).notices[0]


def test_a_change_to_an_option_that_is_not_modelled_is_pointed_out(trace):
    change = trace.with_name("change.config")
    change.write_text("-gpgpu_l1_latency 20\n-gpgpu_inst_fetch_throughput 16\n")
    notices = open_builtin(TURING, [change]).run(job(trace)).notices
    assert notices == ("the built-in model ignores -gpgpu_inst_fetch_throughput.",)


def test_a_job_past_its_time_fails(trace):
    with pytest.raises(SimulationError, match="timed out"):
        open_builtin(TURING).run(job(trace, timeout_s=0))


def test_a_trace_cut_short_is_reported_and_gives_no_result(trace):
    trace.write_bytes(trace.read_bytes()[:-300])
    with pytest.raises(InputError, match=r"kernel-1\.traceg"):
        open_builtin(TURING).run(job(trace))


def test_a_whole_workload_keeps_its_l2(trace):
    (trace.parent / "kernelslist.g").write_text("kernel-1.traceg\n" * 2)
    results = run_workload(open_workload(trace.parent), open_builtin(TURING).machine)
    assert [(number, counters["dram_reads"]) for number, counters in results] == [(1, SECTORS), (2, 0)]
