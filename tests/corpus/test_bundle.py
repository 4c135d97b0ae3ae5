"""The bundle in data/ is what its manifest says, and what the programs produce."""

import csv
import hashlib
import json
import lzma
import os
import tarfile
from pathlib import Path

import pytest

from gcl_sampler.corpus.archive import pack, tar_sha256
from gcl_sampler.emulator import emulate
from gcl_sampler.emulator.toolchain import compiler_version
from gcl_sampler.gpu import PRESETS
from gcl_sampler.traces import open_workload, summarise

ROOT = Path(__file__).parents[2]
DATA = ROOT / "data"
PROGRAMS = sorted(path.stem for path in (ROOT / "tracer/workloads").glob("*.py"))
GENERATIONS = ("turing", "ampere", "ada")
WORKLOADS = [f"{generation}/{program}" for generation in GENERATIONS for program in PROGRAMS]
# One for each generation: divergence and atomics, tensor cores with asynchronous copies, and doubles.
QUICK = ["turing/bfs", "ampere/tensor_mlp", "ada/fft"]
CHOSEN = WORKLOADS if os.environ.get("GCL_SAMPLER_TEST_CORPUS") else QUICK


@pytest.fixture(scope="module")
def manifest():
    document = json.loads((DATA / "corpus.json").read_text())
    assert document["format_version"] == 1
    return {f"{entry['generation']}/{entry['program']}": entry for entry in document["workloads"]}


def truth_rows(name):
    return list(csv.DictReader((DATA / f"{name}.truth.csv").read_text().splitlines()))


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def countable_thread_instructions(launch):
    """Accel-Sim may count an asynchronous copy twice: as it leaves the pipeline, and as its data arrives."""
    summary = summarise(launch)
    copies = sum(count for opcode, count in summary.opcode_counts.items() if opcode.startswith("LDGSTS"))
    return range(summary.thread_instructions, summary.thread_instructions + 32 * copies + 1)


def test_the_bundle_holds_every_program_on_every_generation_within_30_mb(manifest):
    assert sorted(manifest) == sorted(WORKLOADS)
    assert sum(path.stat().st_size for path in DATA.rglob("*") if path.is_file()) < 30e6
    for generation in GENERATIONS:
        assert sum(manifest[f"{generation}/{name}"]["traces"]["launches"] for name in PROGRAMS) >= 7746


def test_digests_and_launch_counts_match_the_manifest(manifest):
    for name, entry in manifest.items():
        assert sha256((DATA / f"{name}.tar.xz").read_bytes()) == entry["traces"]["archive_sha256"], name
        assert sha256((DATA / f"{name}.truth.csv").read_bytes()) == entry["truth"]["sha256"], name
        with tarfile.open(DATA / f"{name}.tar.xz") as tar:
            listed = tar.extractfile(tar.next()).read().count(b".traceg\n")
        assert listed == entry["traces"]["launches"], name
        assert [int(row["launch"]) for row in truth_rows(name)] == list(range(1, listed + 1)), name


def test_the_pipeline_keeps_the_split_that_the_corpus_set_aside(manifest):
    yaml = pytest.importorskip("yaml")
    configured = yaml.safe_load((ROOT / "conf/workloads/corpus.yaml").read_text())
    set_aside = {entry["program"]: entry["split"] for entry in manifest.values() if entry["split"] != "train"}
    assert set_aside == dict.fromkeys(("cg", "fft", "kmeans", "lu", "transformer"), "validation")
    for entry in manifest.values():
        assert configured[entry["program"]]["split"] == entry["split"]


@pytest.mark.parametrize("name", CHOSEN)
def test_the_simulator_counted_the_instructions_that_each_trace_holds(manifest, name):
    archive = DATA / f"{name}.tar.xz"
    assert sha256(lzma.decompress(archive.read_bytes())) == manifest[name]["traces"]["tar_sha256"]
    counts = dict(open_workload(archive).map(countable_thread_instructions, jobs=1))
    for launch, row in zip(sorted(counts), truth_rows(name), strict=True):
        assert int(row["thread_instructions"]) in counts[launch], launch


@pytest.mark.parametrize("name", CHOSEN)
def test_a_program_agrees_with_numpy_and_gives_the_bundled_traces(cuda_tools, manifest, tmp_path, name):
    generation, program = name.split("/")
    # The driver itself compares every result with its reference.
    emulate(ROOT / f"tracer/workloads/{program}.py", tmp_path / program, PRESETS[generation])
    traces = manifest[name]["traces"]
    if compiler_version() != traces["nvcc"]:
        pytest.skip(f"the results are right, but only nvcc {traces['nvcc']} gives the bundle's instructions")
    assert tar_sha256(tmp_path / program) == traces["tar_sha256"]


def test_an_archive_depends_on_nothing_but_the_traces(tmp_path):
    for copy, mode in (("first", 0o600), ("second", 0o755)):
        directory = tmp_path / copy / "program"
        directory.mkdir(parents=True)
        files = {
            "kernelslist.g": "kernel-9\nMemcpyHtoD,0x0,4\nkernel-10\n",
            "kernel-10": "b",
            "kernel-9": "a" * 512,
        }
        for name, text in files.items():
            (directory / name).write_text(text)
            (directory / name).chmod(mode)
            os.utime(directory / name, (mode, mode))
        pack(directory, tmp_path / f"{copy}.tar.xz")
    assert (tmp_path / "first.tar.xz").read_bytes() == (tmp_path / "second.tar.xz").read_bytes()
    with tarfile.open(tmp_path / "first.tar.xz") as tar:
        members = [(member.name, tar.extractfile(member).read().decode()) for member in tar]
    assert members == [
        (f"program/{name}", files[name]) for name in ("kernelslist.g", "kernel-9", "kernel-10")
    ]
