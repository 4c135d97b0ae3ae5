"""`make corpus`, on a program of a few launches."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gcl_sampler.corpus.manifest import read_corpus_manifest
from gcl_sampler.support.errors import InputError
from tests.real_simulators import ACCEL_SIM, real_binary

DRIVER = Path(__file__).with_name("increment.py")


def make(binary, data, status=0):
    command = [sys.executable, "-m", "gcl_sampler.corpus", DRIVER, "--binary", binary, "--data", data]
    finished = subprocess.run([*command, "--jobs", "1"], capture_output=True, text=True)
    assert finished.returncode == status and "Traceback" not in finished.stderr, finished.stderr
    return finished.stderr


def test_truth_is_made_for_each_generation_and_only_what_is_missing_is_made_again(cuda_tools, tmp_path):
    binary = real_binary(ACCEL_SIM)
    make(binary, tmp_path)
    entries = json.loads((tmp_path / "corpus.json").read_text())["workloads"]
    assert [entry["traces"]["binary_version"] for entry in entries] == [89, 86, 75]
    for entry in entries:
        assert "GPGPU-Sim" in entry["truth"]["simulator"]
        truth = tmp_path / entry["generation"] / "increment.truth.csv"
        cold, warm = csv.DictReader(truth.read_text().splitlines())
        # One process runs both, without the stock 5,000 cycles, so the second finds its 4 sectors in L2.
        assert (cold["dram_reads"], warm["dram_reads"]) == ("4", "0")
        assert int(warm["cycles"]) < int(cold["cycles"]) < 5000

    before = {path: (path.stat().st_ino, path.read_bytes()) for path in tmp_path.glob("*/*")}
    shutil.rmtree(tmp_path / "ampere")
    (tmp_path / "turing/increment.truth.csv").write_text("launch,cycles\n1,1\n")
    make(binary, tmp_path)
    assert {path: path.read_bytes() for path in before} == {path: data for path, (_, data) in before.items()}
    assert all(path.stat().st_ino == before[path][0] for path in (tmp_path / "ada").iterdir())


def test_a_simulator_that_is_missing_is_named_before_any_work(tmp_path):
    assert "accel-sim.out: is not an executable file" in make(tmp_path / "accel-sim.out", tmp_path, status=2)


def test_the_bundled_manifest_is_readable_and_a_newer_one_is_refused(tmp_path):
    assert len(read_corpus_manifest(Path(__file__).parents[2] / "data")) == 39
    (tmp_path / "corpus.json").write_text('{"format_version": 2, "workloads": []}')
    with pytest.raises(InputError, match="format version 2"):
        read_corpus_manifest(tmp_path)
