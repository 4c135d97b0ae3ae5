"""Compose conf/ with Hydra, as `dvc exp run` does."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from gcl_sampler.pipeline.params import PARAMS_FILE, Params, check_params
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write

CONF = Path("conf")
_CHECKED_WHEN_READ = ("label", "graph", "model", "train", "calibration", "validation")


def compose_config(overrides: Sequence[str] = (), conf: Path = CONF) -> DictConfig:
    in_sweep = GlobalHydra.instance().is_initialized()
    try:
        with nullcontext() if in_sweep else initialize_config_dir(str(conf.resolve()), version_base=None):
            config = compose("config", list(overrides))
        OmegaConf.resolve(config)
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(str(error).partition("\n\nConfig search path")[0], conf) from None
    return config


def composed_params(overrides: Sequence[str] = ()) -> Params:
    return check_params(OmegaConf.to_container(compose_config(overrides)), CONF)


def to_params(config: DictConfig) -> Params:
    """The parameters with every section checked, so that a mistake shows before any stage has run."""
    from gcl_sampler.sampling.methods import find_method

    params = check_params(OmegaConf.to_container(config, resolve=True), CONF)
    for name in _CHECKED_WHEN_READ:
        getattr(params, name)
    for method in (params.sampling.method, *params.evaluation.rivals):
        find_method(method)
    return params


def write_params() -> None:
    config = compose_config()
    to_params(config)
    with atomic_write(PARAMS_FILE) as file:
        file.write(OmegaConf.to_yaml(config))
