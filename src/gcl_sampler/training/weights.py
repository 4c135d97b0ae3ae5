"""What training hands to export, and what it can start from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder import load_encoder
from gcl_sampler.encoder.inputs import NUMBERS_PER_NODE, Vocabulary
from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.graphs.arrays import load_arrays, save_arrays
from gcl_sampler.support.errors import InputError
from gcl_sampler.training.network import stored_state
from gcl_sampler.training.settings import ModelSettings

# Version 1 had the RGCN alone, with fewer features and a vocabulary of spellings.
FORMAT_VERSION = 2
_WHAT = "a weights file"
_TOKENS = "graphs.tokens.weight"


@dataclass(frozen=True, eq=False)
class Weights:
    arrays: dict[str, NDArray[np.float32]]  # EncoderNetwork's state
    opcodes: Sequence[str]
    provenance: dict[str, Any]  # the settings, under `model` and `train`, and the `workloads` with digests

    @property
    def model(self) -> ModelSettings:
        return ModelSettings(**self.provenance["model"])

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.opcodes, self.model.canonical_opcodes)

    def with_opcodes(self, opcodes: Sequence[str]) -> "Weights":
        """With a vocabulary that has these too. A new token starts as the one that stood in for it."""
        old = self.vocabulary
        new = Vocabulary([*self.opcodes, *opcodes], old.canonical)
        arrays = {**self.arrays, _TOKENS: self.arrays[_TOKENS][new.tokens_in(old)]}
        return replace(self, arrays=arrays, opcodes=new.opcodes)

    def save(self, path: Path) -> None:
        save_arrays(
            path, FORMAT_VERSION, {"opcodes": self.opcodes, "provenance": self.provenance}, self.arrays
        )

    @classmethod
    def load(cls, path: Path) -> "Weights":
        """From a weights file, or from the ONNX file of an encoder, which holds its weights as they were."""
        try:
            weights = cls._from_encoder(path) if path.suffix.lower() == ".onnx" else cls._from_arrays(path)
            if len(weights.vocabulary) != len(weights.arrays[_TOKENS]):
                raise ValueError("the vocabulary does not fit the tokens")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"is not {_WHAT}, or is damaged.", path) from error
        return weights

    @classmethod
    def _from_encoder(cls, path: Path) -> "Weights":
        metadata = load_encoder(path).metadata
        if metadata.format_version == 1:
            hint = "Give the weights.npz that it was exported from, or start from the released encoder."
            raise InputError("is a version 1 encoder, which does not keep its weights.", path, hint=hint)
        return cls(stored_state(path.read_bytes()), metadata.opcodes, metadata.provenance)

    @classmethod
    def _from_arrays(cls, path: Path) -> "Weights":
        version, manifest, arrays = load_arrays(path, FORMAT_VERSION, _WHAT)
        provenance = manifest["provenance"]
        if version == 1:
            numbers, model = arrays["numbers.weight"], provenance["model"]
            arrays["numbers.weight"] = np.pad(numbers, ((0, 0), (0, NUMBERS_PER_NODE - numbers.shape[1])))
            arrays = {f"graphs.{name}": array for name, array in arrays.items()}
            provenance["model"] = {
                "widths": [*model["widths"], EMBEDDING_SIZE],
                "bases": model["bases"],
                "dropout": model["dropout"],
                "projection_widths": model["head_widths"],
                "head": None,
                "canonical_opcodes": False,
            }
        return cls(arrays, manifest["opcodes"], provenance)
