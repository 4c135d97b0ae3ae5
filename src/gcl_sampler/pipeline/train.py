"""Stage: train the encoder. An interrupted run goes on from its last whole epoch."""

from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.tracking import training_key, training_run
from gcl_sampler.support.console import notice
from gcl_sampler.support.tables import write_table
from gcl_sampler.training.fit import Epoch, fit

_LOSSES = ("train_loss", "validation_loss")


def run(params: Params, outputs: Outputs) -> None:
    training, validation = outputs.datasets(params, "train"), outputs.datasets(params, "validation")
    checkpoint = outputs.checkpoint(training_key(params, outputs))
    steps = params.train.epochs * params.train.steps_per_epoch
    with training_run(params, outputs, checkpoint.stem) as tracked:

        def record(epoch: Epoch) -> None:
            tracked.log_metrics({name: epoch[name] for name in _LOSSES}, int(epoch["step"]))
            notice(
                f"step {epoch['step']}/{steps}: " + ", ".join(f"{name} {epoch[name]:.3f}" for name in _LOSSES)
            )

        weights, curve = fit(training, validation, params.model, params.train, checkpoint, record)
    weights.save(outputs.weights)
    columns = ("step", *_LOSSES)
    write_table(outputs.plot("loss"), columns, ([epoch[name] for name in columns] for epoch in curve))
    outputs.write_metrics("train", curve[-1] if curve else {"step": 0})
    checkpoint.unlink(missing_ok=True)
