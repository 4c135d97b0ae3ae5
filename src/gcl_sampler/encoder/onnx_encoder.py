"""The exported encoder: one ONNX file with its networks, its vocabulary and a sketch of its training data."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from gcl_sampler.encoder.bounds import Bounds
from gcl_sampler.encoder.inputs import Vocabulary, node_numbers
from gcl_sampler.encoder.metadata import METADATA_KEY, Metadata, parse_metadata
from gcl_sampler.encoder.prediction import Prediction, predict
from gcl_sampler.encoder.ratios import ratios_of
from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.gpu.spellings import canonical_opcode
from gcl_sampler.graphs import FoldedGraph, Graph, build_graph, fold
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Records
from gcl_sampler.traces.counts import LaunchCounts
from gcl_sampler.traces.values import read_values

MAX_ENCODER_BYTES = 256 << 20
OUTPUT_NAME = "embedding"
HEAD_INPUTS = ("shares", "ratios", "launch_embeddings")
HEAD_OUTPUTS = ("log_correction", "deviation")
_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}
_COLOURS_PER_RUN = 1024
_ROWS_PER_BATCH = 1 << 14
_HINT = "Use a file from the pipeline's export stage, or leave the encoder out to get the released one."


def input_names(layers: int) -> list[str]:
    return ["tokens", "numbers", *(f"round_{layer + 1}" for layer in range(layers)), "weights"]


class Encoder:
    """An `Embedder` that knows what its training did not cover and, if it has a head, predicts cycles."""

    def __init__(self, model: bytes, path: Path) -> None:
        self.path = path
        self.digest = xxhash.xxh3_128_hexdigest(model)
        self._session = _open_session(model, path)
        properties = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in properties:
            raise InputError("is an ONNX model, but not a GCL-Sampler encoder.", path, hint=_HINT)
        self.metadata = parse_metadata(properties[METADATA_KEY], path)
        self.embedding_digest = _embedding_digest(model, properties[METADATA_KEY], self.metadata)
        self.vocabulary = Vocabulary(self.metadata.opcodes, self.metadata.canonical_opcodes)
        self.embedding_size = self.metadata.embedding_size
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self.predicts = len(outputs) > 1
        head_inputs, head_outputs = (HEAD_INPUTS, HEAD_OUTPUTS) if self.predicts else ((), ())
        self._layers = len(inputs) - len(head_inputs) - len(input_names(0))
        if (
            [entry.name for entry in inputs] != [*input_names(self._layers), *head_inputs]
            or [entry.name for entry in outputs] != [OUTPUT_NAME, *head_outputs]
            or outputs[0].shape != [self.embedding_size]
            or not all(isinstance(size, int) for entry in inputs for size in entry.shape[1:])
        ):
            raise InputError("does not have an encoder's inputs and output.", path, hint=_HINT)
        # A run feeds one of the model's two parts. The other gets one row of zeros, because onnxruntime
        # before 1.32 cannot multiply empty batches.
        self._blank_rows = {
            entry.name: np.zeros([1, *entry.shape[1:]], _TYPES.get(entry.type, np.float32))
            for entry in inputs
        }

    def __reduce__(self) -> tuple[Callable[[Path, str], "Encoder"], tuple[Path, str]]:
        """A worker loads the file itself, once, so that a task stays small."""
        return _reload, (self.path.absolute(), self.digest)

    def embed(self, records: Records, header: Header, use_values: bool = False) -> NDArray[np.float32]:
        return self.embed_graph(build_graph(records, read_values(header) if use_values else None))

    def embed_graph(self, graph: Graph | FoldedGraph) -> NDArray[np.float32]:
        embedding = np.zeros(self.embedding_size, np.float32)
        for piece in fold(graph, self._layers).pieces(_COLOURS_PER_RUN) if len(graph) else ():
            arrays: tuple[NDArray[Any], ...] = (
                self.vocabulary.node_tokens(piece.opcodes, piece.features),
                node_numbers(piece.values, piece.features)[:, : self._blank_rows["numbers"].shape[-1]],
                *piece.rounds,
                piece.weights.astype(np.float32),
            )
            embedding += self._run([OUTPUT_NAME], dict(zip(input_names(self._layers), arrays, strict=True)))[
                0
            ]
        return embedding

    def predict(
        self,
        counts: LaunchCounts,
        embeddings: NDArray[np.float32],
        behaviour: NDArray[np.int64],
        gpu: Parameters,
        with_response: bool = True,
    ) -> Prediction:
        """The launches on `gpu`. Launch i has our embedding `embeddings[behaviour[i]]`, or zeros for none."""
        return predict(
            self._head, counts, embeddings, behaviour, gpu, self.metadata.probes if with_response else {}
        )

    def _head(
        self, bounds: Bounds, embeddings: NDArray[np.float32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        inputs = dict(zip(HEAD_INPUTS, (bounds.shares, ratios_of(bounds), embeddings), strict=True))
        correction, deviation = self._run(list(HEAD_OUTPUTS), inputs)
        return np.log(bounds.cycles) + correction, deviation

    def _run(self, outputs: list[str], inputs: dict[str, NDArray[Any]]) -> list[NDArray[np.float32]]:
        try:
            arrays: list[NDArray[np.float32]] = self._session.run(outputs, self._blank_rows | inputs)
        except Exception as error:  # onnxruntime's errors share no other base class
            raise InputError(f"the encoder does not run: {error}", self.path, hint=_HINT) from error
        if not all(np.isfinite(array).all() for array in arrays):
            raise InputError("the encoder gives numbers that are not finite.", self.path, hint=_HINT)
        return arrays

    def unseen_opcodes(self, opcodes: Iterable[str]) -> list[str]:
        """Those of `opcodes`, sorted, whose operation no training launch executed in any spelling."""
        seen = set(map(canonical_opcode, self.vocabulary.opcodes))
        return sorted({opcode for opcode in opcodes if canonical_opcode(opcode) not in seen})

    def nearest(
        self, embeddings: NDArray[np.float32], count: int
    ) -> tuple[list[list[str]], NDArray[np.float32]]:
        """The nearest training kernels of each embedding, as `workload/kernel`, and their distances.

        A version 1 encoder keeps no names, and so gives none.
        """
        names, owners = np.unique(np.array(self.metadata.anchor_names, str), return_inverse=True)
        anchors = self.metadata.anchor_embeddings
        distances = np.zeros((len(embeddings), len(names)), np.float32)
        for kernel in range(len(names)):
            distances[:, kernel] = nearest_distances(embeddings, anchors[owners == kernel])
        order = np.argsort(distances, axis=1, kind="stable")[:, :count]
        return names[order].tolist(), np.take_along_axis(distances, order, axis=1)

    def novelty(self, embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each embedding's distance from the training data, in a unit such that above 1 is far."""
        return nearest_distances(embeddings, self.metadata.anchor_embeddings) / self.metadata.far_distance


