"""An encoder as an MLflow model: a function from traces to embeddings, and the bare ONNX network."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

from gcl_sampler import __version__
from gcl_sampler.encoder import load_encoder

MODEL_FILE = "model.onnx"
# Registered models name this module, so it has to stay importable.
LOADER_MODULE = "gcl_sampler.workflows.serving"
TRACE_COLUMN = "trace"
GPU_PARAMETER = "gpu"
EMBEDDING_COLUMN = "embedding"
NUMBER_COLUMNS = ("predicted_cycles", "uncertainty_percent", "novelty")

EXAMPLE_TRACE = """\
-kernel name = double_each
-kernel id = 1
-grid dim = (1,1,1)
-block dim = (32,1,1)
-shmem = 0
-nregs = 8
-binary version = 75
-cuda stream id = 0
-accelsim tracer version = 3

#traces format = PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width [mem_addresses]

#BEGIN_TB
thread block = 0,0,0
warp = 0
insts = 6
0000 ffffffff 1 R0 S2R 0 0
0010 ffffffff 1 R2 IMAD.WIDE 1 R0 0
0020 ffffffff 1 R4 LDG.E.SYS 1 R2 4 1 0x7f0000000000 4
0030 ffffffff 1 R4 FADD 2 R4 R4 0
0040 ffffffff 0 STG.E.SYS 2 R2 R4 4 1 0x7f0000000000 4
0050 ffffffff 0 EXIT 0 0
#END_TB
"""


def save_model(encoder: Path, folder: Path) -> None:
    """Write the MLflow model of an encoder's ONNX file into a new folder. It holds no pickle."""
    import mlflow.onnx
    import onnx
    import pandas
    from mlflow.models import Model

    load_encoder(encoder)
    network, model = onnx.load(encoder), Model()
    mlflow.onnx.save_model(
        network,
        str(folder),
        mlflow_model=model,
        signature=_signature(),
        input_example=pandas.DataFrame({TRACE_COLUMN: [EXAMPLE_TRACE]}),
        save_as_external_data=False,
        onnx_execution_providers=["CPUExecutionProvider"],
        pip_requirements=_requirements(),
    )
    # MLflow may serialise the network differently, and a version's digest must match the original file.
    (folder / MODEL_FILE).write_bytes(encoder.read_bytes())
    model.flavors["python_function"]["loader_module"] = LOADER_MODULE
    model.flavors["onnx"] |= {
        "inputs": [_describe(tensor) for tensor in network.graph.input],
        "outputs": [_describe(tensor) for tensor in network.graph.output],
    }
    model.save(str(folder / "MLmodel"))


def refusal(message: str) -> Exception:
    """The error that MLflow's server answers with status 400 and this message, without a traceback."""
    from mlflow import MlflowException

    error: Exception = MlflowException.invalid_parameter_value(message)
    return error


def _signature() -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import Array

    numbers = [ColSpec(DataType.double, name) for name in NUMBER_COLUMNS]
    return ModelSignature(
        inputs=Schema([ColSpec(DataType.string, TRACE_COLUMN)]),
        outputs=Schema([ColSpec(Array(DataType.float), EMBEDDING_COLUMN), *numbers]),
        params=ParamSchema([ParamSpec(GPU_PARAMETER, DataType.string, "")]),
    )


def _describe(tensor: Any) -> dict[str, object]:
    import onnx

    kind = tensor.type.tensor_type
    return {
        "name": tensor.name,
        "dtype": onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).name,
        "shape": [extent.dim_param or extent.dim_value or -1 for extent in kind.shape.dim],
        **({"description": tensor.doc_string} if tensor.doc_string else {}),
    }


def _requirements() -> list[str]:
    libraries = [f"{name}=={metadata.version(name)}" for name in ("mlflow", "numpy", "onnx", "onnxruntime")]
    return [*libraries, _own_requirement()]


def _own_requirement() -> str:
    """This package, from where it was installed. By its name alone, pip would look for it on PyPI."""
    try:
        origin = json.loads(metadata.distribution("gcl-sampler").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return f"gcl-sampler=={__version__}"
    if repository := origin.get("vcs_info"):
        return f"gcl-sampler @ {repository['vcs']}+{origin['url']}@{repository['commit_id']}"
    return f"gcl-sampler @ {origin['url']}"
