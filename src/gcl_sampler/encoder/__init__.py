"""Embed launches and predict their cycles with an exported encoder, through onnxruntime alone."""

from gcl_sampler.encoder.onnx_encoder import Encoder, load_encoder, released_encoder_path
from gcl_sampler.encoder.protocol import Embedder

__all__ = ["Embedder", "Encoder", "load_encoder", "released_encoder_path"]
