"""The Lightning DataModule."""

from collections.abc import Sequence

import numpy as np
import pytorch_lightning as lightning
from torch.utils.data import DataLoader

from gcl_sampler.encoder.inputs import Vocabulary
from gcl_sampler.training.batches import Batch, Batches, FixedEmbedding
from gcl_sampler.training.examples import examples_of
from gcl_sampler.training.programs import TrainingProgram, require_unseen
from gcl_sampler.training.settings import TrainSettings

_VALIDATION_LAUNCHES = 48  # of each program
_MAX_VALIDATION_PROGRAMS = 32
_VALIDATION_SEED = 0


class ProgramData(lightning.LightningDataModule):
    """Training steps draw from all programs. Validation has a fixed batch for each program.

    Generated programs validate only if there are no others.
    """

    def __init__(
        self,
        training: Sequence[TrainingProgram],
        validation: Sequence[TrainingProgram],
        vocabulary: Vocabulary,
        layers: int,
        settings: TrainSettings,
        fixed_embedding: FixedEmbedding | None = None,
    ) -> None:
        super().__init__()
        require_unseen([program.dataset for program in training], [program.dataset for program in validation])
        self._settings = settings
        self.batches = Batches(examples_of(training), vocabulary, layers, settings, fixed_embedding)
        real = [program for program in validation if not program.generated] or validation
        chosen = sorted(real, key=lambda program: not program.measured)[:_MAX_VALIDATION_PROGRAMS]
        held_out = Batches(examples_of(chosen), vocabulary, layers, settings, fixed_embedding)
        random = np.random.default_rng(_VALIDATION_SEED)
        self.validation_batches = [
            held_out.of([program], _VALIDATION_LAUNCHES, random) for program in range(len(held_out.examples))
        ]

    def train_dataloader(self) -> DataLoader[Batch]:
        """The batches are numbered through all epochs, so the trainer must ask again for each epoch."""
        first = self.trainer.current_epoch * self._settings.steps_per_epoch
        return _loader(self.batches, range(first, first + self._settings.steps_per_epoch))

    def val_dataloader(self) -> DataLoader[Batch]:
        return _loader(self.validation_batches, range(len(self.validation_batches)))

    def transfer_batch_to_device(self, batch: Batch, _device: object, _dataloader: int) -> Batch:
        """A batch holds NumPy's arrays, which the network moves as it reads them."""
        return batch


def _loader(batches: Batches | list[Batch], numbers: range) -> DataLoader[Batch]:
    return DataLoader(batches, batch_size=None, sampler=numbers, collate_fn=lambda batch: batch)  # type: ignore[arg-type]
