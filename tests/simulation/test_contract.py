"""What every simulator owes the runner. Recorded output stands in for those that may not be installed."""

import lzma
import pickle
from dataclasses import replace

import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.simulation.designs import open_design
from gcl_sampler.simulation.hardware import hardware_of
from gcl_sampler.simulation.registry import BINARY_VARIABLES, SIMULATORS
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.simulation.simulator import Job
from gcl_sampler.support.errors import SimulationError
from gcl_sampler.traces import Launch, summarise
from tests.real_simulators import real_binary
from tests.simulation.workloads import CONFIG, RECORDED, contract_kernel, write_script
from tests.traces import synthetic

READ_SECTORS = 2 * 64 * 3 * 4 // 32
HYFISS_CONFIG = """\
-gpgpu_num_clusters 80
-gpgpu_num_sms_per_cluster 1
-gpgpu_num_memory_controllers 32
-gpgpu_num_sub_partition_per_memory_channel 2
-gpgpu_l2d_size_per_sub_partition 96
-gpgpu_max_threads_per_sm 2048
"""
REPLAYS = {
    "accel-sim": 'grep -q primer "$2" && cat "${0%/*}/primed.log" || cat "${0%/*}/cold.log"',
    "hyfiss": 'mkdir outputs && cp "${0%/*}/hyfiss-report.txt" outputs/kernel-0-rank-0.temp.txt',
}


def make_job(home, primed):
    trace = synthetic.write_kernel(home, contract_kernel())
    touched = summarise(Launch.from_file(trace)).footprint
    for name in ("scratch", "output"):
        (home / name).mkdir()
    return Job(1, trace, touched if primed else None, home / "scratch", home / "output")


def open_real(name, binary=None, launch_latency=0, **options):
    settings = SimulationSettings(simulator=name, binary=binary, launch_latency=launch_latency, **options)
    return open_design(settings, hardware_of(PRESETS["turing"]), RECORDED).simulator


@pytest.fixture(scope="module", params=[*SIMULATORS, "accel-sim replayed", "hyfiss replayed"])
def opener(request, tmp_path_factory):
    name, _, replayed = request.param.partition(" ")
    options = {}
    if replayed:
        home = tmp_path_factory.mktemp("replay")
        for packed in RECORDED.glob("*.xz"):
            (home / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
        (home / "gpu.config").write_text(HYFISS_CONFIG if name == "hyfiss" else CONFIG)
        options = {"binary": write_script(home / "replay", f"#!/bin/sh\n{REPLAYS[name]}\n")}
        options["configs"] = [home / "gpu.config"]
    elif name in BINARY_VARIABLES:
        options = {"binary": real_binary(BINARY_VARIABLES[name])}
    return lambda **changes: open_real(name, **options, **changes)


@pytest.fixture(scope="module")
def cold(opener, tmp_path_factory):
    """The simulator has crossed a process boundary, and the job lies where a shell would stumble."""
    job = make_job(tmp_path_factory.mktemp("job") / "it's a $(dir); `x`", primed=False)
    return job, pickle.loads(pickle.dumps(opener())).run(job).counters


def test_it_counts_the_launchs_own_instructions_and_some_cycles(cold):
    _, counters = cold
    assert counters["warp_instructions"] == contract_kernel().warp_instructions
    assert counters["thread_instructions"] == contract_kernel().thread_instructions
    # Three dependent trips to memory, and no fixed launch latency.
    assert 3 * 30 < counters["cycles"] < 3500


def test_a_cold_launch_misses_l2_and_stalls(cold):
    _, counters = cold
    assert READ_SECTORS <= counters["l2_misses"] <= counters["l2_accesses"]
    assert counters["l1_misses"] <= counters["l1_accesses"]
    assert sum(value for name, value in counters.items() if name.startswith("stall_")) > 0


def test_it_leaves_the_trace_alone_and_keeps_something_to_look_at(cold):
    job, _ = cold
    assert job.trace.read_bytes() == synthetic.trace_bytes(contract_kernel())
    assert any(job.output.iterdir())


def test_a_primer_warms_l2_and_is_not_counted(opener, cold, tmp_path):
    simulator = opener()
    if not simulator.identity.keeps_l2:
        pytest.skip("it starts every launch cold")
    outcome = simulator.run(make_job(tmp_path, primed=True))
    primed = outcome.counters
    assert (primed["dram_reads"], cold[1]["dram_reads"]) == (0, READ_SECTORS)
    assert primed["warp_instructions"] == cold[1]["warp_instructions"]
    assert primed["cycles"] < cold[1]["cycles"]


def test_its_identity_is_steady_and_follows_the_launch_latency(opener):
    first, again, slower = opener().identity, opener().identity, opener(launch_latency=700).identity
    assert first.digest == again.digest != slower.digest
    assert (first.launch_latency, slower.launch_latency) == (0, 700)


def test_a_job_past_its_time_fails(opener, tmp_path):
    with pytest.raises(SimulationError, match="timed out"):
        opener().run(replace(make_job(tmp_path, primed=False), timeout_s=1e-9))
