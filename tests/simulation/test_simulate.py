import json
import shutil

import pytest

from gcl_sampler.plans import Plan, Results
from gcl_sampler.plans.provenance import load_provenance
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import (
    CONFIG,
    KINDS,
    RECORDED,
    cycles_of,
    kernels,
    stand_in_cycles,
    write_script,
)
from tests.traces import synthetic


def total_cycles(traces):
    return sum(map(stand_in_cycles, traces.glob("kernel-*")))


def test_the_samples_are_simulated_and_stand_for_the_whole(plan, traces, stand_in):
    simulation = simulate(plan, **stand_in.options)
    launches = Plan.load(plan).launches
    assert sorted(stand_in.simulated) == launches
    assert cycles_of(plan / "results.csv") == {
        launch: stand_in_cycles(traces / f"kernel-{launch}.traceg") for launch in launches
    }
    assert simulation.baseline.cycles == estimate(plan)["cycles"].estimate == total_cycles(traces)
    assert "exit detected" in (plan / "logs" / str(launches[0]) / "accel-sim.log").read_text()
    assert not list(plan.glob(".*"))


def test_only_a_change_of_config_latency_priming_or_binary_runs_anything_again(plan, stand_in):
    def jobs(**changes):
        return simulate(plan, **stand_in.options, **changes).simulated

    assert (jobs(), jobs()) == (KINDS, 0)
    stand_in.config.write_text(f"# the same GPU\r\n{CONFIG}")
    assert jobs() == 0
    assert jobs(launch_latency=10) == KINDS
    assert jobs(prime=False) == len([launch for launch in Plan.load(plan).launches if launch > 1])
    stand_in.config.write_text(f"{CONFIG}-gpgpu_n_mem 6\n")
    assert jobs() == KINDS
    stand_in.binary.write_text(stand_in.binary.read_text() + "# rebuilt\n")
    assert jobs() == KINDS


def test_a_damaged_cache_entry_is_made_again(plan, stand_in, tmp_path):
    simulate(plan, **stand_in.options)
    before = cycles_of(plan / "results.csv")
    next(tmp_path.glob("cache/gcl-sampler/results/*/outcome.json")).write_text('{"coun')
    assert simulate(plan, **stand_in.options).simulated == 1
    assert cycles_of(plan / "results.csv") == before


def test_sweeps_give_their_ratios_whether_they_change_a_gpu_or_describe_one(cli, plan, stand_in, tmp_path):
    (tmp_path / "more.config").write_text("-gpgpu_n_clusters 60\n")
    (tmp_path / "fewer.config").write_text(CONFIG.replace("clusters 30", "clusters 10"))
    sweeps = [word for name in ("more", "fewer") for word in ("--sweep", f"{name}={tmp_path}/{name}.config")]
    printed = json.loads(cli("simulate", plan, *stand_in.arguments, *sweeps, "--json").stdout)
    assert {name: sweep["ratio"] for name, sweep in printed["sweeps"].items()} == {"more": 0.5, "fewer": 3}
    assert estimate(plan, plan / "results.more.csv")["cycles"].estimate == printed["estimated_cycles"] / 2


def test_a_named_counter_is_the_samples_own_share_and_is_extrapolated(plan, stand_in):
    simulate(plan, **stand_in.options, counters=["gpu_stall_dramfull"])
    assert estimate(plan)["gpu_stall_dramfull"].estimate == 7 * 24
    with pytest.raises(InputError, match="nearest are gpu_stall_dramfull"):
        simulate(plan, **stand_in.options, counters=["gpu_stall_dramful"])


def test_raw_compressed_traces_under_an_awkward_path_are_staged_as_plain_text(stand_in, tmp_path):
    home = tmp_path / "a b; $(touch oops)"
    form = synthetic.Form(layout="trace", compression=".xz")
    sample(synthetic.write_workload(home / "traces", kernels(2), form), home / "plan", method="exact")
    assert simulate(home / "plan", **stand_in.options).simulated == KINDS
    assert not list(tmp_path.rglob("oops"))


def test_ada_traces_run_as_ampere_with_a_notice_and_hoppers_fail(stand_in, tmp_path):
    for version in (89, 90):
        traces = synthetic.write_workload(tmp_path / f"sm{version}", kernels(1, binary_version=version))
        sample(traces, tmp_path / f"plan{version}", method="exact")
    simulate(tmp_path / "plan89", **stand_in.options)
    assert any("simulated as sm_86" in note for note in estimate(tmp_path / "plan89").notes)
    assert "binary version = 89" in (tmp_path / "sm89" / "kernel-1.traceg").read_text()
    with pytest.raises(SimulationError, match="unsupported binary version: 90"):
        simulate(tmp_path / "plan90", **stand_in.options)


