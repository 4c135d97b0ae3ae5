"""What an encoder's ONNX file carries besides the network."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveFloat

from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import require_version

METADATA_KEY = "gcl_sampler"
# It covers the graph's layout and the network's inputs too.
FORMAT_VERSION = 1


class Metadata(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    opcodes: tuple[str, ...]  # all that training saw; the vocabulary follows from them
    anchors: str  # embeddings that cover the training launches: float16, in base64
    far_distance: PositiveFloat  # from the nearest anchor
    provenance: dict[str, Any]  # the training settings and the digests of the training data
    sampler_constants: dict[str, float] = {}  # fitted for this encoder after its export

    @property
    def anchor_embeddings(self) -> NDArray[np.float32]:
        packed = np.frombuffer(base64.b64decode(self.anchors), "<f2")
        return packed.reshape(-1, EMBEDDING_SIZE).astype(np.float32)


def pack_anchors(embeddings: NDArray[np.float32]) -> str:
    return base64.b64encode(embeddings.astype("<f2").tobytes()).decode()


def parse_metadata(text: str, path: Path) -> Metadata:
    try:
        document = json.loads(text)
        require_version(document.get("format_version"), FORMAT_VERSION, "an encoder", path)
        metadata = Metadata.model_validate(document)
        if not len(metadata.anchor_embeddings):
            raise ValueError("no anchors")
    except (ValueError, AttributeError) as error:
        raise InputError("is an encoder with damaged metadata.", path) from error
    return metadata
