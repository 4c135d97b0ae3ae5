from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS, resolve_gpu
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.gpu.parameters import parameters_of
from gcl_sampler.gpu.random_designs import evaluation_designs, random_designs, stock_design
from gcl_sampler.simulation.config_files import config_text

CONFIG = """
-gpgpu_n_clusters 10
-gpgpu_n_mem 4
-gpgpu_cache:dl2 S:64:128:8,L:B:m:L:P,A:192:4,32:0,32
-gpgpu_shader_core_pipeline 1536:32
"""


def test_the_turing_preset_has_the_bandwidth_of_an_rtx_2060():
    turing = parameters_of(PRESETS["turing"])
    assert turing.dram_sectors_per_cycle * 32 * 1365e6 == pytest.approx(336e9, rel=0.01)
    assert (turing.sm_count, turing.l2_bytes, turing.l1_bytes) == (30, 3 << 20, 64 << 10)


def test_a_config_gives_its_own_parameters(tmp_path):
    (tmp_path / "gpgpusim.config").write_text(CONFIG + "-gpgpu_l1_latency 77\n")
    (tmp_path / "trace.config").write_text("-trace_opcode_latency_initiation_dp 9,3\n")
    own = parameters_of(resolve_gpu(tmp_path))
    assert (own.sm_count, own.l1_latency, own.double_latency, own.double_interval) == (10, 77, 9, 3)


def test_a_config_that_is_gone_or_unusable_keeps_its_size_and_borrows_a_timing(tmp_path):
    (tmp_path / "gpgpusim.config").write_text(CONFIG + "-gpgpu_l1_latency slow\n")
    for gpu in resolve_gpu(tmp_path), replace(PRESETS["ampere"], name="gone.config", sm_count=10):
        own = parameters_of(gpu)
        assert (own.sm_count, own.l2_bytes) == (10, gpu.l2_bytes)
        assert own.l1_latency == parameters_of(PRESETS["ampere"]).l1_latency


@pytest.mark.parametrize("generation", PRESETS)
@pytest.mark.parametrize("scale", [1, 0.05])
def test_every_random_design_is_a_usable_gpu(generation, scale):
    vectors = np.array([parameters_of(design.machine) for design in random_designs(12, 0, generation, scale)])
    assert np.isfinite(vectors).all()
    assert (vectors >= 0).all()
    assert len(np.unique(vectors, axis=0)) == 12


def test_designs_follow_from_their_seed_and_more_of_them_only_add():
    assert random_designs(5, 1, "ada")[:3] == random_designs(3, 1, "ada")
    assert random_designs(1, 1, "ada")[0].changes != random_designs(1, 2, "ada")[0].changes


def test_a_design_as_a_config_file_gives_the_same_gpu(tmp_path):
    design = evaluation_designs("turing")[0]
    (path := tmp_path / "design.config").write_text(config_text(design.changes))
    from_file = parameters_of(machine_for_gpu(PRESETS["turing"], overrides=[path]))
    assert from_file == parameters_of(design.machine) != parameters_of(PRESETS["turing"])


def test_a_stock_design_changes_only_in_size():
    assert stock_design("ampere").machine == machine_for_gpu(PRESETS["ampere"])
    assert stock_design("turing", 0.5).changes == {"gpgpu_n_clusters": "15", "gpgpu_n_mem": "6"}
