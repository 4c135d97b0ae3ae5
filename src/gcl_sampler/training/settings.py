"""What training can be told. The values live in conf/."""

from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

Probability = Annotated[float, Field(ge=0, le=1)]


class StrictSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class HeadSettings(StrictSettings):
    width: PositiveInt
    layers: PositiveInt
    members: PositiveInt  # heads that learn apart and predict together


class ModelSettings(StrictSettings):
    # The nodes' inputs, then each layer's output. The last is the embedding's size.
    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=2)]
    bases: PositiveInt
    dropout: Probability
    projection_widths: tuple[PositiveInt, PositiveInt] | None  # with none, InfoNCE acts on the embedding
    head: HeadSettings | None  # with none, the encoder predicts nothing and leaves that to the released one
    canonical_opcodes: bool = True


class ContrastiveSettings(StrictSettings):
    weight: NonNegativeFloat
    temperature: PositiveFloat
    views: NonNegativeInt  # how many of a batch's launches get a second, augmented view
    alike_percent: NonNegativeFloat  # launches whose response to designs differs by less are positives
    node_drop: Annotated[float, Field(ge=0, lt=1)]
    edge_drop: Probability
    feature_noise: NonNegativeFloat


class TrainSettings(StrictSettings):
    start_from: str | None  # `released`, a `models:/` URI, or a file of weights or an encoder
    seed: NonNegativeInt
    epochs: NonNegativeInt
    truth_epochs: NonNegativeInt  # the last of the epochs, which fine-tune on measured cycles
    steps_per_epoch: PositiveInt
    patience: PositiveInt | None  # epochs without a lower validation error, after which training stops
    programs_per_batch: PositiveInt
    launches_per_program: Annotated[int, Field(ge=2)]
    designs_per_launch: PositiveInt
    view_nodes: Annotated[int, Field(ge=16)]  # a step sees a sample of a larger folded graph
    measured_share: tuple[Probability, Probability]  # of a batch's programs, before and in the truth epochs
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    within_weight: NonNegativeFloat  # of the error that is left once a program's mean error is taken off
    response_weight: NonNegativeFloat  # likewise, once a launch's mean error over designs is
    hide_tokens: Probability  # that a step treats an opcode as one never seen
    # Further programs of a batch, which are predicted without their embeddings and so cost little.
    programs_without_graphs: NonNegativeInt
    input_noise: NonNegativeFloat  # added to the head's standardised inputs, alike within a program
    contrastive: ContrastiveSettings
    accelerator: str
    threads: PositiveInt
