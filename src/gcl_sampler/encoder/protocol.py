"""What a sampler needs of an encoder."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.traces import Header, Records

EMBEDDING_SIZE = 256  # as published, and of every version 1 encoder


class Embedder(Protocol):
    """Embeddings are centred and scaled so that the training launches' RMS distance from zero is 1."""

    @property
    def digest(self) -> str:
        """Identifies it."""

    @property
    def embedding_digest(self) -> str:
        """Changes whenever the embeddings may."""

    def embed(self, records: Records, header: Header, use_values: bool = False) -> NDArray[np.float32]:
        """The embedding of a launch's representative warps. Several threads may call it at once."""