def _embedding_digest(model: bytes, metadata_text: str, metadata: Metadata) -> str:
    """Of all that decides the embeddings. Adding the sampler's constants does not change it."""
    before, _, after = model.rpartition(metadata_text.encode())
    # Protocol Buffers put the text's length before it, and the entry's length before the key.
    network = before.rpartition(METADATA_KEY.encode())[0][:-3].rstrip(bytes(range(128, 256)))
    return xxhash.xxh3_128_hexdigest(
        network + after + metadata.model_dump_json(exclude={"sampler_constants"}).encode()
    )


def nearest_distances(points: NDArray[np.float32], anchors: NDArray[np.float32]) -> NDArray[np.float32]:
    distances = np.zeros(len(points), np.float32)
    for start in range(0, len(points), _ROWS_PER_BATCH):
        batch = points[start : start + _ROWS_PER_BATCH].astype(np.float64)
        nearest = (np.square(anchors).sum(axis=1) - 2 * batch @ anchors.T).min(axis=1)
        distances[start : start + len(batch)] = np.sqrt(np.maximum(nearest + np.square(batch).sum(axis=1), 0))
    return distances


def _open_session(model: bytes, path: Path) -> Any:
    # Commands that only read a plan never need it.
    import onnxruntime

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


@lru_cache(maxsize=1)
def released_encoder() -> Encoder:
    """It predicts for the embedders that cannot."""
    return load_encoder()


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
