"""The MLflow run of one training, which several stages add to, and its evaluations beneath it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gcl_sampler
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params, Split
from gcl_sampler.registry import Run, Store
from gcl_sampler.support.files import file_digest, text_digest

_SECTIONS = ("graph", "model", "train")
_SPLITS: tuple[Split, ...] = ("train", "validation")
_PACKAGES = ("encoder", "graphs", "training")


def _data_digests(params: Params, outputs: Outputs) -> dict[str, dict[str, str]]:
    return {
        split: {name: file_digest(outputs.dataset(params, name)) for name in sorted(params.of_split(split))}
        for split in _SPLITS
    }


def training_key(params: Params, outputs: Outputs) -> str:
    """A digest of the settings, data and code that decide the weights."""
    package = Path(gcl_sampler.__file__).parent
    code = [file_digest(path) for name in _PACKAGES for path in sorted((package / name).glob("*.py"))]
    return text_digest(params.sections(*_SECTIONS), _data_digests(params, outputs), *code)


@contextmanager
def training_run(store: Store, params: Params, outputs: Outputs) -> Iterator[Run]:
    key = training_key(params, outputs)
    with store.run(f"train-{key[:8]}", key) as run:
        run.log_parameters({**params.sections(*_SECTIONS), "data": _data_digests(params, outputs)})
        yield run


@contextmanager
def evaluation_run(store: Store, params: Params, outputs: Outputs) -> Iterator[Run]:
    name = f"evaluate-{params.sampling.method}"
    with store.run(name, parent_key=training_key(params, outputs)) as run:
        settings = params.sections(*_SECTIONS, "sampling", "simulator", "evaluation")
        run.log_parameters({**settings, "encoder_digest": file_digest(outputs.encoder)})
        yield run
