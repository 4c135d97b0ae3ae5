import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

from gcl_sampler.pipeline.compose import compose_config, to_params
from gcl_sampler.pipeline.params import load_params
from gcl_sampler.support.errors import InputError

ROOT = Path(__file__).parents[2]
CONF = ROOT / "conf"
TEXT = (ROOT / "params.yaml").read_text()


def test_params_yaml_is_what_conf_composes_to():
    assert OmegaConf.to_container(compose_config(conf=CONF)) == yaml.safe_load(TEXT), "Run `make params`."


@pytest.mark.parametrize(
    "option", sorted(f"{path.parent.name}={path.stem}" for path in CONF.glob("*/*.yaml"))
)
def test_every_config_composes_to_valid_parameters(option):
    assert to_params(compose_config([option], CONF)).of_split("train")


def test_data_dvc_records_the_bundled_corpus_as_it_is():
    status = subprocess.run(
        [sys.executable, "-m", "dvc", "status", "--json", "data.dvc"],
        cwd=ROOT,
        env=os.environ | {"DVC_NO_ANALYTICS": "1"},
        capture_output=True,
        text=True,
    )
    assert status.stdout.strip() == "{}", f"Run `make data-digest`. {status.stderr}"


def test_the_three_untuned_programs_stay_out_of_training():
    assert set(load_params(ROOT / "params.yaml").of_split("validation")) >= {"lu", "cg", "transformer"}


def test_a_file_saved_on_windows_with_an_exponent_reads_the_same(tmp_path):
    rate = yaml.safe_load(TEXT)["train"]["learning_rate"]
    text = TEXT.replace(f"learning_rate: {rate}", f"learning_rate: {rate * 1e6:.0f}e-6").replace("\n", "\r\n")
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8-sig", newline="")
    assert load_params(tmp_path / "params.yaml") == load_params(ROOT / "params.yaml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  threads: 1", "  threads: many", "train.threads: input should be a valid integer"),
        ("  threads: 1", "  thraeds: 2\n  threads: 1", "train.thraeds: extra inputs"),
        ("  threads: 1", "\tthreads: 1", "not valid YAML"),
        ("  method: gcl", "  method: glc", "no method 'glc'"),
        ("    split: validation", "    split: held-out", "'train', 'validation' or 'test'"),
        ("  lu:", "  l u;:", "should match pattern"),
    ],
)
def test_a_wrong_parameter_is_named_with_its_line(tmp_path, old, new, cause):
    (tmp_path / "params.yaml").write_text(TEXT.replace(old, new, 1))
    with pytest.raises(InputError, match=cause) as caught:
        load_params(tmp_path / "params.yaml")
    assert caught.value.line == TEXT[: TEXT.index(old)].count("\n") + 1


def test_an_override_of_nothing_is_explained():
    with pytest.raises(InputError, match="experiment/nothing"):
        compose_config(["experiment=nothing"], CONF)
