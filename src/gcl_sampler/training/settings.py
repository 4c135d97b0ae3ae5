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


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ModelSettings(Settings):
    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]  # of each layer's input
    bases: PositiveInt
    dropout: Probability
    head_widths: tuple[PositiveInt, PositiveInt] | None  # with none, the loss acts on the embedding


class AugmentationSettings(Settings):
    chance: Probability  # that a view gets each of the next three
    node_drop: Annotated[float, Field(ge=0, lt=1)]
    edge_drop: Probability
    feature_noise: NonNegativeFloat
    change_lanes: Probability
    hide_values: Probability
    hide_tokens: Probability


class TrainSettings(Settings):
    seed: NonNegativeInt
    epochs: NonNegativeInt
    steps_per_epoch: PositiveInt
    batch_size: Annotated[int, Field(ge=2)]
    window_nodes: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    temperature: PositiveFloat
    other_window: Probability  # that a pair's second view comes from elsewhere in the launch
    other_launch: Probability  # that it comes from another launch of the kernel
    other_coalescing: Probability  # that a window is joined by a negative: its copy with other coalescing
    other_lanes: Probability  # likewise, with other active lanes
    augmentation: AugmentationSettings
    accelerator: str
    threads: PositiveInt
