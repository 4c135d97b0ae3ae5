"""The LightningModule: what a step computes and logs, and how the network is optimised."""

import math
from collections.abc import Sequence
from typing import Any

import pytorch_lightning as lightning
import torch
from torch import Tensor

from gcl_sampler.encoder.ratios import RATIO_COUNT
from gcl_sampler.support.errors import InputError
from gcl_sampler.training.batches import Batch
from gcl_sampler.training.loss import centred, cycle_loss, info_nce, masked_mean
from gcl_sampler.training.model import CycleHead, EncoderNetwork, projection_head
from gcl_sampler.training.settings import ModelSettings, TrainSettings
from gcl_sampler.training.views import View

_WARM_UP_SHARE = 0.03
# Keeps the head near the analytic bounds where the data says nothing.
_FACTOR_PENALTY = 0.01
# Added to each input's deviation, as a share of their mean, so that one that hardly varies is not blown up.
_LEAST_INPUT_SCALE = 0.5


class EncoderTask(lightning.LightningModule):
    """Logs `train_loss` and `validation_loss`. A head adds `validation_error_percent`, the RMS error of log
    cycles, and `validation_spread_percent`, which is the same without each program's mean error.
    """

    def __init__(self, network: EncoderNetwork, model: ModelSettings, settings: TrainSettings) -> None:
        super().__init__()
        self.network = network
        self.projection = projection_head(model)
        self.settings = settings

    def training_step(self, batch: Batch) -> Tensor:
        # Seeding each step makes dropout the same in a resumed run.
        torch.manual_seed((self.settings.seed << 32) + self.global_step)
        loss = self._loss(batch, self._embed(batch))
        if not math.isfinite(loss.item()):
            raise InputError(
                f"training diverged at step {self.global_step}.", hint="Lower train.learning_rate."
            )
        self.log("train_loss", loss, on_step=False, on_epoch=True, batch_size=1)
        return loss

    def validation_step(self, batch: Batch) -> None:
        embeddings = self._embed(batch)
        self.log("validation_loss", self._loss(batch, embeddings), batch_size=1)
        if (head := self.network.head) and batch.cells.known.any():
            errors, _, known = self._first_design_errors(head, batch, embeddings)
            within = centred(errors, known, -1)
            # A profile's unit is unknown, so its level is no error.
            counted = torch.where(self._tensor(batch.cells.absolute[..., 0]), errors, within)
            for name, values in (("error", counted), ("spread", within)):
                percent = 100 * masked_mean(values.square(), known).sqrt()
                self.log(f"validation_{name}_percent", percent, batch_size=1)

    def on_train_epoch_end(self) -> None:
        # Loggers take this as the place of the epoch's figures. By default it is one step short.
        self.log("step", float(self.global_step))

    on_validation_epoch_end = on_train_epoch_end

    def configure_optimizers(self) -> dict[str, Any]:
        settings = self.settings
        steps = settings.epochs * settings.steps_per_epoch
        optimizer = torch.optim.AdamW(
            self.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, foreach=True
        )

        def warm_up_then_cosine(step: int) -> float:
            return min((step + 1) / (_WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, warm_up_then_cosine)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    @torch.no_grad()
    def standardise_inputs(self, head: CycleHead, batches: Sequence[Batch]) -> None:
        """Give a new head's inputs a mean of 0 and a deviation of about 1."""
        rows = [torch.cat(self._head_inputs(batch, self._embed(batch))[1:], dim=1) for batch in batches]
        known = (self._tensor(batch.cells.known[: len(batch.graph_of)]).flatten() for batch in batches)
        inputs = torch.cat([own[: len(mask)][mask] for own, mask in zip(rows, known, strict=True)])
        if len(inputs) > 1:
            deviations = inputs.std(dim=0).split([RATIO_COUNT, inputs.shape[1] - RATIO_COUNT])
            scales = torch.cat([one + _LEAST_INPUT_SCALE * one.mean() for one in deviations])
            head.input_centre, head.input_scale = inputs.mean(dim=0), torch.where(scales > 0, scales, 1)

    @torch.no_grad()
    def calibrate_deviation(self, head: CycleHead, batches: Sequence[Batch]) -> None:
        """Errors on programs that it has not seen are larger than those that the head learnt to expect.

        The median program sets the scale, since one pathological launch would decide a mean.
        """
        variances = []
        for batch in batches:
            errors, deviations, known = self._first_design_errors(head, batch, self._embed(batch))
            if (variance := masked_mean((centred(errors, known, -1) / deviations).square(), known)) > 0:
                variances.append(variance)
        if variances:
            head.deviation_scale = head.deviation_scale * torch.stack(variances).median().sqrt()

    def _loss(self, batch: Batch, embeddings: Tensor) -> Tensor:
        settings, contrastive, cells = self.settings, self.settings.contrastive, batch.cells
        loss = torch.zeros((), device=self.device, requires_grad=True)
        if contrastive.weight and isinstance(batch.graphs, View):
            pairs = self._tensor(batch.positives), self._tensor(batch.negatives)
            loss = loss + contrastive.weight * info_nce(
                self.projection(embeddings), *pairs, contrastive.temperature
            )
        if head := self.network.head:
            corrections, deviations, log_factors = head(
                *self._head_inputs(batch, embeddings), self._noise(head, batch)
            )
            shape = (-1, *cells.target.shape)
            errors = corrections.reshape(shape) - self._tensor(cells.target)
            masks = self._tensor(cells.known), self._tensor(cells.absolute)
            loss = loss + cycle_loss(
                errors, deviations.reshape(shape), *masks, settings.within_weight, settings.response_weight
            )
            loss = loss + _FACTOR_PENALTY * log_factors.square().mean()
        return loss

    def _noise(self, head: CycleHead, batch: Batch) -> Tensor | float:
        """A program's launches share their noise, so the head learns differences that survive a shift."""
        if not self.training:
            return 0.0
        programs, launches, designs = batch.cells.target.shape
        noise = torch.randn(programs, len(head.input_scale), device=self.device)
        return self.settings.input_noise * noise.repeat_interleave(launches * designs, dim=0)

    def _first_design_errors(
        self, head: CycleHead, batch: Batch, embeddings: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """On each program's first design: the errors, their deviations, and which count."""
        correction, deviation = (
            one.reshape(batch.cells.target.shape)[..., 0]
            for one in head.predict(*self._head_inputs(batch, embeddings))
        )
        known = self._tensor(batch.cells.known[..., 0])
        return correction - self._tensor(batch.cells.target[..., 0]), deviation, known

    def _embed(self, batch: Batch) -> Tensor:
        if isinstance(batch.graphs, View):
            embeddings: Tensor = self.network.graphs(batch.graphs)
            return embeddings
        return self._tensor(batch.graphs)

    def _head_inputs(self, batch: Batch, embeddings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Shares, ratios and embeddings, with a row for each launch on each design."""
        shares, ratios = self._tensor(batch.cells.shares), self._tensor(batch.cells.ratios)
        shown = embeddings[self._tensor(batch.graph_of)]
        shown = torch.cat([shown, shown.new_zeros(len(shares) - len(shown), *shown.shape[1:])])
        repeated = shown[:, :, None].expand(-1, -1, shares.shape[2], -1)
        return shares.flatten(0, 2), ratios.flatten(0, 2), repeated.flatten(0, 2)

    def _tensor(self, array: object) -> Tensor:
        return torch.as_tensor(array, device=self.device)
