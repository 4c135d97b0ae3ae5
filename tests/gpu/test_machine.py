from dataclasses import replace

import pytest

from gcl_sampler.gpu import PRESETS, resolve_gpu
from gcl_sampler.gpu.machine import machine_for_gpu, machine_from_configs
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.support.errors import InputError
from tests.real_simulators import ACCEL_SIM, real_binary
from tests.simulation.builtin.kernels import BASE, kernel, latency_bound, load

SIZES = """
-gpgpu_n_clusters 10
-gpgpu_n_mem 4
-gpgpu_n_sub_partition_per_mchannel 2
-gpgpu_cache:dl2 S:64:128:8,L:B:m:L:P,A:192:4,32:0,32
-gpgpu_shader_core_pipeline 2048:32
"""


@pytest.fixture
def configured(tmp_path):
    def machine(*texts, **arguments):
        paths = [tmp_path / f"{number}.config" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return machine_from_configs(paths, **arguments)

    return machine


def test_a_config_sets_sizes_and_timing_and_later_files_win(configured):
    machine = configured(
        SIZES + "-trace_opcode_latency_initiation_sp 9,9\n-gpgpu_scheduler gto\n-gpgpu_num_sp_units 2",
        "-trace_opcode_latency_initiation_sp 6,3",
    )
    assert (machine.sm_count, machine.warps_per_sm) == (10, 64)
    assert (machine.l2_slices, machine.l2_slice_lines, machine.l2.sets) == (8, 64 * 8, 64)
    assert machine.units["FP32"] == (6, 2 * 3)  # four schedulers share two units
    assert machine.greedy


def test_timing_that_a_config_leaves_out_is_its_generations(configured):
    ampere = configured(SIZES + "-gpgpu_compute_capability_major 8\n-gpgpu_compute_capability_minor 6")
    assert (ampere.units["FP32"], configured(SIZES).units["FP32"]) == ((2, 1), (2, 2))


@pytest.mark.parametrize("halving", ["-gpgpu_clock_domains 1365:1365:1365:1750.25", "-gpgpu_dram_buswidth 1"])
def test_dram_bandwidth_follows_its_clock_and_bus(configured, halving):
    def stream(block, warp):
        return [load(2 + n, BASE + 512 * (80 * n + 8 * block + warp), stride=16, width=16) for n in range(16)]

    launch = kernel(stream, blocks=10, warps=8)
    whole, half = (
        TimingModel(configured(SIZES + text)).run(launch.header, [launch.records]).counters["cycles"]
        for text in ("", halving)
    )
    assert half / whole == pytest.approx(2, rel=0.1)


def test_a_launch_latency_that_is_given_overrides_the_configs(configured):
    text = SIZES + "-gpgpu_kernel_launch_latency 5000"
    assert (configured(text).launch_latency, configured(text, launch_latency=0).launch_latency) == (5000, 0)


def test_shared_memory_is_carved_out_of_l1():
    ampere = machine_for_gpu(PRESETS["ampere"])
    assert [ampere.l1_lines(kib << 10) * 128 >> 10 for kib in (0, 9, 100)] == [128, 112, 28]


@pytest.mark.parametrize(
    "setting",
    [
        "-gpgpu_l1_latency fast",
        "-gpgpu_l1_banks 0",
        "-gpgpu_clock_domains 1365:1365:0:3500",
        "-gpgpu_cache:dl1 none",
        "-gpgpu_dram_timing_opt nbk=16",
        "-gpgpu_mem_addr_mapping dramid@8;RRRRBBBB",
        "-trace_opcode_latency_initiation_dp 64",
        "-gpgpu_num_sched_per_core 99999999999999999999",
    ],
)
def test_an_unusable_value_is_refused_with_its_file_line_and_option(configured, setting):
    with pytest.raises(InputError, match=rf"0\.config:7: {setting.split()[0]} has the value"):
        configured(SIZES + setting)


@pytest.mark.parametrize(
    "settings",
    [
        "-gpgpu_clock_domains 100:100000:100000:100000 -gpgpu_dram_buswidth 65536 -dram_latency 65536",
        "-gpgpu_clock_domains 100000:100:100:100 -gpgpu_dram_timing_opt RRD=0:RCD=4096:RP=4096:CL=4096",
        "-gpgpu_l1_latency 0 -gpgpu_l2_rop_latency 0 -gpgpu_cache:dl1 S:1:128:1,L:T:m:L:L,A:1048576:1,1",
    ],
)
def test_the_most_extreme_values_that_are_accepted_still_simulate(configured, settings):
    launch = latency_bound(blocks=1, loads=2)
    counters = TimingModel(configured(SIZES + settings)).run(launch.header, [launch.records]).counters
    assert counters["dram_reads"] == 2 * 2 * 4  # warps, loads, sectors


def test_a_gpu_past_the_size_limit_is_refused(configured):
    with pytest.raises(InputError, match="10,000 SMs"):
        configured(SIZES + "-gpgpu_n_clusters 10000")


@pytest.mark.parametrize(
    ("preset", "name"), [("turing", "SM75_RTX2060"), ("ampere", "SM86_RTX3070"), ("volta", "SM7_QV100")]
)
def test_a_preset_is_the_machine_of_accel_sims_own_config(preset, name):
    root = real_binary(ACCEL_SIM).resolve().parent.parent.parent
    configs = [
        root / "gpgpu-sim/configs/tested-cfgs" / name / "gpgpusim.config",
        root / "configs/tested-cfgs" / name / "trace.config",
    ]
    if not all(config.exists() for config in configs):
        pytest.skip("needs GCL_SAMPLER_ACCEL_SIM to name a binary inside Accel-Sim's source tree")
    machine = machine_from_configs(configs, launch_latency=0)
    ours = machine_for_gpu(PRESETS[preset])
    # The same capacity is all that is asked of the L2.
    assert (
        replace(machine, gpu=replace(machine.gpu, name=preset), l2=machine.l2._replace(sets=ours.l2.sets))
        == ours
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_every_gpu_preset_keeps_its_size(preset):
    assert machine_for_gpu(PRESETS[preset]).gpu == PRESETS[preset]


def test_an_override_changes_a_preset_and_leaves_the_rest(tmp_path):
    (tmp_path / "wide.config").write_text("-gpgpu_n_clusters 60")
    wide, turing = (machine_for_gpu(PRESETS["turing"], overrides=o) for o in ([tmp_path / "wide.config"], []))
    assert wide.sm_count == 60
    assert replace(wide, gpu=replace(wide.gpu, name="turing", sm_count=30)) == turing


def test_a_gpu_that_came_from_a_config_takes_its_timing_from_there(tmp_path):
    (tmp_path / "gpgpusim.config").write_text(SIZES)
    (tmp_path / "trace.config").write_text("-trace_opcode_latency_initiation_dp 8,4")
    assert machine_for_gpu(resolve_gpu(tmp_path)).units["FP64"] == (8, 4)
