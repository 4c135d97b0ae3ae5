"""The ONNX twin of model.EncoderNetwork.

It is written node by node because torch's exporters turn message passing into scatters, which onnxruntime
gets wrong across threads. Every node has a fixed number of slots for incoming edges, so gathers suffice.
The trained arrays are stored unchanged under their torch names, so that training can start from the file.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from gcl_sampler.encoder.bounds import PART_SUMS, PARTS
from gcl_sampler.encoder.inputs import NUMBERS_PER_NODE, TOKENS_PER_NODE
from gcl_sampler.encoder.metadata import METADATA_KEY, Metadata
from gcl_sampler.encoder.onnx_encoder import HEAD_INPUTS, HEAD_OUTPUTS, OUTPUT_NAME, input_names
from gcl_sampler.encoder.ratios import RATIO_COUNT
from gcl_sampler.graphs.graph import SLOT_RELATIONS

# The head's factors, power and deviation stay within exp(±LOG_RANGE) of where they start.
LOG_RANGE = 3.0
USUAL_DEVIATION = 0.05
LEAST_BOUND = 1e-6  # keeps the logarithm of an absent bound finite

_OPSET = 18
_IR_VERSION = 8
_CONSTANT = "constant_"
_SLOTS = 1 + len(SLOT_RELATIONS)

Arrays = Mapping[str, NDArray[np.float32]]
Operand = str | float | list[int] | NDArray[Any]


class _Writer:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.nodes: list[onnx.NodeProto] = []
        self.constants = [numpy_helper.from_array(array, name) for name, array in sorted(arrays.items())]

    def __call__(self, operator: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        """Add a node, and return its result's name. An operand is such a name, an array's or a constant."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Operand) -> str:
        array = np.asarray(value)
        typed = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(typed, f"{_CONSTANT}{len(self.constants)}"))
        return self.constants[-1].name


