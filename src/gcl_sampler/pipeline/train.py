"""Stage: train the encoder. An interrupted run goes on from its last whole epoch."""

import shutil
from pathlib import Path

import gcl_sampler
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.programs import load_programs
from gcl_sampler.pipeline.tracking import training_run
from gcl_sampler.registry import resolve_encoder
from gcl_sampler.support.console import notice
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.support.tables import write_table
from gcl_sampler.training.fit import Epoch, fit, mlflow_logger
from gcl_sampler.training.weights import Weights

_PACKAGES = ("encoder", "graphs", "training")


def run(params: Params, outputs: Outputs) -> None:
    settings, key = params.train, training_key(params, outputs)
    start = Weights.load(path) if (path := _start_file(params)) else None
    steps = settings.epochs * settings.steps_per_epoch

    def show(epoch: Epoch) -> None:
        figures = (f"{name} {value:.3f}" for name, value in epoch.items() if name != "step")
        notice(f"step {epoch['step']}/{steps}: {', '.join(figures)}")

    with training_run(params, outputs, key) as tracked:
        weights, curve = fit(
            load_programs(params, outputs, "train"),
            load_programs(params, outputs, "validation"),
            params.model,
            settings,
            outputs.checkpoints(key),
            start=start,
            logger=mlflow_logger(tracked.tracking_uri, tracked.experiment, tracked.id),
            on_epoch=show,
        )
    weights.save(outputs.weights)
    last = curve[-1] if curve else {"step": 0}
    write_table(outputs.plot("loss"), list(last), (list(epoch.values()) for epoch in curve))
    outputs.write_metrics("train", last)
    shutil.rmtree(outputs.checkpoints(key), ignore_errors=True)


def training_key(params: Params, outputs: Outputs) -> str:
    """A digest of the settings, data and code that decide the weights."""
    package = Path(gcl_sampler.__file__).parent
    workloads = sorted((params.of_split("train") | params.of_split("validation")).items())
    files = [
        *(path for name in _PACKAGES for path in sorted((package / name).glob("*.py"))),
        *(outputs.dataset(params, name) for name, _ in workloads),
        *(entry.find_truth() for _, entry in workloads),
        *(
            path
            for directory in (outputs.labels, outputs.examples)
            for path in sorted(directory.glob("*.npz"))
        ),
        _start_file(params),
    ]
    return text_digest(params.sections("graph", "model", "train"), *map(file_digest, filter(None, files)))


def _start_file(params: Params) -> Path | None:
    return resolve_encoder(params.train.start_from, create=True) if params.train.start_from else None
