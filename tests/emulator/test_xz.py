"""Our xz encoder, with liblzma as the judge."""

import lzma
import tarfile
from pathlib import Path

import numpy as np
import pytest

from gcl_sampler._native._tracer import compress_xz


def patchwork(seed):
    """New bytes mixed with repeats of every length, from near and far."""
    random = np.random.default_rng(seed)
    text = bytearray(b"\n")
    for _ in range(random.integers(1, 3000)):
        if random.random() < 0.5:
            text += bytes(random.choice(np.frombuffer(b"0123 \n\xff", "u1"), random.integers(1, 30)))
        else:
            start = random.integers(len(text))
            text += text[start : start + random.integers(1, 700)]
    return bytes(text)


@pytest.mark.parametrize(
    "text",
    [
        *(b"0010 ffffffff 0 EXIT 0 0 0 \n"[:size] * 2 for size in (0, 1, 4, 8, 9, 28)),
        b"\0" * 5_000_000,  # more than the text of two chunks
        np.random.default_rng(0).bytes(200_000),  # more than their coded bytes
        *map(patchwork, range(8)),
    ],
    ids=len,
)
def test_any_bytes_come_back(text):
    assert lzma.decompress(compress_xz(text), lzma.FORMAT_XZ) == text


def test_a_trace_is_about_as_small_as_liblzma_makes_it():
    with tarfile.open(Path(__file__).parents[2] / "data/turing/matmul.tar.xz", "r|xz") as tar:
        text = b"".join(tar.extractfile(tar.next()).read() for _ in range(30))
    assert len(compress_xz(text)) < 1.3 * len(lzma.compress(text, preset=1))
