"""Emulate, pack and simulate each program for each generation. What is already right is left alone."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gcl_sampler.corpus.archive import pack, tar_sha256, trace_names
from gcl_sampler.corpus.manifest import (
    BundledTraces,
    CorpusEntry,
    archive_path,
    file_sha256,
    read_corpus_manifest,
    truth_path,
    write_corpus_manifest,
)
from gcl_sampler.corpus.truth import TruthSimulator
from gcl_sampler.corpus.updating import update_entries
from gcl_sampler.emulator import emulate
from gcl_sampler.emulator.machine import BINARY_VERSIONS
from gcl_sampler.emulator.toolchain import compiler_version
from gcl_sampler.gpu import PRESETS
from gcl_sampler.simulation.process import find_binary

# Every other program is for training. The test programs are in the large suite.
VALIDATION_PROGRAMS = ("cg", "fft", "kmeans", "lu", "transformer")


def make_bundle(drivers: Sequence[Path], data: Path, binary: Path, jobs: int | None = None) -> None:
    """Make the bundle in `data`. The manifest is saved after each workload, so an interrupted run resumes."""
    simulators = {name: TruthSimulator.open(find_binary(binary), name) for name in BINARY_VERSIONS}
    old = {entry.name: entry for entry in read_corpus_manifest(data)}
    tasks = [
        partial(_make, driver, generation, data, simulator, old.get(f"{generation}/{driver.stem}"))
        for generation, simulator in simulators.items()
        for driver in drivers
    ]
    update_entries(old, tasks, partial(write_corpus_manifest, data), jobs)


def _make(
    driver: Path, generation: str, data: Path, simulator: TruthSimulator, old: CorpusEntry | None
) -> CorpusEntry:
    program = driver.stem
    archive, truth = archive_path(data, generation, program), truth_path(data, generation, program)
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, program)
        emulate(driver, directory, PRESETS[generation])
        same = old if old and old.traces.tar_sha256 == tar_sha256(directory) else None
        if same and archive.is_file() and same.traces.archive_sha256 == file_sha256(archive):
            traces = same.traces
        else:
            pack(directory, archive)
            traces = _describe_traces(directory, archive, generation)
        version = same.truth.simulator if same else ""
        if not same or not simulator.made(truth, same.truth):
            version = simulator.simulate(directory, truth)
    return CorpusEntry(
        generation=generation,
        program=program,
        split="validation" if program in VALIDATION_PROGRAMS else "train",
        traces=traces,
        truth=simulator.describe(truth, version),
    )


def _describe_traces(directory: Path, archive: Path, generation: str) -> BundledTraces:
    return BundledTraces(
        nvcc=compiler_version(),
        binary_version=BINARY_VERSIONS[generation],
        launches=len(trace_names(directory)),
        tar_sha256=tar_sha256(directory),
        archive_sha256=file_sha256(archive),
    )