def build_model(arrays: Arrays, centre: NDArray[np.float32], scale: float, metadata: Metadata) -> bytes:
    """One model with two independent parts: the embedding of a graph, and the head if there is one."""
    write = _Writer(arrays)
    inputs, outputs = _embedding(write, centre, scale)
    if "head.input_centre" in arrays:
        head_inputs, head_outputs = _head(write, centre, scale)
        inputs, outputs = inputs + head_inputs, outputs + head_outputs
    model = helper.make_model(
        helper.make_graph(write.nodes, "encoder", inputs, outputs, write.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="gcl-sampler",
        doc_string="Embeds one launch's folded graph, and predicts launches' cycles from their embeddings. "
        "The two parts are independent: give the unused part's inputs one row of zeros.",
    )
    helper.set_model_props(model, {METADATA_KEY: metadata.model_dump_json()})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def stored_state(model: bytes) -> dict[str, NDArray[np.float32]]:
    """The arrays that `build_model` was given."""
    tensors = onnx.load_model_from_string(model).graph.initializer
    return {
        one.name: numpy_helper.to_array(one).copy() for one in tensors if not one.name.startswith(_CONSTANT)
    }


_Tensors = list[onnx.ValueInfoProto]


def _tensor(
    name: str, shape: list[str | int], meaning: str, kind: int = TensorProto.FLOAT
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape, meaning)


def _embedding(write: _Writer, centre: NDArray[np.float32], scale: float) -> tuple[_Tensors, _Tensors]:
    """Σ weight × (h - centre) / scale over the last round's colours."""
    layers = sum(name.endswith(".root") for name in write.arrays)
    tokens, numbers, *rounds, weights = input_names(layers)
    looked_up = write("ReduceSum", write("Gather", "graphs.tokens.weight", tokens), [1], keepdims=0)
    state = write("Gemm", numbers, "graphs.numbers.weight", looked_up, transB=1)
    for depth, neighbourhoods in enumerate(rounds):
        state = _layer(write, state, neighbourhoods, depth)
    write("Div", write("MatMul", weights, write("Sub", state, centre)), float(scale), output=OUTPUT_NAME)

    neighbours = "Each colour's own colour in the round before, then its sources', or -1 for an empty slot."
    inputs = [
        _tensor(
            tokens, ["colours_0", TOKENS_PER_NODE], "Each distinct node's kind and opcode.", TensorProto.INT64
        ),
        _tensor(numbers, ["colours_0", NUMBERS_PER_NODE], "Each distinct node's other features."),
        *(
            _tensor(name, [f"colours_{depth}", _SLOTS], neighbours, TensorProto.INT32)
            for depth, name in enumerate(rounds, 1)
        ),
        _tensor(weights, [f"colours_{layers}"], "Each last colour's share in the mean over nodes."),
    ]
    return inputs, [_tensor(OUTPUT_NAME, [len(centre)], "The launch's embedding.")]


def _layer(write: _Writer, state: str, neighbourhoods: str, depth: int) -> str:
    """onnxruntime works out the nodes that depend on no input once, when it loads the model."""
    root, bases, mixing, bias = (
        f"graphs.layers.{depth}.{name}" for name in ("root", "weight", "comp", "bias")
    )
    inputs, outputs = write.arrays[root].shape
    # Summing neighbours per basis first leaves one matrix product for the root and all the bases.
    by_slot = write(
        "MatMul",
        write("Transpose", mixing),
        np.eye(len(write.arrays[mixing]))[:, [0, *SLOT_RELATIONS]] * (np.arange(_SLOTS) > 0),
    )
    slot_mixing = write("Concat", np.eye(1, _SLOTS), by_slot, axis=0)
    matrix = write("Concat", root, write("Reshape", bases, [-1, outputs]), axis=0)
    # An empty slot holds -1, which Gather reads as the last row: this one of zeros.
    padded = write("Concat", state, np.zeros((1, inputs)), axis=0)
    mixed = write("MatMul", slot_mixing, write("Gather", padded, neighbourhoods))
    state = write("Gemm", write("Flatten", mixed), matrix, bias)
    gain, shift = (f"graphs.norms.{depth}.{name}" for name in ("weight", "bias"))
    return write("Relu", write("LayerNormalization", state, gain, shift))


def _head(write: _Writer, centre: NDArray[np.float32], scale: float) -> tuple[_Tensors, _Tensors]:
    """model.CycleHead.predict, for embeddings as `_embedding` gives them."""
    shares, ratios, embeddings = HEAD_INPUTS
    pooled = write("Add", write("Mul", embeddings, float(scale)), centre)
    state = write(
        "Div", write("Sub", write("Concat", ratios, pooled, axis=1), "head.input_centre"), "head.input_scale"
    )
    known = write("Sign", write("ReduceL1", embeddings, [1]))
    state = write("Mul", state, write("Max", known, np.repeat([1.0, 0.0], [RATIO_COUNT, len(centre)])))

    last = sum(name.startswith("head.matrices.") for name in write.arrays) - 1
    for depth in range(last + 1):
        linear = write("Add", write("MatMul", state, f"head.matrices.{depth}"), f"head.biases.{depth}")
        if depth < last:
            change = write("Mul", linear, write("Sigmoid", linear))
            state = write("Add", state, change) if depth else change
    multiples = write("Exp", write("Mul", write("Tanh", write("Div", linear, LOG_RANGE)), LOG_RANGE))
    factors, power, deviations = (
        write("Slice", multiples, [start], [end], [2])
        for start, end in ((0, len(PARTS)), (len(PARTS), len(PARTS) + 1), (len(PARTS) + 1, len(PARTS) + 2))
    )
    power = write("Add", power, 1.0)
    bounds = write("Add", write("MatMul", write("Mul", shares, factors), PART_SUMS), LEAST_BOUND)
    corrections = write(
        "Div", write("ReduceLogSumExp", write("Mul", write("Log", bounds), power), [2]), power
    )
    disagreement = write("Sub", corrections, write("ReduceMean", corrections, [0]))
    both = write("Concat", write("Mul", deviations, USUAL_DEVIATION), disagreement, axis=2)
    variance = write("ReduceMean", write("ReduceSumSquare", both, [2], keepdims=0), [0], keepdims=0)
    correction, deviation = HEAD_OUTPUTS
    write("ReduceMean", corrections, [0, 2], keepdims=0, output=correction)
    write("Mul", write("Sqrt", variance), "head.deviation_scale", output=deviation)

    inputs = [
        _tensor(
            shares, ["launches", len(PARTS)], "The parts of the analytic bounds, over the bounds' cycles."
        ),
        _tensor(ratios, ["launches", RATIO_COUNT], "Dimensionless ratios of the launch and the GPU."),
        _tensor(embeddings, ["launches", len(centre)], "Each launch's embedding, or zeros if it is unknown."),
    ]
    outputs = [
        _tensor(correction, ["launches"], "The logarithm of predicted cycles over the bounds' cycles."),
        _tensor(deviation, ["launches"], "The expected standard deviation of that logarithm's error."),
    ]
    return inputs, outputs
