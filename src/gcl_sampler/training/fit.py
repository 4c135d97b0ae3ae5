"""The training loop. It saves a checkpoint after each epoch, and resumes from it exactly."""

import logging
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as lightning
import torch
from torch import Tensor

from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.support.errors import InputError
from gcl_sampler.training.batches import Batch, Batches
from gcl_sampler.training.loss import info_nce
from gcl_sampler.training.model import GraphEncoder, projection_head
from gcl_sampler.training.settings import ModelSettings, TrainSettings
from gcl_sampler.training.views import whole_view
from gcl_sampler.training.weights import Weights, probe_graph

Epoch = dict[str, float]  # step, train_loss and validation_loss

_VALIDATION_BATCHES = 4
_WARM_UP_SHARE = 0.05


class ContrastiveTask(lightning.LightningModule):
    def __init__(
        self,
        training: Sequence[Dataset],
        validation: Sequence[Dataset],
        model: ModelSettings,
        settings: TrainSettings,
        on_epoch: Callable[[Epoch], None],
    ) -> None:
        super().__init__()
        graphs = (graph for dataset in training for graph in dataset.graphs.values())
        self.vocabulary = Vocabulary(opcode for graph in graphs for opcode in graph.executed_opcodes())
        self.encoder = GraphEncoder(len(self.vocabulary), model)
        self.head = projection_head(model)
        self.settings = settings
        self.curve: list[Epoch] = []
        self._on_epoch = on_epoch
        self._training = Batches(training, self.vocabulary, settings)
        self._validation = Batches(validation, self.vocabulary, settings)
        self._losses: dict[str, list[float]] = {"train_loss": [], "validation_loss": []}

    def train_dataloader(self) -> range:
        return range(self.settings.steps_per_epoch)

    def val_dataloader(self) -> range:
        return range(_VALIDATION_BATCHES)

    def training_step(self, _place_in_epoch: int) -> Tensor:
        # Seeding each step makes dropout and noise the same in a resumed run.
        torch.manual_seed((self.settings.seed << 32) + self.global_step)
        return self._loss(self._training[self.global_step], "train_loss")

    def validation_step(self, number: int) -> None:
        self._loss(self._validation[number], "validation_loss")

    def _loss(self, batch: Batch, name: str) -> Tensor:
        first, second = self.head(self.encoder(batch.views)).chunk(2)
        loss = info_nce(
            first, second, torch.as_tensor(batch.twins, device=self.device), self.settings.temperature
        )
        self._losses[name].append(loss.item())
        if not math.isfinite(self._losses[name][-1]):
            raise InputError(
                f"training diverged at step {self.global_step}.", hint="Lower train.learning_rate."
            )
        return loss

    def on_train_epoch_end(self) -> None:
        means = {name: sum(losses) / len(losses) for name, losses in self._losses.items()}
        self._losses = {name: [] for name in means}
        self.curve.append({"step": self.global_step, **means})
        self._on_epoch(self.curve[-1])

    def configure_optimizers(self) -> dict[str, Any]:
        settings = self.settings
        steps = settings.epochs * settings.steps_per_epoch
        optimizer = torch.optim.AdamW(
            self.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
        )

        def warm_up_then_cosine(step: int) -> float:
            return min((step + 1) / (_WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, warm_up_then_cosine)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["curve"] = self.curve

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.curve = checkpoint["curve"]


def fit(
    training: Sequence[Dataset],
    validation: Sequence[Dataset],
    model: ModelSettings,
    settings: TrainSettings,
    checkpoint: Path,
    on_epoch: Callable[[Epoch], None] = lambda _epoch: None,
) -> tuple[Weights, list[Epoch]]:
    """Train, and return the weights and the loss curve. `checkpoint` must be particular to the arguments."""
    torch.set_num_threads(settings.threads)
    torch.manual_seed(settings.seed)
    task = ContrastiveTask(training, validation, model, settings, on_epoch)
    if settings.epochs:
        _run_trainer(task, checkpoint)
    encoder = task.encoder.cpu().eval()
    with torch.no_grad():
        probe_embedding = encoder(whole_view(probe_graph(training), task.vocabulary))[0].tolist()
    provenance = {
        "model": model.model_dump(mode="json"),
        "train": settings.model_dump(mode="json"),
        "workloads": {dataset.workload: dataset.traces_digest for dataset in training},
    }
    arrays = {name: tensor.numpy() for name, tensor in encoder.state_dict().items()}
    return Weights(arrays, task.vocabulary.opcodes, probe_embedding, provenance), task.curve


def _run_trainer(task: ContrastiveTask, checkpoint: Path) -> None:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    saver = lightning.callbacks.ModelCheckpoint(
        checkpoint.parent, checkpoint.stem, save_on_train_epoch_end=True, enable_version_counter=False
    )
    saver.FILE_EXTENSION = checkpoint.suffix
    with warnings.catch_warnings():
        # Lightning warns of what is meant here, such as a checkpoint directory that is not empty.
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        trainer = lightning.Trainer(
            accelerator=task.settings.accelerator,
            devices=1,
            max_epochs=task.settings.epochs,
            callbacks=[saver],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(task, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
