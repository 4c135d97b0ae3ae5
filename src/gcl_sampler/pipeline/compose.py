"""Compose conf/ with Hydra, as `dvc exp run` does."""

from collections.abc import Sequence
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from gcl_sampler.pipeline.params import PARAMS_FILE, Params, check_params
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write

CONF = Path("conf")


def compose_config(overrides: Sequence[str] = (), conf: Path = CONF) -> DictConfig:
    try:
        with initialize_config_dir(str(conf.resolve()), version_base=None):
            config = compose("config", list(overrides))
        OmegaConf.resolve(config)
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(str(error).partition("\n\nConfig search path")[0], conf) from None
    return config


def to_params(config: DictConfig) -> Params:
    return check_params(OmegaConf.to_container(config, resolve=True), CONF)


def write_params() -> None:
    config = compose_config()
    to_params(config)
    with atomic_write(PARAMS_FILE) as file:
        file.write(OmegaConf.to_yaml(config))
