"""`make suite` and `make suite-truth`, on a suite of one tiny program."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gcl_sampler.corpus.suite.catalogue import read_cases
from gcl_sampler.corpus.suite.fingerprint import fingerprint
from gcl_sampler.corpus.suite.manifest import read_suite_manifest, write_suite_manifest
from gcl_sampler.corpus.suite.simulating import make_truth
from gcl_sampler.corpus.suite.tracing import make_traces
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload
from tests.real_simulators import ACCEL_SIM, real_binary

SUITE = Path(__file__).parents[2] / "suite"
PROGRAM = """
__global__ void increment(int* values) { ++values[blockIdx.x * blockDim.x + threadIdx.x]; }
int main() {
  int* values;
  cudaMalloc(&values, 16384 * sizeof(int));
  increment<<<64, 256>>>(values);
}
"""
CATALOGUE = """
[programs.increment]
split = "train"

[designs.turing]
generation = "turing"

[designs.ampere]
generation = "ampere"
programs = []

[designs.slow]
generation = "turing"
config = "designs/turing-half-bandwidth.config"
"""


@pytest.fixture
def suite(tmp_path):
    root = tmp_path / "suite"
    shutil.copytree(SUITE / "designs", root / "designs")
    shutil.copy(SUITE / "dvc.yaml", root)
    (root / "programs").mkdir()
    (root / "programs/increment.cu").write_text(PROGRAM)
    (root / "programs.toml").write_text(CATALOGUE)
    write_suite_manifest(root, [])
    return root


def test_the_pipeline_makes_traces_and_other_traces_than_the_recorded_are_refused(cuda_tools, suite):
    pytest.importorskip("dvc")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "DVC_NO_ANALYTICS": "1"}
    for arguments in (["init", "--no-scm"], ["repro", "suite/dvc.yaml"]):
        subprocess.run(["dvc", *arguments], cwd=suite.parent, env=environment, check=True)
    (case,) = read_cases(suite, design="turing")
    made = fingerprint(open_workload(case.traces))
    assert made.launches == 1

    record = read_suite_manifest(SUITE)["turing/nbody"].model_copy(update={"traces": made})
    make_traces(case, record)
    case.source.write_text(PROGRAM.replace("<<<64,", "<<<32,"))
    with pytest.raises(InputError, match="gives other traces than its truth on turing was made from"):
        make_traces(case, record)
    assert fingerprint(open_workload(case.traces)) == made


def test_truth_is_made_for_each_design_and_only_what_is_wrong_is_made_again(cuda_tools, suite):
    binary = real_binary(ACCEL_SIM)
    make_truth(suite, binary, jobs=1)
    stock, slow = (case.truth for case in read_cases(suite))
    fast_row, slow_row = (next(csv.DictReader(path.read_text().splitlines())) for path in (stock, slow))
    assert fast_row["dram_reads"] == slow_row["dram_reads"] == str(16384 * 4 // 32)
    assert int(slow_row["cycles"]) > 1.1 * int(fast_row["cycles"])
    assert (
        read_suite_manifest(suite)["slow/increment"].truth.options["gpgpu_clock_domains"].endswith(":1750.25")
    )

    untouched, right = stock.stat().st_ino, slow.read_bytes()
    slow.write_text("launch,cycles\n1,1\n")
    make_truth(suite, binary, jobs=1)
    assert (stock.stat().st_ino, slow.read_bytes()) == (untouched, right)


def test_a_misspelt_program_is_named_with_the_known_ones(suite):
    command = [sys.executable, "-m", "gcl_sampler.corpus.suite", "trace", "incremant", "--suite", suite]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 2
    assert "has no turing program: incremant." in finished.stderr and "It has increment." in finished.stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"train"', '"held out"', "programs.increment.split: Input should be"),
        ("split =", 'smal = ""\nsplit =', "smal: Extra inputs"),
        ("programs = []", 'programs = ["decrement"]', "has no such program: decrement"),
        ("[designs.slow]", "[designs.slow", r"is not TOML: .*line 12"),
    ],
)
def test_a_faulty_list_of_programs_is_refused(suite, old, new, cause):
    (suite / "programs.toml").write_text(CATALOGUE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_cases(suite)


def test_a_list_saved_on_windows_reads_the_same(suite):
    clean = read_cases(suite)
    (suite / "programs.toml").write_text(CATALOGUE, encoding="utf-8-sig", newline="\r\n")
    assert read_cases(suite) == clean


def test_a_newer_manifest_is_refused(suite):
    (suite / "manifest.json").write_text(json.dumps({"format_version": 2, "workloads": []}))
    with pytest.raises(InputError, match="format version 2"):
        read_suite_manifest(suite)
