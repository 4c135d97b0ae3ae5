"""Train an encoder, from nothing or from another's weights. It resumes exactly after an interruption."""

import logging
import pickle
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as lightning
import torch
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import Logger, MLFlowLogger

from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.graphs import FoldedGraph
from gcl_sampler.support.errors import InputError
from gcl_sampler.training.batches import FixedEmbedding
from gcl_sampler.training.data import ProgramData
from gcl_sampler.training.model import EncoderNetwork
from gcl_sampler.training.programs import TrainingProgram
from gcl_sampler.training.reference import state_of
from gcl_sampler.training.settings import ModelSettings, TrainSettings
from gcl_sampler.training.task import EncoderTask
from gcl_sampler.training.weights import Weights

Epoch = dict[str, float]  # the step, and what EncoderTask logs

_STANDARDISING_BATCHES = 16
_MAX_GRADIENT_NORM = 2.0


class _Curve(lightning.Callback):
    """Keeps each epoch's figures, also across a resumption."""

    def __init__(self, on_epoch: Callable[[Epoch], None]) -> None:
        self.epochs: list[Epoch] = []
        self._on_epoch = on_epoch

    def on_train_epoch_end(self, trainer: lightning.Trainer, _task: EncoderTask) -> None:
        figures = {
            name: float(value) for name, value in sorted(trainer.callback_metrics.items()) if name != "step"
        }
        self.epochs.append({"step": trainer.global_step, **figures})
        self._on_epoch(self.epochs[-1])

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epochs = state["epochs"]


def fit(
    training: Sequence[TrainingProgram],
    validation: Sequence[TrainingProgram],
    model: ModelSettings,
    settings: TrainSettings,
    checkpoints: Path,
    *,
    start: Weights | None = None,
    logger: Logger | None = None,
    on_epoch: Callable[[Epoch], None] = lambda _epoch: None,
    fixed_embedding: FixedEmbedding | None = None,
) -> tuple[Weights, list[Epoch]]:
    """Train, and return the weights and the curve. `checkpoints` is a directory for these arguments only.

    With `start`, the network has that one's shape and begins with its weights, and its vocabulary grows.
    With `fixed_embedding`, only the head learns. That is for baselines, which cannot be exported.
    """
    torch.set_num_threads(settings.threads)
    torch.manual_seed(settings.seed)
    graphs = [graph for program in training for graph in program.dataset.graphs.values()]
    opcodes = sorted({opcode for graph in graphs for opcode in graph.executed_opcodes()})
    if start:
        start = start.with_opcodes(opcodes)
        model = start.model.model_copy(update={"head": start.model.head or model.head})
    if not any(program.labels for program in training):
        # A head would no longer fit the embeddings, so the released encoder predicts for this one.
        model = model.model_copy(update={"head": None})
    _require_enough(training, validation, model)
    vocabulary = start.vocabulary if start else Vocabulary(opcodes, model.canonical_opcodes)
    data = ProgramData(training, validation, vocabulary, len(model.widths) - 1, settings, fixed_embedding)
    network = EncoderNetwork(len(vocabulary), model)
    task = EncoderTask(network, model, settings).eval()
    if start:
        network.load_state_dict(state_of(start), strict=False)
    if network.head and not (start and start.model.head):
        task.standardise_inputs(network.head, [data.batches[step] for step in range(_STANDARDISING_BATCHES)])

    curve = _Curve(on_epoch)
    if settings.epochs:
        _run_trainer(task.train(), data, curve, checkpoints, logger)
        task.cpu().eval()
        if network.head:
            task.calibrate_deviation(network.head, data.validation_batches)
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return Weights(arrays, vocabulary.opcodes, _provenance(training, model, settings, start)), curve.epochs


def mlflow_logger(tracking_uri: str, experiment: str, run_id: str) -> Logger:
    """Logs to a run that exists already."""
    return MLFlowLogger(experiment, tracking_uri=tracking_uri, run_id=run_id)


def _require_enough(
    training: Sequence[TrainingProgram], validation: Sequence[TrainingProgram], model: ModelSettings
) -> None:
    layers = len(model.widths) - 1
    for split, programs in (("training", training), ("validation", validation)):
        graphs = [graph for program in programs for graph in program.dataset.graphs.values()]
        if not graphs:
            raise InputError(f"the {split} workloads have no launch that executes an instruction.")
        if any(isinstance(graph, FoldedGraph) and len(graph.rounds) < layers for graph in graphs):
            hint = f"Set graph.rounds to {layers}."
            raise InputError(f"the graphs are folded for fewer than the model's {layers} layers.", hint=hint)


def _provenance(
    training: Sequence[TrainingProgram], model: ModelSettings, settings: TrainSettings, start: Weights | None
) -> dict[str, Any]:
    """What an encoder started from counts as seen too."""
    earlier = start.provenance if start else {}
    workloads = {one.dataset.workload: one.dataset.traces_digest for one in training if not one.generated}
    return {
        "model": model.model_dump(mode="json"),
        "train": settings.model_dump(mode="json"),
        "workloads": {**earlier.get("workloads", {}), **workloads},
        "generated_programs": max(
            earlier.get("generated_programs", 0), sum(one.generated for one in training)
        ),
    }


def _run_trainer(
    task: EncoderTask, data: ProgramData, curve: _Curve, directory: Path, logger: Logger | None
) -> None:
    """With patience, the task ends with its best epoch's weights, and otherwise with its last epoch's."""
    settings = task.settings
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    # The loss also rises when the head grows too sure of itself, which its deviation's scale mends later.
    predicts = task.network.head and any(batch.cells.known.any() for batch in data.validation_batches)
    monitored = "validation_error_percent" if predicts else "validation_loss"
    saving = {"save_on_train_epoch_end": True, "enable_version_counter": False}
    best = ModelCheckpoint(directory, "best", monitored, **saving)
    stopping = [EarlyStopping(monitored, patience=settings.patience), best] if settings.patience else []
    latest = directory / "latest.ckpt"
    with warnings.catch_warnings():
        # Lightning warns of what is meant here, such as a checkpoint directory that is not empty.
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        trainer = lightning.Trainer(
            accelerator=settings.accelerator,
            devices=1,
            max_epochs=settings.epochs,
            callbacks=[curve, *stopping, ModelCheckpoint(directory, latest.stem, **saving)],
            logger=logger or False,
            gradient_clip_val=_MAX_GRADIENT_NORM,
            reload_dataloaders_every_n_epochs=1,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(task, datamodule=data, ckpt_path=_usable(latest), weights_only=True)
    if stopping:
        task.load_state_dict(torch.load(best.best_model_path, "cpu", weights_only=True)["state_dict"])


def _usable(checkpoint: Path) -> Path | None:
    """The checkpoint if there is one. Only tensors and plain data are ever read from it."""
    if not checkpoint.exists():
        return None
    try:
        torch.load(checkpoint, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise InputError(
            "is not a checkpoint, or is damaged.", checkpoint, hint="Delete it to start again."
        ) from error
    return checkpoint
