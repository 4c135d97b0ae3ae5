"""Embedders that learn nothing, against which the encoder has to earn its place."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder.calibration import calibrate
from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.graphs import Graph, build_graph
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.graphs.graph import Column
from gcl_sampler.support.files import text_digest
from gcl_sampler.traces import Header, Records


class NoEmbedding:
    """Every launch looks the same, so the sampler has only sizes and cache states."""

    digest = text_digest("no embedding")

    def embed(self, records: Records, header: Header, use_values: bool = False) -> NDArray[np.float32]:
        return np.zeros(EMBEDDING_SIZE, np.float32)


class OpcodeHistogram:
    """Each opcode's share of the executed instructions, hashed to the encoder's width and scaled like it."""

    def __init__(self, training: Sequence[Dataset]) -> None:
        self._calibration = calibrate(_histogram, training)
        self.digest = text_digest("opcode histogram", self._calibration.scale, *self._calibration.centre)

    def embed(self, records: Records, header: Header, use_values: bool = False) -> NDArray[np.float32]:
        return (_histogram(build_graph(records)) - self._calibration.centre) / self._calibration.scale


def _histogram(graph: Graph) -> NDArray[np.float32]:
    repeats = np.repeat(graph.warp_counts, graph.warp_sizes)
    counts = np.bincount(graph.features[:, Column.OPCODE], repeats, 1 + len(graph.opcodes))[1:]
    bins = np.array(
        [zlib.crc32(opcode.encode(errors="replace")) % EMBEDDING_SIZE for opcode in graph.opcodes], int
    )
    return np.bincount(bins, counts / max(counts.sum(), 1), EMBEDDING_SIZE).astype(np.float32)
