"""Serve a half-precision classifier to batches of varying size."""

from itertools import pairwise
from pathlib import Path

import numpy as np

TILE = 32
WIDTHS = (64, 128, 64, 32)
BATCHES, MAX_BATCH = 56, 1024


def reference(layers, x):
    x = x.astype(np.float16)
    for weights, bias in layers:
        product = x.astype(np.float32) @ weights.astype(np.float32).T
        x = np.maximum(product.astype(np.float16) + bias, 0)
    return np.exp(product) / np.exp(product).sum(axis=1, keepdims=True)


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(9)
    host_layers = [
        [rng.normal(0, 0.15, shape).astype(np.float16) for shape in ((outputs, inputs), outputs)]
        for inputs, outputs in pairwise(WIDTHS)
    ]
    layers = [list(map(device.to_device, layer)) for layer in host_layers]
    requests = device.allocate((MAX_BATCH, WIDTHS[0]), np.float32)
    halves = device.allocate(MAX_BATCH * max(WIDTHS), np.float16)
    product = device.allocate(MAX_BATCH * max(WIDTHS), np.float32)
    for batch in [*(TILE * rng.geometric(0.65, BATCHES - 1)).tolist(), MAX_BATCH]:
        x = rng.normal(size=(batch, WIDTHS[0])).astype(np.float32)
        device.upload(requests[:batch], x)
        device.launch("to_half", x.size // 256, 128, requests, halves, x.size // 2)
        for index, (weights, bias) in enumerate(layers, 1):
            outputs, inputs = weights.shape
            pairs = batch * outputs // 2
            device.launch(
                "tensor_gemm",
                (outputs // TILE, batch // TILE),
                128,
                halves,
                weights,
                product,
                outputs,
                inputs,
            )
            if index < len(layers):
                device.launch("bias_relu", pairs // 128, 128, product, bias, halves, outputs // 2, pairs)
        device.launch("softmax", batch // 4, 128, product)
        found = device.download(product[: batch * WIDTHS[-1]]).reshape(batch, -1)
        np.testing.assert_allclose(found, reference(host_layers, x), atol=2e-3)
