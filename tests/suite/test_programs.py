"""The suite's programs, at small sizes on the emulator. Each checks its own result."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gcl_sampler.corpus.suite.catalogue import read_cases
from gcl_sampler.corpus.suite.tracing import trace_program
from gcl_sampler.support.errors import InputError

SUITE = Path(__file__).parents[2] / "suite"
# distilgpt2 fetches its weights, and has tests of its own.
CASES = {case.name: case for case in read_cases(SUITE) if not case.config and case.program != "distilgpt2"}
# Gathers with atomics, and tensor cores.
QUICK = ["turing/triangles", "ampere/sinkhorn"]


@pytest.mark.parametrize("name", CASES if os.environ.get("GCL_SAMPLER_TEST_SUITE") else QUICK)
def test_a_program_passes_its_own_check(cuda_tools, tmp_path, name):
    traces = trace_program(CASES[name], tmp_path, CASES[name].small_arguments)
    assert traces.launches >= 2 and traces.warp_instructions < 1_000_000


def test_a_program_with_a_wrong_kernel_fails_its_check(cuda_tools, tmp_path, capfd):
    shutil.copytree(SUITE / "programs", tmp_path / "programs")
    case = replace(CASES["turing/nbody"], root=tmp_path)
    case.source.write_text(case.source.read_text().replace("az += pull * dz", "az += pull * dy"))
    with pytest.raises(InputError, match="exited with status 1"):
        trace_program(case, tmp_path / "traces", case.small_arguments)
    assert "wrong: expected that the stars move as on the host" in capfd.readouterr().err
