import pytest

from gcl_sampler.gpu import PRESETS, Gpu, gpu_for_binary_version, read_config, resolve_gpu
from gcl_sampler.support.errors import InputError

CONFIG = """\
# 20 SMs, and 8 slices of 64 KiB
-gpgpu_n_clusters 10
-gpgpu_n_cores_per_cluster 2  # was 1
-gpgpu_n_mem 4
-gpgpu_n_sub_partition_per_mchannel 2
-gpgpu_cache:dl2 S:32:128:16,L:B:m:L:P,A:192:4,32:0,32
-gpgpu_dram_timing_opt "nbk=16:CCD=4:
    CL=20"
-gpgpu_shader_core_pipeline 1536:32
-gpgpu_shader_cta 24
-gpgpu_shmem_size 65536
-gpgpu_shader_registers 32768
-some_offset -1
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "gpgpusim.config").write_text(CONFIG)
    return tmp_path / "gpgpusim.config"


@pytest.mark.parametrize(
    "data",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.replace(" ", "\t").encode("utf-16"),
    ],
    ids=["plain", "from Windows", "tabs in UTF-16"],
)
def test_config_or_its_directory_gives_the_gpu(config, data):
    config.write_bytes(data)
    expected = Gpu(str(config), 20, 512 << 10, 1536, 24, 65536, 32768)
    assert resolve_gpu(config) == resolve_gpu(config.parent) == expected


def test_later_settings_win_and_values_may_be_quoted_or_negative(config, tmp_path):
    (tmp_path / "more").write_text("-gpgpu_n_mem 5 -gpgpu_n_mem 6")
    options = read_config([config, tmp_path / "more"])
    assert (options["gpgpu_n_mem"], options["some_offset"]) == ("6", "-1")
    assert options["gpgpu_dram_timing_opt"].split() == ["nbk=16:CCD=4:", "CL=20"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-gpgpu_n_mem 4", "", "config: does not set -gpgpu_n_mem"),
        ("-gpgpu_n_mem 4", "-gpgpu_n_mem", "config:4: -gpgpu_n_mem has no value"),
        ("-gpgpu_n_mem 4", "gpgpu_n_mem 4", "config:4: expected `-option value`, found 'gpgpu_n_mem'"),
        ("-gpgpu_n_mem 4", "-gpgpu_n_mem = 4", "config:4: expected `-option value`"),
        ("cta 24", "cta 0", "config:10: -gpgpu_shader_cta has the unusable value '0'"),
        ("cta 24", "cta 2,400", "config:10: -gpgpu_shader_cta has the unusable value"),
        ("cta 24", "cta " + "9" * 5000, "config:10: -gpgpu_shader_cta has the unusable value"),
        ("S:32:128:16", "none", "config:6: -gpgpu_cache:dl2 has the unusable value"),
        ("clusters 10", "clusters 100000", "sm_count is 200,000, outside the limits of 1 to 16,384"),
        ("# was 1", "#" * (1 << 20), "larger than the limit of 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_unusable_config_is_refused(config, old, new, message):
    config.write_text(CONFIG.replace(old, new))
    with pytest.raises(InputError, match=message):
        resolve_gpu(config)


def test_preset_is_found_in_any_case_and_a_wrong_name_lists_the_right_ones():
    assert resolve_gpu("Turing").sm_count == 30
    with pytest.raises(InputError, match="turing, ampere, ada"):
        resolve_gpu("turning")


def test_binary_version_gives_its_generation_or_the_nearest():
    versions = {35: "pascal", 61: "pascal", 72: "volta", 75: "turing", 80: "ampere", 89: "ada", 120: "hopper"}
    assert {version: gpu_for_binary_version(version).name for version in versions} == versions


@pytest.mark.parametrize(
    ("threads", "registers", "shared_bytes", "blocks"),
    [(32, 16, 0, 16), (257, 16, 0, 3), (128, 125, 0, 4), (64, 16, 20_000, 3), (1024, 255, 0, 1)],
    ids=["block slots", "whole warps", "registers in fours", "shared memory", "at least one"],
)
def test_scarcest_resource_limits_an_sms_blocks(threads, registers, shared_bytes, blocks):
    assert PRESETS["turing"].resident_blocks(threads, registers, shared_bytes) == blocks
