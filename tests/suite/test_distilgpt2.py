"""The CUDA language model against `transformers`, on the real weights of its first two layers."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(__file__).parents[2] / "suite" / "programs" / "distilgpt2.cu"
# The prompt's ten tokens fill one tile of the tensor-core kernel and part of a second.
ARGUMENTS = ("layers=2", "vocabulary=1001", "tokens=2", "prompt=The quick brown fox jumps over the lazy dog.")


@pytest.fixture(scope="module")
def exported(cuda_tools, tmp_path_factory):
    if find_spec("transformers") is None:
        pytest.skip("transformers is not installed")
    directory = tmp_path_factory.mktemp("distilgpt2")
    subprocess.run([sys.executable, PROGRAM.with_suffix(".py"), directory, *ARGUMENTS], check=True)
    return directory


def test_prefill_and_decode_give_the_tokens_of_transformers(cli, exported, tmp_path):
    command = (PROGRAM, *ARGUMENTS, f"data={exported}")
    printed = cli("trace", "--emulate", "--one-sm", "-o", tmp_path / "traces", "--", *command).stdout
    first, second = np.fromfile(exported / "tokens.i32", np.int32)
    assert f"tokens: {first} {second}\n" in printed
