"""Trace the suite's programs on the emulator, and check that the truth belongs to those traces."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gcl_sampler.corpus.suite.catalogue import SuiteCase
from gcl_sampler.corpus.suite.fingerprint import Fingerprint, fingerprint
from gcl_sampler.corpus.suite.manifest import SuiteEntry
from gcl_sampler.emulator.toolchain import compiler_version
from gcl_sampler.gpu import PRESETS
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_directory
from gcl_sampler.traces import open_workload
from gcl_sampler.tracing.emulated import Emulation
from gcl_sampler.tracing.settings import TracerSettings, TraceScope


def trace_program(case: SuiteCase, output: Path, arguments: Sequence[str] = ()) -> Fingerprint:
    """Record every launch whole, as `gcl-sampler trace --emulate` does. The program checks its own result."""
    gpu = PRESETS[case.generation]
    with tempfile.TemporaryDirectory() as inputs:
        command = [str(case.source), *arguments, *_prepare_inputs(case.source, inputs, arguments)]
        settings = TracerSettings(output, gpu.sm_count, TraceScope(whole=True))
        if failure := Emulation(gpu).run(command, settings, keep_stdout=False):
            raise InputError(f"{failure}.", case.source)
    return fingerprint(open_workload(output))


def _prepare_inputs(source: Path, directory: str, arguments: Sequence[str]) -> list[str]:
    """Run the Python file beside a program, if it has one, and return the argument that names its output."""
    script = source.with_suffix(".py")
    if not script.exists():
        return []
    if status := subprocess.run([sys.executable, script, directory, *arguments]).returncode:
        raise InputError(f"exited with status {status}.", script)
    return [f"data={directory}"]


def make_traces(case: SuiteCase, entry: SuiteEntry | None) -> None:
    """The traces appear at `case.traces` only if they are the ones that the recorded truth was made from."""
    with atomic_directory(case.traces) as directory:
        found = trace_program(case, directory)
        if entry and found != entry.traces:
            raise _mismatch(case, entry, found)
    verdict = "as in the manifest" if entry else "with no truth yet"
    notice(f"{case.traces}: {_size(found)}, {verdict}.")


def _mismatch(case: SuiteCase, entry: SuiteEntry, found: Fingerprint) -> InputError:
    cause = (
        f"gives other traces than its truth on {case.design} was made from: {_size(found)}, digest "
        f"{found.digest}, against {_size(entry.traces)}, digest {entry.traces.digest}."
    )
    hint = "If the program or the emulator was changed on purpose, run `make suite-truth`."
    if (nvcc := compiler_version()) != entry.nvcc:
        hint = f"Use nvcc {entry.nvcc} in place of {nvcc}. The `emulate` extra installs it."
    return InputError(cause, case.source, hint=hint)


def _size(traces: Fingerprint) -> str:
    return f"{traces.launches:,} launches and {traces.warp_instructions:,} warp instructions"
