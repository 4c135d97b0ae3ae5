"""The exported encoder: one ONNX file with its vocabulary and a sketch of its training data."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
import xxhash
from numpy.typing import NDArray

from gcl_sampler.encoder.inputs import Vocabulary, node_numbers
from gcl_sampler.encoder.metadata import METADATA_KEY, parse_metadata
from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.graphs import FoldedGraph, Graph, build_graph, fold
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Records
from gcl_sampler.traces.values import read_values

MAX_ENCODER_BYTES = 256 << 20
OUTPUT_NAME = "embedding"
_COLOURS_PER_RUN = 1024
_ROWS_PER_BATCH = 1 << 14
_HINT = "Use a file from the pipeline's export stage, or leave the encoder out to get the released one."


def input_names(layers: int) -> list[str]:
    return ["tokens", "numbers", *(f"round_{layer + 1}" for layer in range(layers)), "weights"]


class Encoder:
    """An `Embedder` that also knows what its training data did not cover."""

    def __init__(self, model: bytes, path: Path) -> None:
        self.path = path
        self.digest = xxhash.xxh3_128_hexdigest(model)
        self._session = _open_session(model, path)
        properties = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in properties:
            raise InputError("is an ONNX model, but not a GCL-Sampler encoder.", path, hint=_HINT)
        self.metadata = parse_metadata(properties[METADATA_KEY], path)
        self.vocabulary = Vocabulary(self.metadata.opcodes)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._layers = len(self._inputs) - len(input_names(0))
        outputs = [(entry.name, entry.shape) for entry in self._session.get_outputs()]
        if self._inputs != input_names(self._layers) or outputs != [(OUTPUT_NAME, [EMBEDDING_SIZE])]:
            raise InputError("does not have an encoder's inputs and output.", path, hint=_HINT)

    def __reduce__(self) -> tuple[Callable[[Path, str], "Encoder"], tuple[Path, str]]:
        """A worker loads the file itself, once, so that a task stays small."""
        return _reload, (self.path.absolute(), self.digest)

    def embed(self, records: Records, header: Header, use_values: bool = False) -> NDArray[np.float32]:
        return self.embed_graph(build_graph(records, read_values(header) if use_values else None))

    def embed_graph(self, graph: Graph) -> NDArray[np.float32]:
        return self.embed_folded(graph, fold(graph, self._layers))

    def embed_folded(self, graph: Graph, folded: FoldedGraph) -> NDArray[np.float32]:
        embedding = np.zeros(EMBEDDING_SIZE, np.float32)
        for piece in folded.pieces(_COLOURS_PER_RUN) if len(graph) else ():
            arrays = (
                self.vocabulary.node_tokens(graph, piece.features),
                node_numbers(graph, piece.features),
                *piece.rounds,
                piece.weights.astype(np.float32),
            )
            try:
                embedding += self._session.run(None, dict(zip(self._inputs, arrays, strict=True)))[0]
            except Exception as error:  # onnxruntime's errors share no other base class
                raise InputError(f"the encoder does not run: {error}", self.path, hint=_HINT) from error
        if not np.isfinite(embedding).all():
            raise InputError("the encoder gives numbers that are not finite.", self.path, hint=_HINT)
        return embedding

    def unseen_opcodes(self, opcodes: Iterable[str]) -> list[str]:
        """Those of `opcodes` that no training launch executed, in order."""
        return sorted(set(opcodes).difference(self.vocabulary.opcodes))

    def novelty(self, embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each embedding's distance from the training data, in a unit such that above 1 is far."""
        return nearest_distances(embeddings, self.metadata.anchor_embeddings) / self.metadata.far_distance


def nearest_distances(points: NDArray[np.float32], anchors: NDArray[np.float32]) -> NDArray[np.float32]:
    distances = np.zeros(len(points), np.float32)
    for start in range(0, len(points), _ROWS_PER_BATCH):
        batch = points[start : start + _ROWS_PER_BATCH].astype(np.float64)
        nearest = (np.square(anchors).sum(axis=1) - 2 * batch @ anchors.T).min(axis=1)
        distances[start : start + len(batch)] = np.sqrt(np.maximum(nearest + np.square(batch).sum(axis=1), 0))
    return distances


def _open_session(model: bytes, path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Callers embed a launch per thread, which scales better and gives the same bits on any core count.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise InputError("is not a whole, self-contained ONNX model.", path, hint=_HINT) from error


def released_encoder_path() -> Path:
    """A wheel holds the released encoder beside this module, and a checkout in models/."""
    packaged = Path(__file__).with_name("encoder.onnx")
    in_checkout = packaged.parents[min(3, len(packaged.parents) - 1)] / "models" / packaged.name
    return in_checkout if not packaged.exists() and in_checkout.exists() else packaged


def load_encoder(path: Path | None = None) -> Encoder:
    """The encoder in an ONNX file, or the released one."""
    path = released_encoder_path() if path is None else Path(path)
    try:
        if path.stat().st_size > MAX_ENCODER_BYTES:
            raise InputError(
                f"is larger than the limit of {MAX_ENCODER_BYTES >> 20} MiB for an encoder.", path
            )
        model = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the encoder: {error.strerror or error}.", path) from error
    return Encoder(model, path)


@lru_cache(maxsize=4)
def _reload(path: Path, digest: str) -> Encoder:
    encoder = load_encoder(path)
    if encoder.digest != digest:
        raise InputError("the encoder changed while it was in use.", path)
    return encoder
