"""The Triton example, which checks its results against NumPy."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "triton" / "softmax.py"


@pytest.mark.skipif(find_spec("triton") is None, reason="triton is not installed")
@pytest.mark.parametrize(("gpu", "form"), [("ampere", "cubin"), ("turing", "ptx")])
def test_a_kernel_compiled_ahead_of_time_is_traced(cli, cuda_tools, tmp_path, monkeypatch, gpu, form):
    monkeypatch.setenv("TRITON_HOME", str(tmp_path))
    cli("trace", "--emulate", "--gpu", gpu, "-o", tmp_path / "traces", "--", EXAMPLE, form)
    launches = json.loads(cli("inspect", tmp_path / "traces", "--json").stdout)["launches"]
    assert [launch["grid"][0] for launch in launches] == [8, 32, 64]
