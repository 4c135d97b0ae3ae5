"""The ONNX twin of model.GraphEncoder, for folded graphs.

It is written node by node because torch's exporters turn message passing into scatters, which onnxruntime
gets wrong across threads. Every node has a fixed number of slots for incoming edges, so gathers suffice.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from gcl_sampler.encoder.inputs import NUMBERS_PER_NODE, TOKENS_PER_NODE
from gcl_sampler.encoder.metadata import METADATA_KEY, Metadata
from gcl_sampler.encoder.onnx_encoder import OUTPUT_NAME, input_names
from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.graphs.graph import SLOT_RELATIONS

_OPSET = 18
_IR_VERSION = 8

Arrays = Mapping[str, NDArray[np.float32]]


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def apply(self, operator: str, *operands: str | NDArray[Any], output: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its result. An operand is such a name or a constant."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        typed = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(typed, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def build_model(arrays: Arrays, centre: NDArray[np.float32], scale: float, metadata: Metadata) -> bytes:
    """A model that computes Σ weight × (h - centre) / scale over the last round's colours."""
    layers = sum(name.endswith(".root") for name in arrays)
    tokens, numbers, *rounds, weights = input_names(layers)
    writer = _Writer()
    state = writer.apply(
        "ReduceSum", writer.apply("Gather", arrays["tokens.weight"], tokens), np.array([1]), keepdims=0
    )
    state = writer.apply("Add", state, writer.apply("MatMul", numbers, arrays["numbers.weight"].T))
    for depth, neighbourhoods in enumerate(rounds):
        state = _layer(writer, state, neighbourhoods, arrays, depth)
    pooled = writer.apply("MatMul", weights, writer.apply("Sub", state, centre))
    writer.apply("Div", pooled, np.array(scale), output=OUTPUT_NAME)

    describe = helper.make_tensor_value_info
    inputs = [
        describe(tokens, TensorProto.INT64, ["colours_0", TOKENS_PER_NODE]),
        describe(numbers, TensorProto.FLOAT, ["colours_0", NUMBERS_PER_NODE]),
        *(
            describe(name, TensorProto.INT32, [f"colours_{depth}", 1 + len(SLOT_RELATIONS)])
            for depth, name in enumerate(rounds, 1)
        ),
        describe(weights, TensorProto.FLOAT, [f"colours_{layers}"]),
    ]
    output = describe(OUTPUT_NAME, TensorProto.FLOAT, [EMBEDDING_SIZE])
    model = helper.make_model(
        helper.make_graph(writer.nodes, "encoder", inputs, [output], writer.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="gcl-sampler",
    )
    helper.set_model_props(model, {METADATA_KEY: metadata.model_dump_json()})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _layer(writer: _Writer, state: str, neighbourhoods: str, arrays: Arrays, depth: int) -> str:
    root, bases, mixing, bias = (
        arrays[f"layers.{depth}.{name}"] for name in ("root", "weight", "comp", "bias")
    )
    # Summing neighbours per basis first leaves one matrix product for the root and all the bases.
    slot_mixing = np.zeros((1 + len(bases), 1 + len(SLOT_RELATIONS)))
    slot_mixing[0, 0] = 1
    slot_mixing[1:, 1:] = mixing[list(SLOT_RELATIONS)].T
    # An empty slot holds -1, which Gather reads as the last row: this one of zeros.
    padded = writer.apply("Concat", state, np.zeros((1, len(root))), axis=0)
    mixed = writer.apply("MatMul", slot_mixing, writer.apply("Gather", padded, neighbourhoods))
    state = writer.apply("Gemm", writer.apply("Flatten", mixed), np.vstack([root, *bases]), bias)
    gain, shift = arrays[f"norms.{depth}.weight"], arrays[f"norms.{depth}.bias"]
    return writer.apply("Relu", writer.apply("LayerNormalization", state, gain, shift))
