"""A Triton kernel, compiled ahead of time and traced without a GPU. It needs `pip install triton`.

gcl-sampler trace --emulate --gpu ampere -o traces -- examples/triton/softmax.py [cubin|ptx]
"""

import tempfile
from pathlib import Path

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from gcl_sampler.emulator import Device

WARP_SIZE = 32
MAX_COLUMNS = 1024


@triton.jit
def softmax(scores, weights, columns, BLOCK: tl.constexpr):
    """Each program instance, which is a CUDA block, normalises one row."""
    column = tl.arange(0, BLOCK)
    place = tl.program_id(0) * columns + column
    row = tl.load(scores + place, mask=column < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(weights + place, powers / tl.sum(powers, axis=0), mask=column < columns)


def main(device: Device, form: str = "cubin") -> None:
    # With an explicit target, Triton does not look for a GPU.
    signature = {"scores": "*fp32", "weights": "*fp32", "columns": "i32", "BLOCK": "constexpr"}
    source = ASTSource(softmax, signature, constexprs={"BLOCK": MAX_COLUMNS})
    kernel = triton.compile(source, target=GPUTarget("cuda", device.binary_version, WARP_SIZE))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"softmax.{form}")
        code = kernel.asm[form]
        path.write_bytes(code.encode() if isinstance(code, str) else code)
        device.load(path)

    # Triton appends two pointers to every kernel's arguments: scratch memory for the kernel and for its
    # profiler. They may be null where the metadata asks for none.
    metadata = kernel.metadata
    assert metadata.global_scratch_size == metadata.profile_scratch_size == 0
    hidden_arguments = (0, 0)

    random = np.random.default_rng(0)
    for rows, columns in ((8, 100), (32, 1000), (64, MAX_COLUMNS)):
        scores = random.normal(scale=3, size=(rows, columns)).astype(np.float32)
        weights = device.allocate(scores.shape, np.float32)
        arguments = (device.to_device(scores), weights, columns, *hidden_arguments)
        threads = metadata.num_warps * WARP_SIZE
        device.launch(metadata.name, rows, threads, *arguments, shared_bytes=metadata.shared)
        expected = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(device.download(weights), expected, rtol=1e-5)
