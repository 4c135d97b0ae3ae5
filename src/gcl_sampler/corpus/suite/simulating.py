"""Simulate the suite's truth. A case whose traces, simulator and truth file are unchanged is left alone."""

import resource
import tempfile
from collections.abc import Collection
from functools import partial
from pathlib import Path

from gcl_sampler.corpus.suite.catalogue import SuiteCase, read_cases
from gcl_sampler.corpus.suite.manifest import SuiteEntry, read_suite_manifest, write_suite_manifest
from gcl_sampler.corpus.suite.tracing import trace_program
from gcl_sampler.corpus.truth import TruthSimulator
from gcl_sampler.corpus.updating import update_entries
from gcl_sampler.emulator.toolchain import compiler_version
from gcl_sampler.simulation.process import find_binary


def make_truth(root: Path, binary: Path, programs: Collection[str] = (), jobs: int | None = None) -> None:
    binary, old = find_binary(binary), read_suite_manifest(root)
    tasks = [
        partial(_make, case, TruthSimulator.open(binary, case.generation, case.config), old.get(case.name))
        for case in read_cases(root, programs)
    ]
    update_entries(old, tasks, partial(write_suite_manifest, root), jobs)


def _make(case: SuiteCase, simulator: TruthSimulator, old: SuiteEntry | None) -> SuiteEntry:
    # Tracing again costs little beside simulating, and is the only way to see that nothing has changed.
    with tempfile.TemporaryDirectory() as scratch:
        traces = trace_program(case, Path(scratch))
        if old and old.traces == traces and simulator.made(case.truth, old.truth):
            return old
        started = children_cpu_s()
        version = simulator.simulate(Path(scratch), case.truth)
        simulation_cpu_s = round(children_cpu_s() - started)
    return SuiteEntry(
        design=case.design,
        program=case.program,
        nvcc=compiler_version(),
        traces=traces,
        truth=simulator.describe(case.truth, version),
        simulation_cpu_s=simulation_cpu_s,
    )


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