def test_several_streams_bring_a_warning_and_one_does_not(plan, stand_in, tmp_path):
    assert simulate(plan, **stand_in.options).baseline.provenance.notes == []
    traces = synthetic.write_workload(tmp_path / "two", kernels(1) + kernels(1, stream=2**63 + 5))
    sample(traces, plan, method="exact")
    simulate(plan, **stand_in.options)
    (note,) = estimate(plan).notes
    assert "2 streams" in note and "not wall time" in note


def test_moved_traces_are_accepted_and_changed_ones_are_not(plan, traces, stand_in, tmp_path):
    moved = shutil.copytree(traces, tmp_path / "moved")
    assert simulate(plan, **stand_in.options, traces=moved).baseline.cycles == total_cycles(traces)
    shutil.copy(moved / "kernel-2.traceg", moved / "kernel-4.traceg")
    with pytest.raises(InputError, match=r"kernel-4\.traceg: launch 4 has changed"):
        simulate(plan, **stand_in.options, traces=moved)


def test_the_simulator_is_the_configured_one_or_else_the_builtin_model(plan, stand_in, monkeypatch):
    assert "approximation" in simulate(plan, jobs=1).baseline.provenance.notes[0]
    monkeypatch.setenv("GCL_SAMPLER_ACCEL_SIM", str(stand_in.binary))
    assert simulate(plan, configs=[stand_in.config], jobs=1).baseline.provenance.simulator == "accel-sim"


def test_a_preset_finds_its_stock_configs_in_the_binarys_source_tree(plan, stand_in):
    with pytest.raises(InputError, match="no SM75_RTX2060 configs"):
        simulate(plan, binary=stand_in.binary)
    write_script(stand_in.home / "gpgpu-sim/configs/tested-cfgs/SM75_RTX2060/gpgpusim.config", CONFIG)
    trace_config = stand_in.home / "configs/tested-cfgs/SM75_RTX2060/trace.config"
    write_script(trace_config, "-gpgpu_kernel_launch_latency 5000\n")
    assert simulate(plan, binary=stand_in.binary, jobs=1).baseline.provenance.launch_latency == 5000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"simulator": "gem5"}, "is not one of"),
        ({"binary": "missing.out"}, "missing.out: is not an executable"),
        ({"binary": None, "simulator": "hyfiss"}, "needs its binary"),
        ({"simulator": "builtin"}, "takes no --binary"),
        ({"configs": ["missing.config"]}, "missing.config: cannot read"),
        ({"sweeps": {"../up": ["turing"]}}, "sweep name"),
        ({"sweeps": {"none": []}}, "no config files"),
        ({"launch_latency": -1}, "--launch-latency must be"),
        ({"timeout": 0}, "--timeout must be"),
        ({"milestones": True}, "only the built-in model"),
        ({"scheduler": __file__}, "is not a Dask scheduler file"),
        ({"scheduler": "cloud"}, "--scheduler cloud is unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_option_is_refused_before_anything_runs(plan, stand_in, options, message):
    with pytest.raises(InputError, match=message):
        simulate(plan, **stand_in.options | options)
    assert stand_in.simulated == []


def test_the_record_is_ignored_once_the_results_are_someone_elses(plan, stand_in):
    simulate(plan, **stand_in.options)
    assert load_provenance(plan / "results.csv").primed
    Results.from_rows({launch: {"cycles": 5} for launch in range(1, 25)}).save(plan / "results.csv")
    assert load_provenance(plan / "results.csv") is None


def test_version_1_of_the_record_stays_readable_and_a_later_one_is_refused(tmp_path):
    stored = (RECORDED / "results.v1.json").read_text()
    (tmp_path / "results.csv").write_text("launch,cycles\n2,640\n")
    (tmp_path / "results.json").write_text(stored)
    record = load_provenance(tmp_path / "results.csv")
    assert (record.simulator, record.gpu.sm_count, record.shrink_errors) == ("accel-sim", 30, {2: 0.05})
    (tmp_path / "results.json").write_text(stored.replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="format version 2"):
        load_provenance(tmp_path / "results.csv")
