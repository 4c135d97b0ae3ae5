"""The Gibbs sampler's check against exact marginals must pass it, and must fail a wrong sampler."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gcl_sampler.corpus.suite.catalogue import read_cases
from gcl_sampler.corpus.suite.tracing import trace_program
from gcl_sampler.support.errors import InputError

SUITE = Path(__file__).parents[2] / "suite"
(CASE,) = (case for case in read_cases(SUITE, design="turing") if case.program == "gibbs")
ARGUMENTS = ("side=3", "variables=8", "chains=1024", "grid_chains=1024")


def test_all_three_models_have_their_exact_marginals(cuda_tools, tmp_path, capfd):
    trace_program(CASE, tmp_path, ARGUMENTS)
    grid, irregular, network = (line for line in capfd.readouterr().err.splitlines() if "marginals" in line)
    assert all(line.endswith(": right") for line in (grid, irregular, network))
    assert "2 colours" in grid  # DSATUR is exact on bipartite graphs


@pytest.mark.parametrize(
    ("file", "right", "wrong", "claim"),
    [
        ("gibbs.cu", "-__log2f(-__log2f(uniform))", "-__log2f(uniform)", "the samples have the exact"),
        ("gibbs/compiler.cuh", "colours[next] = colour;", "colours[next] = 0;", "no phase reads a variable"),
    ],
    ids=["exponential noise", "one colour"],
)
def test_a_wrong_sampler_fails(cuda_tools, tmp_path, capfd, file, right, wrong, claim):
    source = shutil.copytree(SUITE / "programs", tmp_path / "programs") / file
    source.write_text(source.read_text().replace(right, wrong))
    with pytest.raises(InputError, match="exited with status 1"):
        trace_program(replace(CASE, root=tmp_path), tmp_path / "traces", ARGUMENTS)
    assert f"wrong: expected that {claim}" in capfd.readouterr().err
