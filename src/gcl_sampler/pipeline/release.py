"""Make the pipeline's encoder the released one, which the wheel carries."""

from pathlib import Path

from gcl_sampler.encoder import load_encoder
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.support.console import notice
from gcl_sampler.support.files import atomic_write

_MODELS = Path("models")


def run(_params: Params, outputs: Outputs) -> None:
    encoder = load_encoder(outputs.encoder)
    with atomic_write(_MODELS / "encoder.onnx", "wb") as file:
        file.write(outputs.encoder.read_bytes())
    with atomic_write(_MODELS / "vocabulary.txt") as file:
        file.writelines(f"{opcode}\n" for opcode in encoder.vocabulary.opcodes)
    notice(f"Released {encoder.embedding_digest}. Bring {_MODELS / 'README.md'} up to date.")
