"""What an encoder's ONNX file carries besides the network."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveFloat, PositiveInt

from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import require_version

METADATA_KEY = "gcl_sampler"
# It covers the graph's layout and the network's inputs too. Version 2 adds the prediction of cycles.
FORMAT_VERSION = 2


class Metadata(BaseModel):
    """The defaults describe a version 1 encoder."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    opcodes: tuple[str, ...]  # all that training saw; the vocabulary follows from them
    canonical_opcodes: bool = False  # whether the vocabulary is of operations, rather than of spellings
    embedding_size: PositiveInt = EMBEDDING_SIZE
    anchors: str  # embeddings that cover the training launches: float16, in base64
    anchor_names: tuple[str, ...] = ()  # each as `workload/kernel`
    far_distance: PositiveFloat  # from the nearest anchor
    provenance: dict[str, Any]  # the training settings and the digests of the training data
    probes: dict[str, dict[str, PositiveFloat]] = {}  # the designs that the predicted response is to
    sampler_constants: dict[str, FiniteFloat] = {}  # fitted for this encoder after its export

    @property
    def anchor_embeddings(self) -> NDArray[np.float32]:
        packed = np.frombuffer(base64.b64decode(self.anchors), "<f2")
        return packed.reshape(-1, self.embedding_size).astype(np.float32)


def pack_anchors(embeddings: NDArray[np.float32]) -> str:
    return base64.b64encode(embeddings.astype("<f2").tobytes()).decode()


def parse_metadata(text: str, path: Path) -> Metadata:
    try:
        document = json.loads(text)
        require_version(document.get("format_version"), FORMAT_VERSION, "an encoder", path)
        metadata = Metadata.model_validate(document)
        anchor_count = len(metadata.anchor_embeddings)
        if not anchor_count or len(metadata.anchor_names) not in (0, anchor_count):
            raise ValueError("no anchors, or other names than anchors")
        if any(name not in Parameters._fields for factors in metadata.probes.values() for name in factors):
            raise ValueError("a probe changes an unknown parameter")
    except (ValueError, AttributeError) as error:
        raise InputError("is an encoder with damaged metadata.", path) from error
    return metadata
