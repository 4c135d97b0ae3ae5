import hashlib
from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

from gcl_sampler.pipeline.compose import compose_config, composed_params, to_params
from gcl_sampler.pipeline.params import load_params
from gcl_sampler.pipeline.tracking import overrides_of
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
    recorded = {out["path"]: out["md5"] for out in yaml.safe_load((ROOT / "data.dvc").read_text())["outs"]}
    files = [path for path in (ROOT / "bundled").rglob("*") if path.is_file()]
    found = {str(path.relative_to(ROOT)): hashlib.md5(path.read_bytes()).hexdigest() for path in files}
    assert recorded == found, "Run `make data-digest`."


def test_the_three_untuned_programs_stay_out_of_training():
    assert set(load_params(ROOT / "params.yaml").of_split("validation")) >= {"lu", "cg", "transformer"}


def test_a_file_saved_on_windows_with_an_exponent_reads_the_same(tmp_path):
    rate = yaml.safe_load(TEXT)["train"]["learning_rate"]
    text = TEXT.replace(f"learning_rate: {rate}", f"learning_rate: {rate * 1e6:.0f}e-6").replace("\n", "\r\n")
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8-sig", newline="")
    assert load_params(tmp_path / "params.yaml").train == load_params(ROOT / "params.yaml").train


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  threads: 1", "  threads: many", "train.threads: input should be a valid integer"),
        ("  threads: 1", "  thraeds: 2\n  threads: 1", "train.thraeds: extra inputs"),
        ("  threads: 1", "\tthreads: 1", "not valid YAML"),
        ("    split: validation", "    split: held-out", "'train', 'validation' or 'test'"),
        ("  lu:", "  l u;:", r"should match pattern '\^\[A-Za-z"),
    ],
)
def test_a_wrong_parameter_is_named_with_its_line(tmp_path, old, new, cause):
    (tmp_path / "params.yaml").write_text(TEXT.replace(old, new, 1))
    with pytest.raises(InputError, match=cause) as caught:
        _ = load_params(tmp_path / "params.yaml").train
    assert caught.value.line == TEXT[: TEXT.index(old)].count("\n") + 1


@pytest.mark.parametrize(
    ("override", "cause"), [("experiment=nothing", "experiment/nothing"), ("sampling.method=glc", "glc")]
)
def test_an_override_that_names_nothing_is_explained(override, cause):
    with pytest.raises(InputError, match=cause):
        to_params(compose_config([override], CONF))


@pytest.mark.parametrize(
    "overrides", [[], ["experiment=untrained"], ["train.seed=7", "sampling.method=exact"], ["~workloads.lu"]]
)
def test_overrides_are_worked_out_from_the_parameters(overrides, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert sorted(overrides_of(composed_params(overrides))) == sorted(overrides)
