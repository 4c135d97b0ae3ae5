"""Answer prompts with a two-layer transformer: one prefill, then a token at a time."""

from pathlib import Path

import numpy as np

WIDTH, HEAD, CONTEXT, HIDDEN, VOCABULARY, LAYERS = 32, 16, 128, 64, 128, 2
REQUESTS = ((12, 28), (96, 24), (40, 12))  # tokens in the prompt and in the answer
SHAPES = ((3 * WIDTH, WIDTH), (WIDTH, WIDTH), (HIDDEN, WIDTH), (WIDTH, HIDDEN))


def normalise(x):
    return x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-5)


def reference(table, layers, tokens):
    """Every position's logits, without a cache."""
    n, feature = len(tokens), np.arange(WIDTH)
    angles = np.outer(np.arange(n), 2 ** (-0.5 * (feature // 2)))
    x = table[tokens] + np.where(feature % 2, np.cos(angles), np.sin(angles))
    for qkv, out, up, down in layers:
        q, k, v = (normalise(x) @ qkv.T).reshape(n, 3, -1, HEAD).transpose(1, 2, 0, 3)
        weights = np.tril(np.exp(q @ k.transpose(0, 2, 1) / np.sqrt(HEAD)))
        x = (
            x
            + (weights / weights.sum(axis=2, keepdims=True) @ v).transpose(1, 0, 2).reshape(n, WIDTH) @ out.T
        )
        hidden = normalise(x) @ up.T
        x = x + hidden / (1 + np.exp(-hidden)) @ down.T
    return normalise(x) @ table.T


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(8)
    host_table = rng.normal(0, 0.3, (VOCABULARY, WIDTH)).astype(np.float32)
    host_layers = [[rng.normal(0, 0.2, shape).astype(np.float32) for shape in SHAPES] for _ in range(LAYERS)]
    table, layers = (
        device.to_device(host_table),
        [list(map(device.to_device, layer)) for layer in host_layers],
    )
    x, normal, mixed = (device.allocate((CONTEXT, WIDTH), np.float32) for _ in range(3))
    hidden, logits = device.allocate((CONTEXT, HIDDEN), np.float32), device.allocate(VOCABULARY, np.float32)
    caches, tokens = (
        device.allocate((LAYERS, CONTEXT, 3 * WIDTH), np.float32),
        device.allocate(CONTEXT, np.int32),
    )

    def linear(source, weights, target, count, add="false"):
        outputs, inputs = weights.shape
        device.launch(f"linear<{add}>", (outputs // 32, count), 128, source, weights, target, inputs, outputs)

    def predict(first, count):
        device.launch("embed", count, WIDTH, tokens, table, x, first)
        for index, (qkv, out, up, down) in enumerate(layers):
            device.launch("rms_norm", count, WIDTH, x, normal)
            linear(normal, qkv, caches[index][first:], count)
            device.launch("attention", (WIDTH // HEAD, count), 32, caches[index], mixed, first)
            linear(mixed, out, x, count, add="true")
            device.launch("rms_norm", count, WIDTH, x, normal)
            linear(normal, up, hidden, count)
            device.launch("silu", count, HIDDEN, hidden)
            linear(hidden, down, x, count, add="true")
        device.launch("rms_norm", 1, WIDTH, x[count - 1], normal)
        linear(normal, table, logits, 1)
        device.launch("pick_token", 1, 32, logits, tokens[first + count], VOCABULARY)
        return device.download(logits)

    for prompt, answer in REQUESTS:
        device.upload(tokens[:prompt], rng.integers(VOCABULARY, size=prompt, dtype=np.int32))
        found = [
            predict(0, prompt),
            *(predict(position, 1) for position in range(prompt, prompt + answer - 1)),
        ]
        text = device.download(tokens[: prompt + answer])
        np.testing.assert_allclose(
            found, reference(host_table, host_layers, text[:-1])[prompt - 1 :], atol=1e-3
        )
        np.testing.assert_array_equal(text[prompt:], np.argmax(found, axis=1))
