"""Train a three-layer perceptron by gradient descent, with a larger batch for validation."""

from itertools import pairwise
from math import ceil
from pathlib import Path

import numpy as np

TILE = 16
WIDTHS = (48, 32, 32, 16)
BATCH, VALIDATION_BATCH = 32, 1024
EPOCHS, STEPS, RATE = 3, 8, 0.01


def forward_reference(weights, x):
    outputs = [x]
    for w in weights:
        outputs.append(np.tanh(outputs[-1] @ w))
    return outputs


def step_reference(weights, x, target):
    outputs = forward_reference(weights, x)
    gradient = outputs[-1] - target
    for layer in reversed(range(len(weights))):
        delta = gradient * (1 - outputs[layer + 1] ** 2)
        gradient = delta @ weights[layer].T
        weights[layer] = weights[layer] - RATE * outputs[layer].T @ delta


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(6)
    expected = [rng.normal(0, 0.15, shape).astype(np.float32) for shape in pairwise(WIDTHS)]
    inputs = rng.normal(size=(STEPS, BATCH, WIDTHS[0])).astype(np.float32)
    targets = np.sign(inputs[..., : WIDTHS[-1]]) / 2
    held_out = rng.normal(size=(VALIDATION_BATCH, WIDTHS[0])).astype(np.float32)
    weights = [device.to_device(w) for w in expected]
    x, y, validation = map(device.to_device, (inputs, targets, held_out))

    def activations(batch):
        return [device.allocate((batch, width), np.float32) for width in WIDTHS[1:]]

    def gemm(a, b, c, transposed="", alpha=1, beta=0):
        (rows, columns), depth = c.shape, a.shape[0 if "a" in transposed else 1]
        a_strides = (1, rows) if "a" in transposed else (depth, 1)
        b_strides = (1, depth) if "b" in transposed else (columns, 1)
        grid = columns // TILE, rows // TILE
        device.launch(
            "gemm", grid, (TILE, TILE), a, *a_strides, b, *b_strides, c, columns, depth, alpha, beta
        )

    def elementwise(kernel, *buffers):
        count = np.prod(buffers[0].shape)
        device.launch(kernel, ceil(count / 128), 128, *buffers, count)

    def forward(outputs):
        for w, (before, after) in zip(weights, pairwise(outputs), strict=True):
            gemm(before, w, after)
            elementwise("activate", after)
        return outputs

    hidden, gradients, validated = activations(BATCH), activations(BATCH), activations(VALIDATION_BATCH)
    for _ in range(EPOCHS):
        for step in range(STEPS):
            outputs = forward([x[step], *hidden])
            elementwise("subtract", outputs[-1], y[step], gradients[-1])
            for layer in reversed(range(len(weights))):
                elementwise("activate_backward", outputs[layer + 1], gradients[layer])
                if layer:
                    gemm(gradients[layer], weights[layer], gradients[layer - 1], "b")
                gemm(outputs[layer], gradients[layer], weights[layer], "a", -RATE, 1)
            step_reference(expected, inputs[step], targets[step])
        result = device.download(forward([validation, *validated])[-1])
        np.testing.assert_allclose(result, forward_reference(expected, held_out)[-1], atol=1e-4)
